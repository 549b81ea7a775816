//! What recording adds to a command and to each of its children. It fails if a target is missed.
//!
//! Plain and recorded runs take turns, and a figure is the median of their differences.

use std::process::{Command, ExitCode};
use std::time::Instant;

use wavetap_testbed::stdout_of;

const ROUNDS: usize = 21;
const CHILDREN: usize = 200;
const MAX_COMMAND_MS: f64 = 30.0;
const MAX_CHILD_MS: f64 = 2.0;

fn children_cpu_ms() -> f64 {
    // SAFETY: all zeros is a valid `rusage`, which the call fills.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let ms = |time: libc::timeval| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3;
    ms(usage.ru_utime) + ms(usage.ru_stime)
}

/// Wall time and CPU time.
fn cost_ms(command: &mut Command) -> [f64; 2] {
    let (began, cpu_before_ms) = (Instant::now(), children_cpu_ms());
    stdout_of(command);
    [began.elapsed().as_secs_f64() * 1e3, children_cpu_ms() - cpu_before_ms]
}

fn added_ms(script: &str) -> [f64; 2] {
    let round = |_| {
        let folder = tempfile::tempdir().unwrap();
        let mut record = Command::new(env!("CARGO_BIN_EXE_wavetap"));
        record.args(["record", "--strict", "--", "sh", "-c", script]).current_dir(&folder);
        (cost_ms(Command::new("sh").args(["-c", script])), cost_ms(&mut record))
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    [0, 1].map(|clock| {
        let mut added = Vec::from_iter(rounds.iter().map(|(plain, it)| it[clock] - plain[clock]));
        added.sort_by(f64::total_cmp);
        added[ROUNDS / 2]
    })
}

fn main() -> ExitCode {
    let command = added_ms(":");
    let many = added_ms(&"/bin/true;".repeat(CHILDREN));
    let child = [0, 1].map(|clock| (many[clock] - command[clock]) / CHILDREN as f64);
    let mut status = ExitCode::SUCCESS;
    for (what, [wall_ms, cpu_ms], max_ms) in
        [("a command", command, MAX_COMMAND_MS), ("each child", child, MAX_CHILD_MS)]
    {
        println!("{what:<10} {wall_ms:6.2} ms, {cpu_ms:6.2} ms of CPU (target {max_ms} ms)");
        if wall_ms > max_ms {
            status = ExitCode::FAILURE;
        }
    }
    status
}
