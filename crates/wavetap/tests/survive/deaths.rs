//! What the verdict says of a program that died.

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;
use wavetap_testbed::{needs, stdout_of};

use crate::profiled::{Job, Run, wait_until, wavetap};
use crate::{check, report, signal, steps};

#[test]
fn the_report_shows_where_the_thread_was() {
    let Some((run, mut record)) =
        steps("", "ranges:done:2 push:epoch push:load sleep::20 raise::9")
    else {
        return;
    };
    assert_eq!(record.status().unwrap().code(), Some(128 + 9));
    let (status, words) = check(&run.trace());
    assert!(status == 3 && words.contains("(steps): epoch > load, for "), "{words}");
    let threads = report(&run.trace())["open_threads"].take();
    let [thread] = &threads.as_array().unwrap()[..] else { panic!("{threads}") };
    assert_eq!([&thread["open"][0]["name"], &thread["open"][1]["name"]], ["epoch", "load"]);
    assert!(thread["stuck_ns"].as_u64() > Some(20_000_000) && thread["tid"] == thread["pid"]);
}

#[test]
fn a_child_that_dies_in_mid_work_makes_the_trace_incomplete() {
    for (ending, status) in
        [("push:work raise::9", 3), ("ranges:work:1 _exit", 0), ("push:work exec", 0)]
    {
        let Some((run, mut record)) = steps("", &format!("child {ending}")) else { return };
        assert_eq!(record.status().unwrap().code(), Some(status), "{ending}");
        assert_eq!(check(&run.trace()).1.contains("it died inside a call or range"), status == 3);
    }
}

#[test]
fn kernels_that_never_finished_are_named() {
    let (Some(cc), Some(opencl), run) = (needs::cc(), needs::opencl(), Run::new()) else { return };
    let program = run.compile(cc, "opencl/hang.c", "hang", &["-fPIE", "-pie", "-lOpenCL"]);
    let mut job = Job::start(run.record(&[], program).envs(opencl.environment()));
    job.wait_at("launched");
    run.wait_for_rows("select name from api_calls where end_ns is null", &["clFinish"]);
    let words = check(&run.trace()).1;
    assert!(words.contains("not yet seen to finish: 3 launches 2 × slow 1 × add"), "{words}");

    signal(job.recorder.id(), libc::SIGTERM);
    assert_eq!(job.finish(), 128 + 15);
    let report = report(&run.trace());
    assert_eq!(
        report["unseen"],
        json!([{"name": "slow", "count": 2}, {"name": "add", "count": 1}])
    );
    assert_eq!(run.rows("select name, count(*) from kernels"), ["add,5"]);
    assert!(check(&run.trace()).1.contains("(hang): step > clFinish, for "));
}

#[test]
fn names_that_are_cut_are_counted() {
    let script = format!("ranges:{}:2 ranges:{}:3", "a".repeat(4096), "b".repeat(4097));
    let Some((run, mut record)) = steps("", &script) else { return };
    assert_eq!(record.status().unwrap().code(), Some(3));
    assert_eq!(run.rows("select length(name), count(*) from markers group by 1"), ["4096,5"]);
    assert_eq!(run.rows("select kind, count from losses"), ["ends of names,3"]);
}

#[test]
fn a_daemon_is_waited_for_while_it_holds_no_lock() {
    let Some((run, _)) = steps("", "") else { return };
    // A static program stands for an exec that takes long.
    let source = "#include <stdio.h>\n#include <unistd.h>\n\
        int main(int n, char **words) { puts(\"between\"), fflush(0), getchar(), execv(words[1], words + 1); }";
    std::fs::write(run.path("between.c"), source).unwrap();
    needs::cc().unwrap().compile(run.path("between.c"), run.path("between"), ["-static"]);
    let mut record = run.record(&[], "sh");
    record.args(["-c", r#"exec 3<&0; "$@" <&3 &"#, "sh"]).arg(run.path("between"));
    let mut job = Job::start(record.arg(run.path("steps")).arg("ranges:late:2"));
    job.wait_at("between");
    let stdin = job.recorder.stdin.take();
    job.finish();
    // Longer than the collector waits for a lock to come back.
    std::thread::sleep(std::time::Duration::from_millis(800));
    drop(stdin);
    wait_until("the background collector", || !run.trace().join("_journal").exists());
    assert_eq!(run.rows("select name, count(*) from markers"), ["late,2"]);
}

#[test]
fn a_read_only_copy_reads_and_says_why_it_cannot_be_finished() {
    let Some((run, mut record)) = steps("", "ranges:done:7 meet:here") else { return };
    let mut job = Job::start(&mut record);
    job.wait_at("here");
    let copy = run.path("copy");
    job.recorder.kill().unwrap();
    drop(job);
    stdout_of(Command::new("cp").arg("-r").arg(run.trace()).arg(&copy));
    let chmod = |mode| stdout_of(Command::new("chmod").args(["-R", mode]).arg(&copy));
    let bound_by_permissions = |verb| {
        const CAP_DAC_OVERRIDE: u64 = 1;
        let mut command = wavetap();
        // SAFETY: the call is safe after a fork. It fails for a user who has nothing to drop.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
                Ok(())
            })
        };
        command.arg(verb).arg(&copy).output().unwrap()
    };
    chmod("a-w");
    let [report, finish] = ["report", "finish"].map(bound_by_permissions);
    chmod("u+w");
    assert!(String::from_utf8(report.stdout).unwrap().contains("7 records"));
    let message = String::from_utf8(finish.stderr).unwrap();
    assert!(finish.status.code() == Some(1) && message.contains("it is read-only"), "{message}");
}
