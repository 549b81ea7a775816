//! Tools in C, built with plain gcc against what `wavetap sdk install` writes.

mod amd;
mod installation;
mod life_cycle;
#[path = "../profiled/mod.rs"]
mod profiled;
mod vendors;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use profiled::{Run, text, wavetap};
use wavetap_testbed::{Cc, needs, repository, stdout_of};

/// An installation, in the folder of a run.
struct Sdk {
    cc: Cc,
    run: Run,
}

impl Sdk {
    fn install() -> Option<Self> {
        let sdk = Self { cc: needs::cc()?, run: Run::new() };
        stdout_of(wavetap().args(["sdk", "install", "--prefix"]).arg(sdk.path("")));
        Some(sdk)
    }

    fn path(&self, file: &str) -> PathBuf {
        self.run.path("sdk").join(file)
    }

    /// `source` is relative to `testbed`.
    #[track_caller]
    fn build(&self, source: impl AsRef<Path>, output: &str, flags: &[&str]) -> PathBuf {
        let (include, lib) = (self.path("include"), self.path("lib"));
        let search = ["-I", text(&include), "-L", text(&lib), "-Wl,-rpath", text(&lib)];
        let libraries = ["-Wl,--as-needed", "-lrocprofiler-sdk", "-lrocprofiler-sdk-roctx"];
        let (source, output) = (repository().join("testbed").join(source), self.run.path(output));
        self.cc.compile(source, &output, [flags, &search, &libraries].concat());
        output
    }

    #[track_caller]
    fn tool(&self, source: &str) -> PathBuf {
        self.build(source, &format!("{}.so", source.replace('/', "_")), &["-shared", "-fPIC"])
    }
}

/// What a command printed, and how often each line.
struct Printed(BTreeMap<String, usize>);

impl Printed {
    #[track_caller]
    fn by(command: &mut Command) -> Self {
        let mut counts = BTreeMap::new();
        stdout_of(command).lines().for_each(|line| *counts.entry(line.into()).or_default() += 1);
        Self(counts)
    }

    /// The lines that begin so, sorted, each behind its count.
    fn starting(&self, start: &str) -> Vec<String> {
        let lines = self.0.iter().filter(|(line, _)| line.starts_with(start));
        lines.map(|(line, count)| format!("{count} {line}")).collect()
    }

    /// Each of `expected` is a count and a line.
    #[track_caller]
    fn has(&self, expected: &[&str]) {
        let all = self.starting("");
        let missing: Vec<_> =
            expected.iter().filter(|&it| !all.iter().any(|line| line == it)).collect();
        assert!(missing.is_empty(), "{missing:#?} are not among\n{}", all.join("\n"));
    }
}
