//! Runs the benchmarks that need no GPU, one at a time.

use anyhow::{Result, ensure};

use crate::shell::{self, cargo};
use crate::{setup, workspace};

pub(crate) fn run(filter: &str) -> Result<()> {
    let mut benches = Vec::new();
    for package in workspace::load()?.packages {
        for bench in package.targets_of_kind("bench") {
            benches.push((format!("{}/{bench}", package.name), bench));
        }
    }
    let names = benches.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    benches.retain(|(name, _)| name.contains(filter));
    ensure!(!benches.is_empty(), "no benchmark matches `{filter}`; choose from: {names}");

    let python = setup::python()?;
    if let Err(error) = setup::peers() {
        eprintln!("warning: {error:#}");
    }
    shell::all(benches.into_iter().map(|(name, bench)| {
        eprintln!("== {name}");
        let mut cargo = cargo("bench");
        // For one package, the dependencies would have other features and be built again.
        cargo.args(["--workspace", "--bench", &bench]).env("WAVETAP_TEST_PYTHON", &python);
        shell::run(&mut cargo)
    }))
}
