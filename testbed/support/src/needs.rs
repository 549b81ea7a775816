//! One function per tier. Each gives `None` if the tier is missing, after reporting the skip;
//! under `CI=true` it panics instead.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, thread};

use crate::{
    Amd, Browser, CUPTI_VERSIONS, Cc, Clients, Cuda, OpenCl, Perfetto, Python, SKIP_LOG_VARIABLE,
    Tier, Torch, tier,
};

/// Python with `duckdb`, `pyarrow` and `nvtx`.
pub fn python() -> Option<Python> {
    has(Tier::Python).then_some(Python(()))
}

/// Perfetto's own trace processor.
pub fn perfetto() -> Option<Perfetto> {
    has(Tier::Perfetto).then_some(Perfetto(()))
}

/// PoCL, `-lOpenCL` with its headers, and `clpeak` on the path.
pub fn opencl() -> Option<OpenCl> {
    has(Tier::OpenCl).then_some(OpenCl(()))
}

/// The C compiler.
pub fn cc() -> Option<Cc> {
    has(Tier::Cc).then_some(Cc(()))
}

/// Each release in [`CUPTI_VERSIONS`], oldest first.
pub fn cuda_headers() -> Option<[Cuda; CUPTI_VERSIONS.len()]> {
    has(Tier::CudaHeaders).then(|| CUPTI_VERSIONS.map(Cuda::new))
}

/// AMD's runtimes, on the stand-in for their driver.
pub fn amd() -> Option<Amd> {
    has(Tier::Amd).then_some(Amd(()))
}

/// Python with PyTorch for CPUs and Holistic Trace Analysis.
pub fn torch() -> Option<Torch> {
    has(Tier::Torch).then_some(Torch(()))
}

/// Triton's Proton, and `cmake`, `make` and `pkg-config` on the path.
pub fn clients() -> Option<Clients> {
    has(Tier::Clients).then_some(Clients(()))
}

/// `sqlite3` and `otf2-print` on the path.
pub fn readers() -> Option<()> {
    has(Tier::Readers).then_some(())
}

/// Open MPI: `mpirun` on the path, and `-l:libmpi.so.40`.
pub fn mpi() -> Option<()> {
    has(Tier::Mpi).then_some(())
}

/// Headless Chromium.
pub fn browser() -> Option<Browser> {
    has(Tier::Browser).then_some(Browser(()))
}

/// The folder of files that other profilers wrote.
pub fn shared_data() -> Option<PathBuf> {
    has(Tier::SharedData).then(tier::shared_data)
}

/// Software events from `perf_event_open`.
pub fn perf() -> Option<()> {
    has(Tier::Perf).then_some(())
}

/// The rights of root. No set-up can give them, so their lack is a skip in CI too.
pub fn root() -> Option<()> {
    // SAFETY: the call cannot fail.
    (unsafe { libc::geteuid() } == 0).then_some(()).or_else(|| skip("root", "another user runs it"))
}

/// User, mount and pid namespaces through `unshare`. Their lack is a skip in CI too.
pub fn namespaces() -> Option<()> {
    let trial =
        std::process::Command::new("unshare").args(["-rpf", "--mount-proc", "true"]).output();
    let works = trial.is_ok_and(|trial| trial.status.success());
    works.then_some(()).or_else(|| skip("namespaces", "`unshare -rpf --mount-proc` fails"))
}

fn has(tier: Tier) -> bool {
    let Err(reason) = tier.check() else { return true };
    assert!(!tier::in_ci(), "CI=true, and the tier `{tier}` is missing: {reason}");
    skip(tier, &reason).is_some()
}

fn skip(tier: impl std::fmt::Display, reason: &str) -> Option<()> {
    let thread = thread::current();
    let line = format!("skipped {}: needs `{tier}`: {reason}\n", thread.name().unwrap_or("a test"));
    // Unlike `eprintln!`, a direct write escapes the test harness's capture.
    let written = match env::var_os(SKIP_LOG_VARIABLE) {
        Some(log) => OpenOptions::new()
            .append(true)
            .open(log)
            .and_then(|mut log| log.write_all(line.as_bytes())),
        None => io::stderr().write_all(line.as_bytes()),
    };
    written.expect("a skip must not pass unseen");
    None
}
