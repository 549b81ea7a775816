//! Records programs on AMD's real runtimes, over the stand-in for their driver.

mod profiled;

mod amd {
    mod commands;
    mod counters;
    mod hip;
    mod hsa;
    mod rocprofv3;
    mod rocprofv3_options;
    mod tables;
}

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Output};

use profiled::Run;
use wavetap_testbed::{Amd, AmdMachine, built, cargo_build, needs};

/// A machine with AMD GPUs, and a folder for a trace.
struct Bed {
    amd: Amd,
    machine: AmdMachine,
    run: Run,
}

impl Bed {
    fn new(architectures: &[&str]) -> Option<Self> {
        let amd = needs::amd()?;
        Some(Self { amd, machine: AmdMachine::new(amd, architectures), run: Run::new() })
    }

    fn wavetap(&self) -> Command {
        let mut command = profiled::wavetap();
        self.machine.host(&mut command);
        command
    }

    /// Replaces the trace. It fails if that is incomplete.
    fn record(&self, options: &[&str], program: impl AsRef<OsStr>) -> Command {
        let mut command = self.run.record(&[&["--force"], options].concat(), program);
        self.machine.host(&mut command);
        command
    }

    fn case(&self, options: &[&str], name: &str) -> Command {
        let mut command = self.record(options, self.amd.hip_program("cases"));
        command.arg(name);
        command
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> Vec<String> {
        self.run.rows(sql)
    }
}

fn api_logger() -> PathBuf {
    built(&mut cargo_build("api-logger"), "libapi_logger.so")
}

/// What the logger printed of each call, without the thread and the time.
#[track_caller]
fn logged_calls(command: &mut Command) -> Vec<String> {
    let Output { status, stderr, .. } = command.output().unwrap();
    let log = String::from_utf8(stderr).unwrap();
    assert!(status.success(), "{log}");
    let call = |line: &str| Some(line.split_once("] ")?.1.rsplit_once(" in ")?.0.to_owned());
    log.lines().filter_map(call).collect()
}
