//! Any process tree on any machine, and what stays private.

mod machine;
mod privacy;
#[path = "../profiled/mod.rs"]
mod profiled;
mod signals;
mod spawning;
mod untraced;

use std::path::PathBuf;
use std::process::Command;

use profiled::Run;
use wavetap_testbed::needs;

const COUNTS: &str = "select name, count(end_ns) from markers group by 1 order by 1";

/// A run, and `testbed/workloads/processes/tree.c`.
fn tree() -> Option<(Run, PathBuf)> {
    let run = Run::new();
    let program = run.compile(needs::cc()?, "processes/tree.c", "tree", &[]);
    Some((run, program))
}

/// `inner` as the last words of `outer`.
fn inside(outer: &[&str], inner: &Command) -> Command {
    let mut command = Command::new(outer[0]);
    command.args(&outer[1..]).arg(inner.get_program()).args(inner.get_args());
    command
}

/// Its status and its stderr.
fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8_lossy(&output.stderr).into_owned())
}
