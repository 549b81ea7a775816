//! Runs every test that needs no GPU.

use std::fs;

use anyhow::Result;
use wavetap_testbed::{SKIP_LOG_VARIABLE, in_ci};

use crate::shell::{self, cargo, command};
use crate::{setup, workspace};

pub(crate) fn run() -> Result<()> {
    let mut missing = setup::missing_tiers();
    let skips = tempfile::NamedTempFile::new()?;

    let mut tests = cargo("test --workspace --no-fail-fast");
    tests.env(SKIP_LOG_VARIABLE, skips.path());
    // Other flags would rebuild everything, so these have a target folder of their own.
    let mut loom = cargo("test -p wavetap-engine -p wavetap-journal --lib loom");
    loom.env("RUSTFLAGS", "--cfg loom").arg("--target-dir");
    loom.arg(workspace::load()?.target_directory.join("loom"));
    let mut results = vec![shell::run(&mut tests), shell::run(&mut loom)];
    match setup::package_tests() {
        Ok(python) => results.push(shell::run(command(python).args(["-m", "pytest"]))),
        Err(error) => missing.push(error.context("the Python package's tests were skipped")),
    }

    eprint!("{}", fs::read_to_string(&skips)?);
    for error in missing {
        if in_ci() {
            results.push(Err(error));
        } else {
            eprintln!("warning: {error:#}");
        }
    }
    shell::all(results)
}
