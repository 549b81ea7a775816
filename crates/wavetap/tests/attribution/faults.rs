//! Findings and memory on real recordings: `faults.c` has each fault planted and mended.

use std::process::Command;

use serde_json::Value;
use wavetap_testbed::{needs, stdout_of};

use crate::profiled::{Run, wavetap};

/// Other programs on the machine can hold a run up for longer than its fault costs.
const ATTEMPTS: usize = 5;

fn json(command: &mut Command) -> Value {
    serde_json::from_str(&stdout_of(command.args(["--format", "json"]))).unwrap()
}

/// The rules that the trace raises. The SQL of each must give its evidence.
fn raised(run: &Run) -> Vec<String> {
    let findings = json(wavetap().arg("report").arg(run.trace()))["findings"].take();
    let rules = findings.as_array().unwrap().iter().map(|finding| {
        let rows =
            json(wavetap().arg("query").arg(run.trace()).arg(finding["sql"].as_str().unwrap()));
        for (name, figure) in finding["evidence"].as_object().unwrap() {
            let difference = rows[0][name].as_f64().unwrap() - figure.as_f64().unwrap();
            assert!(difference.abs() < 1e-9, "{name}: {finding:#} {rows:#}");
        }
        finding["rule"].as_str().unwrap().to_owned()
    });
    rules.collect()
}

type Wanted<'a> = &'a dyn Fn(&[String]) -> bool;

/// Records `faults.c` with these arguments until the rules that it raises are as `wanted`.
fn expect(cases: &[([&str; 2], Wanted)]) -> Option<Run> {
    let (cc, opencl, run) = (needs::cc()?, needs::opencl()?, Run::new());
    let program = run.compile(cc, "opencl/faults.c", "faults", &["-lOpenCL"]);
    for (arguments, wanted) in cases {
        let mut seen = Vec::new();
        let is_met = (0..ATTEMPTS).any(|_| {
            let mut record = run.record(&["--force"], &program);
            stdout_of(
                record
                    .args(arguments)
                    .envs(opencl.environment())
                    .env("POCL_MAX_PTHREAD_COUNT", "2"),
            );
            seen.push(raised(&run));
            wanted(&seen[seen.len() - 1])
        });
        assert!(is_met, "{arguments:?} raised {seen:?}\n{}", run.wavetap("report"));
    }
    Some(run)
}

fn only_when_planted(rule: &str) {
    let has = |rules: &[String]| rules.iter().any(|it| it == rule);
    expect(&[([rule, "planted"], &has), ([rule, "mended"], &|rules| !has(rules))]);
}

#[test]
fn launch_bound() {
    only_when_planted("launch_bound");
}

#[test]
fn synchronisation() {
    only_when_planted("synchronisation");
}

#[test]
fn host_work() {
    only_when_planted("host_work");
}

#[test]
fn tiny_copies() {
    only_when_planted("tiny_copies");
}

#[test]
fn allocation_in_loop() {
    only_when_planted("allocation_in_loop");
}

#[test]
fn small_grid() {
    only_when_planted("small_grid");
}

#[test]
fn a_healthy_run_has_no_finding_but_steps_and_memory() {
    let Some(run) = expect(&[(["small_grid", "mended"], &<[String]>::is_empty)]) else { return };
    let steps = json(wavetap().arg("report").arg(run.trace()))["timelines"][0]["steps"].take();
    assert_eq!(
        (steps["marker"].as_str(), steps["list"].as_array().unwrap().len()),
        (Some("step"), 12)
    );
    let peak =
        json(wavetap().args(["report", "--memory"]).arg(run.trace()))["pools"][0]["peak"].take();
    assert_eq!(
        (peak["bytes"].as_u64(), peak["live"][0]["marker_path"].as_str()),
        (Some(8 << 20), Some("set up"))
    );
}

/// Each kernel of the host device is one thread, which here cannot leave its CPU.
#[test]
fn work_on_one_cpu_of_several_is_an_imbalance() {
    let (Some(()), run) = (needs::perf(), Run::new()) else { return };
    if std::thread::available_parallelism().unwrap().get() < 2 {
        return;
    }
    let own = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = own.split("Cpus_allowed_list:").nth(1).unwrap().trim_start();
    let cpu = allowed.split(|it: char| !it.is_ascii_digit()).next().unwrap();
    let mut record = run.record(&["--counters", "task_clock"], "taskset");
    stdout_of(record.args(["-c", cpu, env!("CARGO_BIN_EXE_wavetap")]).args(DEMO));
    assert!(raised(&run).contains(&"imbalance".into()), "{}", run.wavetap("report"));
}

const DEMO: [&str; 4] = ["demo", "--workload", "--device", "host"];
