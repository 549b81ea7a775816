//! `--cpu-sample`.

use std::process::Command;

use wavetap_testbed::{needs, stdout_of};

use crate::Scenes;
use crate::profiled::{Job, Run, wavetap};

/// The sampled milliseconds in `function`, and in how many threads.
fn time_in(run: &Run, function: &str) -> (u32, u32) {
    let row = run.rows(&format!(
        "select coalesce(sum(period_ns), 0) / 1000000, count(distinct tid) from cpu_samples
         join processes using (process, pid) where stack like '%{function} (%spin (%'"
    ));
    let (milliseconds, threads) = row[0].split_once(',').unwrap();
    (milliseconds.parse().unwrap(), threads.parse().unwrap())
}

#[test]
fn samples_add_up_to_the_cpu_time_of_threads_and_children() {
    let (Some(()), Some(scenes)) = (needs::perf(), Scenes::new(&[])) else { return };
    stdout_of(&mut scenes.record(&["--cpu-sample=200"], "busy"));
    // The program spins by its own CPU clock, so a loaded machine changes little.
    for (function, spun) in [("in_main", 400), ("in_thread", 200), ("in_child", 200)] {
        let (sampled, threads) = time_in(&scenes.run, function);
        assert!(
            (spun / 2..spun * 2).contains(&sampled) && threads == 1,
            "{function}: {sampled} ms"
        );
    }
    let misplaced = scenes.run.rows(
        "select count(*) from cpu_samples s, markers m where s.stack like '%in_main (%' and
         (s.time_ns not between m.start_ns - 1000000 and m.end_ns + 1000000 or s.tid != m.tid
          or s.stack not like '_start (%')",
    );
    assert_eq!(misplaced, ["0"]);
}

#[test]
fn a_pause_has_no_samples() {
    let (Some(()), Some(scenes)) = (needs::perf(), Scenes::new(&[])) else { return };
    stdout_of(&mut scenes.record(&["--cpu-sample=200", "--capture-range", "marker:busy"], "pause"));
    assert_eq!(time_in(&scenes.run, "in_pause"), (0, 0));
    assert_eq!(time_in(&scenes.run, "in_thread"), (0, 0));
    assert!(time_in(&scenes.run, "in_main").0 > 0);
}

#[test]
fn a_killed_recorder_leaves_a_trace_that_says_it_lacks_samples() {
    let (Some(()), Some(scenes)) = (needs::perf(), Scenes::new(&[])) else { return };
    let mut job = Job::start(&mut scenes.record(&["--cpu-sample"], "calls"));
    job.wait_at("called");
    job.recorder.kill().unwrap();
    job.recorder.wait().unwrap();
    wavetap().arg("finish").arg(scenes.run.trace()).output().unwrap();
    let lost = "select count(*) from losses where kind = 'CPU samples' and count is null";
    assert_eq!(scenes.run.rows(lost), ["1"]);
}

#[test]
fn a_refusal_names_the_cause_and_the_fix_before_the_program_starts() {
    let (Some(cc), run) = (needs::cc(), Run::new()) else { return };
    let record = run.record(&["--cpu-sample"], "echo");
    let mut refusing = Command::new(run.compile(cc, "no_perf.c", "no_perf", &[]));
    let output = refusing.arg(record.get_program()).args(record.get_args()).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(stderr.contains("kernel.perf_event_paranoid is"), "{stderr}");
    assert!(stderr.contains("CAP_PERFMON") || stderr.contains("sysctl"), "{stderr}");
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b""[..]));
    assert!(!run.trace().exists());
}
