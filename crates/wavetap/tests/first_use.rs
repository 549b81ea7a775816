//! The commands that a new user meets first, and their answers to bad input.

mod profiled;
#[path = "first_use/view.rs"]
mod view;

use std::fs;

use profiled::{Run, wavetap};
use wavetap_testbed::{needs, stdout_of};

/// Runs in the run's folder; gives the status and the standard error.
fn attempt(run: &Run, arguments: &str) -> (i32, String) {
    let output = wavetap().args(arguments.split(' ')).current_dir(run.path("")).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn bad_input_gets_its_cause_the_next_step_and_the_designs_status() {
    let run = Run::new();
    assert_eq!(attempt(&run, "record -o old.wavetap -- true").0, 0);
    fs::create_dir(run.path("folder")).unwrap();
    fs::write(run.path("folder/keep"), "").unwrap();
    fs::write(run.path("job.sh"), "").unwrap();
    fs::create_dir(run.path("newer")).unwrap();
    fs::write(run.path("newer/wavetap.json"), r#"{"format_version": 99}"#).unwrap();

    for (arguments, status, cause, next_step) in [
        ("record", 2, "<COMMAND>", "--help"),
        ("record -- no-such-program", 1, "cannot run no-such-program", "PATH"),
        ("record -- job.sh", 1, "cannot run job.sh", "./job.sh"),
        ("record -- ./job.sh", 1, "Permission denied", "executable"),
        ("record -o old.wavetap -- true", 1, "an earlier trace", "--force"),
        ("record -o folder --force -- true", 1, "already exists", "another name"),
        ("record -o none/t -- true", 1, "does not exist", "Create that folder"),
        ("record -o job.sh/t -- true", 1, "cannot write", "another place"),
        ("record --journal-dir none -- true", 1, "no folder none", "with --journal-dir"),
        ("record --tool none.so -- true", 1, "cannot find the tool", "shared library"),
        ("record --delay soon -- true", 2, "soon", "such as 20s"),
        ("record --capture-range marker: -- true", 2, "marker:", "marker:NAME"),
        ("record --delay 1 --start-paused -- true", 2, "cannot be used with", "--help"),
        ("start old.wavetap", 1, "no job", "--start-paused"),
        ("stop folder", 1, "not a trace", "wavetap record"),
        ("finish none", 1, "does not exist", "Check the path"),
        ("report newer", 1, "version 99", "Upgrade"),
    ] {
        let (found, stderr) = attempt(&run, arguments);
        assert_eq!(found, status, "{arguments}: {stderr}");
        assert!(stderr.contains(cause) && stderr.contains(next_step), "{arguments}: {stderr}");
    }
    let mut left: Vec<_> =
        run.path("").read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["folder", "job.sh", "newer", "old.wavetap"]);
    assert!(run.path("folder/keep").exists());
}

#[test]
fn an_earlier_trace_is_replaced_only_when_asked() {
    let run = Run::new();
    for arguments in ["record -- true", "record -- true", "record -o true.wavetap --force -- false"]
    {
        attempt(&run, arguments);
    }
    let command_in = |trace| {
        let sql = ["select command from processes", "--format", "csv"];
        stdout_of(wavetap().arg("query").arg(run.path(trace)).args(sql))
    };
    assert_eq!(command_in("true.wavetap"), "command\nfalse\n");
    assert_eq!(command_in("true-2.wavetap"), "command\ntrue\n");
}

#[test]
fn the_program_keeps_its_output_and_its_preloads() {
    let run = Run::new();
    let mut record = run.record(&[], "sh");
    let stdout =
        stdout_of(record.args(["-c", "echo ${LD_PRELOAD%:*}"]).env("LD_PRELOAD", "libm.so.6"));
    assert_eq!(stdout, "libm.so.6\n");
}

#[test]
fn the_demo_runs_on_the_host_and_duckdb_agrees() {
    let run = Run::new();
    let report = stdout_of(wavetap().args(["demo", "--device", "host", "-o"]).arg(run.trace()));
    assert!(report.contains("Complete") && report.contains("diffuse"), "{report}");
    let sql = "select count(*) from kernels k join api_calls c using (process, correlation_id)
        join devices d using (device) where c.start_ns <= k.start_ns and d.vendor = 'host'";
    assert_eq!(run.rows(sql), ["2520"]);
    let Some(python) = needs::python() else { return };
    assert_eq!(python.duckdb(run.trace(), sql), serde_json::json!([[2520]]));
}

#[test]
fn devices_doctor_and_demo_know_opencl() {
    let Some(_) = needs::opencl() else { return };
    let listed = stdout_of(wavetap().args(["devices", "--format", "json"]));
    let devices: Vec<serde_json::Value> = serde_json::from_str(&listed).unwrap();
    let has_opencl = |device: &serde_json::Value| {
        device["runtimes"].as_array().unwrap().contains(&"opencl".into())
    };
    assert!(devices.iter().any(has_opencl), "{listed}");

    let findings = stdout_of(wavetap().arg("doctor"));
    assert!(
        findings.contains("recording  works") && findings.contains("OpenCL     works"),
        "{findings}"
    );

    let run = Run::new();
    stdout_of(wavetap().args(["demo", "--device", "opencl", "-o"]).arg(run.trace()));
    assert_eq!(run.rows("select count(*) > 0, count(*) = count(marker) from kernels"), ["1,1"]);
}

#[test]
fn doctor_names_a_folder_that_the_probe_cannot_use() {
    let run = Run::new();
    let output = wavetap().arg("doctor").env("WAVETAP_TMPDIR", run.path("a b")).output().unwrap();
    let findings = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        findings.contains("recording  BROKEN") && findings.contains("WAVETAP_TMPDIR"),
        "{findings}"
    );
}
