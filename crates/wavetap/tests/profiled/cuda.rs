//! The stand-in for CUDA's driver and CUPTI, and its workload.

use std::process::Command;

use wavetap_testbed::{needs, repository};

use super::{Run, text};

/// A run with the stand-in and its workload built.
pub(crate) fn prepared() -> Option<Run> {
    let (cc, [.., newest]) = (needs::cc()?, needs::cuda_headers()?);
    let (run, sources) = (Run::new(), repository().join("testbed/cuda"));
    let library = run.path("libcuda.so.1");
    let flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-I", text(&newest.include)];
    cc.compile(sources.join("standin.c"), &library, [&flags[..], &["-I", text(&sources)]].concat());
    std::os::unix::fs::symlink(&library, run.path("libnvperf_host.so")).unwrap();
    cc.compile(
        sources.join("workload.c"),
        run.path("workload"),
        [
            text(&sources.join("guest.c")),
            text(&library),
            "-Wl,-rpath,$ORIGIN",
            "-I",
            text(&newest.include),
            "-I",
            text(&sources),
        ],
    );
    Some(run)
}

pub(crate) fn record(run: &Run, options: &[&str], steps: &str) -> Command {
    let mut command = run.record(options, run.path("workload"));
    command.args(steps.split(' ')).env("WAVETAP_CUPTI", run.path("libcuda.so.1"));
    command
}
