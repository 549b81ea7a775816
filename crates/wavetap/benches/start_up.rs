//! What recording adds to a command and to each of its children. It fails if a target is missed.
//!
//! Plain and recorded runs take turns, and a figure is the median of their differences.

use std::process::{Command, Stdio};

use wavetap_testbed::bench::{Cost, Targets};

const ROUNDS: usize = 21;
const CHILDREN: usize = 200;
const MAX_COMMAND_MS: f64 = 30.0;
const MAX_CHILD_MS: f64 = 2.0;

fn added_ms(script: &str) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let mut record = Command::new(env!("CARGO_BIN_EXE_wavetap"));
    record.args(["record", "--strict", "--", "sh", "-c", script]).current_dir(&folder);
    let plain = Cost::of(Command::new("sh").args(["-c", script]));
    (Cost::of(record.stderr(Stdio::null())).seconds - plain.seconds) * 1e3
}

fn main() -> Targets {
    let rounds = [(); ROUNDS].map(|()| (added_ms(":"), added_ms(&"/bin/true;".repeat(CHILDREN))));
    let mut targets = Targets::default();
    targets.at_most("ms for a command", rounds.map(|(command, _)| command), MAX_COMMAND_MS);
    let children = rounds.map(|(command, many)| (many - command) / CHILDREN as f64);
    targets.at_most("ms for each child", children, MAX_CHILD_MS);
    targets
}
