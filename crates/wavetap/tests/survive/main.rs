//! Traces under deaths, pressure and damage.

mod damage;
mod deaths;
mod faults;
mod pressure;
#[path = "../profiled/mod.rs"]
mod profiled;
mod version_1;

use std::path::Path;
use std::process::{Command, Stdio};

use profiled::{Run, wavetap};
use serde_json::Value;
use wavetap_testbed::{needs, stdout_of};

/// The markers that were recorded, and those that were counted as lost.
const ACCOUNT: &str =
    "select count(*), (select total(count) from losses where kind = 'markers') from markers";

/// A run, and the command that records these steps of `testbed/workloads/processes/steps.c`.
fn steps(options: &str, steps: &str) -> Option<(Run, Command)> {
    let run = Run::new();
    let program = run.compile(needs::cc()?, "processes/steps.c", "steps", &[]);
    let mut record = run.record(&Vec::from_iter(options.split_whitespace()), program);
    record.args(steps.split(' ')).stderr(Stdio::null());
    Some((run, record))
}

/// `pid` is of a process that the test started, and has not waited for.
fn signal(pid: u32, signal: i32) {
    // SAFETY: the call takes no pointers.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

/// The status and the words of `wavetap check`, on one line.
fn check(trace: &Path) -> (i32, String) {
    let output = wavetap().arg("check").arg(trace).output().unwrap();
    let words: Vec<_> = str::from_utf8(&output.stdout).unwrap().split_whitespace().collect();
    (output.status.code().unwrap(), words.join(" "))
}

fn report(trace: &Path) -> Value {
    let json = stdout_of(wavetap().arg("report").arg(trace).args(["--format", "json"]));
    serde_json::from_str(&json).unwrap()
}

/// The one row of the answer.
#[track_caller]
fn numbers<const N: usize>(run: &Run, sql: &str) -> [u64; N] {
    let mut query = wavetap();
    let output =
        query.arg("query").arg(run.trace()).args([sql, "--format", "csv"]).output().unwrap();
    // Damage gives 3.
    assert!(matches!(output.status.code(), Some(0 | 3)), "{output:?}");
    let row = str::from_utf8(&output.stdout).unwrap().lines().nth(1).unwrap();
    let cells = row.split(',').map(|cell| cell.parse::<f64>().unwrap() as u64);
    Vec::from_iter(cells).try_into().unwrap()
}
