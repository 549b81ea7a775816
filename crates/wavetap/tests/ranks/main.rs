//! Jobs of many ranks: one trace from many recorders, their comparison, and `merge`.

mod joining;
mod launchers;
mod merging;
#[path = "../profiled/mod.rs"]
mod profiled;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use profiled::{Job, Run, wavetap};
use serde_json::Value;
use wavetap_testbed::{needs, stdout_of};

const MARKS: &str = "select rank, name, count(*) from markers join processes using (process)
    where name != 'up' group by 1, 2 order by 1, 2";

/// The program that makes a mark of each line that it reads.
fn marks() -> Option<&'static Path> {
    static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ranks-marks");
        needs::cc()?.compile(profiled::workload("ranks/marks.c"), &program, ["-fPIE", "-pie"]);
        Some(program)
    });
    PROGRAM.as_deref()
}

/// `wavetap record` as `srun` would start it for one task of a step.
fn task(step: u32, rank: u32, size: u32) -> Command {
    let mut command = wavetap();
    let numbers = [("JOB_ID", 7), ("STEP_ID", step), ("PROCID", rank), ("NTASKS", size)];
    command.envs(numbers.map(|(name, number)| (format!("SLURM_{name}"), number.to_string())));
    command.arg("record");
    command
}

/// Starts `record` on the program that makes marks, and waits until that runs.
fn start(record: &mut Command) -> Job {
    let mut job = Job::start(record.arg("--").arg(marks().unwrap()));
    say(&mut job, "up");
    job
}

fn say(job: &mut Job, line: &str) {
    writeln!(job.recorder.stdin.as_ref().unwrap(), "{line}").unwrap();
    job.wait_at(line);
}

/// Closes the programs' input all at once, and gives the status of each `record`.
fn finish(jobs: impl IntoIterator<Item = Job>) -> Vec<i32> {
    let mut jobs = Vec::from_iter(jobs);
    jobs.iter_mut().for_each(|job| drop(job.recorder.stdin.take()));
    jobs.into_iter().map(Job::finish).collect()
}

/// The status of `wavetap check`, and its text on one line.
fn check(trace: &Path) -> (i32, String) {
    let output = wavetap().arg("check").arg(trace).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    (output.status.code().unwrap(), text.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[track_caller]
fn assert_checks(trace: &Path, status: i32, words: &str) {
    let (found, text) = check(trace);
    assert!(found == status && text.contains(words), "{found}: {text}");
}

fn report(run: &Run) -> Value {
    let json = stdout_of(wavetap().args(["report", "--format=json"]).arg(run.trace()));
    serde_json::from_str(&json).unwrap()
}
