//! Builds the programs in `testbed/workloads`, records them, and asks about their traces.

#![allow(dead_code, reason = "each test target uses a part")]

pub(crate) mod cuda;

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use wavetap_testbed::{Cc, ChildGuard, repository, stdout_of};

pub(crate) fn wavetap() -> Command {
    Command::new(env!("CARGO_BIN_EXE_wavetap"))
}

pub(crate) fn workload(name: &str) -> PathBuf {
    repository().join("testbed/workloads").join(name)
}

/// A folder for one trace and the programs that go into it.
pub(crate) struct Run(TempDir);

impl Run {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn trace(&self) -> PathBuf {
        self.path("run.wavetap")
    }

    #[track_caller]
    pub(crate) fn compile(&self, cc: Cc, source: &str, output: &str, flags: &[&str]) -> PathBuf {
        cc.compile(workload(source), self.path(output), flags);
        self.path(output)
    }

    /// The command that records `program`. It fails if the trace is incomplete.
    pub(crate) fn record(&self, options: &[&str], program: impl AsRef<OsStr>) -> Command {
        let mut command = wavetap();
        command.args(["record", "--strict", "-o"]).arg(self.trace()).args(options);
        command.arg("--").arg(program);
        command
    }

    /// The output of `wavetap VERB TRACE`, which must succeed.
    #[track_caller]
    pub(crate) fn wavetap(&self, verb: &str) -> String {
        stdout_of(wavetap().arg(verb).arg(self.trace()))
    }

    /// Asks a trace that is being recorded until it gives this answer.
    #[track_caller]
    pub(crate) fn wait_for_rows(&self, sql: &str, expected: &[&str]) {
        wait_until(sql, || self.rows(sql) == expected);
    }

    /// The rows of the answer, as lines of CSV.
    #[track_caller]
    pub(crate) fn rows(&self, sql: &str) -> Vec<String> {
        let mut query = wavetap();
        query.arg("query").arg(self.trace()).args([sql, "--format", "csv"]);
        stdout_of(&mut query).lines().skip(1).map(str::to_owned).collect()
    }
}

pub(crate) fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// For what gives no signal when it happens.
#[track_caller]
pub(crate) fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !has_happened() {
        assert!(began.elapsed() < Duration::from_secs(60), "waited in vain: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A running `wavetap record`, whose program prints a line wherever it waits for one.
pub(crate) struct Job {
    pub(crate) recorder: ChildGuard,
    stdout: BufReader<ChildStdout>,
}

impl Job {
    pub(crate) fn start(record: &mut Command) -> Self {
        let mut recorder = ChildGuard::spawn(record.stdin(Stdio::piped()).stdout(Stdio::piped()));
        Self { stdout: BufReader::new(recorder.stdout.take().unwrap()), recorder }
    }

    pub(crate) fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line.trim_end().into()
    }

    #[track_caller]
    pub(crate) fn wait_at(&mut self, place: &str) {
        assert_eq!(self.line(), place);
    }

    pub(crate) fn go_on(&mut self) {
        self.recorder.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    }

    /// Lets the program run to its end, and gives the status of `record`.
    pub(crate) fn finish(mut self) -> i32 {
        self.recorder.wait().unwrap().code().unwrap()
    }
}
