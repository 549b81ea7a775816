//! What benchmarks share: the cost of a command, and figures beside their targets.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

/// What a command took, with the descendants that it waited for.
#[derive(Clone, Debug)]
pub struct Cost {
    /// On the wall clock.
    pub seconds: f64,
    /// In the program and in the kernel.
    pub cpu_seconds: f64,
    /// Of the largest process. A child's starts at its parent's, so the caller must stay small.
    pub peak_mb: f64,
    /// What it printed.
    pub stdout: String,
}

impl Cost {
    /// Runs a command that must succeed.
    #[track_caller]
    #[expect(clippy::zombie_processes, reason = "`wait4` reaps it")]
    pub fn of(command: &mut Command) -> Self {
        let (start, mut stdout, mut status) = (Instant::now(), String::new(), 0);
        let mut child = command.stdout(Stdio::piped()).spawn().expect("the command starts");
        child.stdout.take().expect("it is piped").read_to_string(&mut stdout).expect("text");
        // SAFETY: zeros are a valid `rusage`, and both pointers are to live locals.
        let (reaped, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(child.id() as i32, &mut status, 0, &mut usage), usage)
        };
        assert!(reaped > 0 && status == 0, "{command:?} failed");
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Self {
            seconds: start.elapsed().as_secs_f64(),
            cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            peak_mb: usage.ru_maxrss as f64 * 1024.0 / 1e6,
            stdout,
        }
    }

    /// The word at this position of what it printed.
    #[track_caller]
    pub fn number(&self, position: usize) -> f64 {
        let number = self.stdout.split_whitespace().nth(position).and_then(|it| it.parse().ok());
        number.unwrap_or_else(|| panic!("no number {position} in {:?}", self.stdout))
    }
}

/// The size of a file, or of all that is in a folder.
pub fn bytes_in(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

/// A figure from several rounds. It is shown as its median and its range.
#[derive(Clone, Debug)]
pub struct Spread(Vec<f64>);

impl Spread {
    /// The middle value.
    pub fn median(&self) -> f64 {
        self.0[self.0.len() / 2]
    }
}

impl FromIterator<f64> for Spread {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0[..] {
            [least, .., most] => write!(out, "{:.2} ({least:.2} to {most:.2})", self.median()),
            _ => write!(out, "{:.2}", self.median()),
        }
    }
}

/// Prints figures, and remembers whether one has missed its target.
#[derive(Debug, Default)]
pub struct Targets {
    has_missed: bool,
}

impl Targets {
    /// A figure that has no target.
    pub fn show(&self, what: &str, rounds: impl IntoIterator<Item = f64>) {
        println!("{what}: {}", Spread::from_iter(rounds));
    }

    /// One whose median must not exceed `limit`.
    pub fn at_most(&mut self, what: &str, rounds: impl IntoIterator<Item = f64>, limit: f64) {
        let spread = Spread::from_iter(rounds);
        self.judge(&format!("{what}: {spread}, at most {limit:.2}"), spread.median() <= limit);
    }

    /// One whose median must reach `limit`.
    pub fn at_least(&mut self, what: &str, rounds: impl IntoIterator<Item = f64>, limit: f64) {
        let spread = Spread::from_iter(rounds);
        self.judge(&format!("{what}: {spread}, at least {limit:.2}"), spread.median() >= limit);
    }

    fn judge(&mut self, line: &str, is_met: bool) {
        println!("{line}: {}", if is_met { "ok" } else { "MISSED" });
        self.has_missed |= !is_met;
    }
}

impl std::process::Termination for Targets {
    fn report(self) -> ExitCode {
        ExitCode::from(u8::from(self.has_missed))
    }
}
