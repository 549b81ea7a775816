//! Builds a release: the wheel, and an archive with the command alone.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::shell::{self, command};
use crate::{setup, workspace};

/// The oldest C library that a release runs on.
const GLIBC: (u32, u32) = (2, 28);

pub(crate) fn build(architecture: Option<String>, output: Option<PathBuf>) -> Result<()> {
    let architecture = architecture.unwrap_or(std::env::consts::ARCH.into());
    let target = format!("{architecture}-unknown-linux-gnu");
    let target_directory = workspace::load()?.target_directory;
    let output = std::path::absolute(output.unwrap_or(target_directory.join("dist")))?;

    // Zig links against the symbols of an older C library than this machine's.
    let tools = setup::release_tools()?;
    let mut maturin = command(tools.join("maturin"));
    maturin.args(["build", "--release", "--zig", "--target", &target, "--out"]).arg(&output);
    maturin.arg(format!("--compatibility=manylinux_{}_{}", GLIBC.0, GLIBC.1));
    shell::run(maturin.env("CARGO_ZIGBUILD_PYTHON_PATH", tools.join("python")))?;

    // maturin checks the command, and cannot see the probe inside it.
    let built = target_directory.join(&target).join("release");
    let probe = format!("build/wavetap-probe-nested/{target}/probe/libwavetap_probe.so");
    let needed = newest_glibc(&built.join(probe))?;
    ensure!(needed <= GLIBC, "the probe needs glibc {}.{}", needed.0, needed.1);

    let name = format!("wavetap-{}-{architecture}-linux", env!("CARGO_PKG_VERSION"));
    let archive = output.join(format!("{name}.tar.gz"));
    let mut tar = command("tar");
    tar.args(["--create", "--gzip", "--owner=0", "--group=0", "--numeric-owner", "--file"]);
    tar.arg(&archive).arg(format!("--transform=s,^,{name}/,"));
    shell::run(tar.args(["LICENSE", "README.md", "docs", "-C"]).arg(built).arg("wavetap"))?;
    for file in fs::read_dir(&output)? {
        eprintln!("{}", file?.path().display());
    }
    Ok(())
}

fn newest_glibc(library: &Path) -> Result<(u32, u32)> {
    let listing = shell::output(command("readelf").arg("--version-info").arg(library))?;
    let version = |word: &str| {
        let mut numbers = word.strip_prefix("GLIBC_")?.split('.').map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    };
    listing.split_whitespace().filter_map(version).max().context("the probe names no C library")
}
