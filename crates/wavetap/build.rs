//! Builds the probe, and the libraries of `wavetap sdk install`, for the executable to embed.
//!
//! `cargo install` delivers only executables, and stable Cargo cannot make one package depend on
//! another's shared library. So this runs a second Cargo, with a target folder of its own.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("Cargo sets {name}"));
    let out = PathBuf::from(variable("OUT_DIR"));
    let (profile, folder) =
        if variable("PROFILE") == "release" { ("probe", "probe") } else { ("dev", "debug") };
    // OUT_DIR is PROFILE/build/wavetap-HASH/out, and the hash differs between check, build and test.
    // One folder beside those serves them all.
    let target_dir = out.ancestors().nth(2).unwrap_or(&out).join("wavetap-probe-nested");

    let status = Command::new(variable("CARGO"))
        .args(["build", "--locked", "--package", "wavetap-probe", "--profile", profile, "--target"])
        .arg(variable("TARGET"))
        .arg("--target-dir")
        .arg(&target_dir)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cannot run Cargo");
    assert!(status.success(), "cannot build the probe");

    let built = target_dir.join(variable("TARGET")).join(folder).join("libwavetap_probe.so");
    std::fs::copy(&built, out.join("libwavetap_probe.so")).expect("cannot copy the probe");
    rerun_when_sources_change(&built.with_extension("d"));

    // These need no dependency, and so no Cargo.
    for (name, flags) in [("sdk", &[][..]), ("sdk-roctx", &["--cfg", "roctx"])] {
        let file = format!("librocprofiler-{name}.so.1");
        let linker = env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}"));
        let status = Command::new(variable("RUSTC"))
            .args(["sdk/forwarder.rs", "--edition=2024", "--crate-type=cdylib", "-Dwarnings"])
            .args(["-Copt-level=s", "-Cpanic=abort", "-Clto", "-Cstrip=symbols", "--target"])
            .arg(variable("TARGET"))
            .args(flags)
            .args(linker)
            .arg(format!("-Clink-arg=-Wl,-soname,{file}"))
            .arg("-o")
            .arg(out.join(&file))
            .status()
            .expect("cannot run rustc");
        assert!(status.success(), "cannot build {file}");
    }
    println!("cargo::rerun-if-changed=sdk/forwarder.rs");
    println!("cargo::rerun-if-changed=sdk/generated/exports.rs");
}

/// `listing` is the `TARGET: SOURCE…` line that Cargo writes beside a library.
fn rerun_when_sources_change(listing: &Path) {
    let listing = std::fs::read_to_string(listing).expect("cannot list the probe's sources");
    let (_, sources) = listing.split_once(": ").unwrap_or_default();
    for source in sources.trim().replace("\\ ", "\0").split(' ') {
        println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
    }
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    println!("cargo::rerun-if-changed=../../Cargo.toml");
}
