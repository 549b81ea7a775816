//! The tiers of tests, and how to tell whether a machine has each.

use std::env;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Amd, CUPTI_VERSIONS, Clients, Cuda, Perfetto, Python, Torch};

/// The file that `cargo xtask setup` writes into a tool's folder once the tool is whole.
pub const INSTALLED: &str = "installed.txt";

/// Names a file to which each skipped test appends a line.
pub const SKIP_LOG_VARIABLE: &str = "WAVETAP_TEST_SKIPS";

/// Something outside the repository that some tests need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// A virtual environment with DuckDB, PyArrow, NVTX and the linters.
    Python,
    /// Node and Perfetto's trace processor.
    Perfetto,
    /// PoCL, the OpenCL loader with its headers, and clpeak.
    OpenCl,
    /// The C compiler.
    Cc,
    /// The headers and libraries of several CUPTI releases.
    CudaHeaders,
    /// AMD's ROCr and HIP, with HIP's headers and a compiler for its programs.
    Amd,
    /// A Python with PyTorch for CPUs and Holistic Trace Analysis.
    Torch,
    /// Triton's Proton, CMake and pkg-config.
    Clients,
    /// `sqlite3`, `otf2-print` and the OTF2 library.
    Readers,
    /// Open MPI's `mpirun` and library.
    Mpi,
    /// Chromium.
    Browser,
    /// Files that other profilers wrote, kept beside the repository.
    SharedData,
    /// A kernel that lets this user call `perf_event_open`.
    Perf,
}

impl Tier {
    /// Every tier.
    pub const ALL: [Tier; 13] = [
        Tier::Python,
        Tier::Perfetto,
        Tier::OpenCl,
        Tier::Cc,
        Tier::CudaHeaders,
        Tier::Amd,
        Tier::Torch,
        Tier::Clients,
        Tier::Readers,
        Tier::Mpi,
        Tier::Browser,
        Tier::SharedData,
        Tier::Perf,
    ];

    /// Whether this machine has the tier, and if not, why.
    pub fn check(self) -> Result<(), String> {
        match self {
            Tier::Python => installed(&Python::folder()),
            Tier::Perfetto => installed(&Perfetto::folder()).and_then(|()| on_path("node")),
            Tier::OpenCl => {
                exists(Path::new("/etc/OpenCL/vendors/pocl.icd"))?;
                exists(Path::new("/usr/include/CL/cl.h"))?;
                on_path("clpeak")
            }
            Tier::Cc => on_path("gcc"),
            Tier::CudaHeaders => {
                CUPTI_VERSIONS.into_iter().try_for_each(|version| installed(&Cuda::folder(version)))
            }
            Tier::Amd => {
                installed(&Amd::folder())?;
                installed(&Amd::headers())?;
                on_path("g++")
            }
            Tier::Torch => installed(&Torch::folder()),
            Tier::Clients => {
                installed(&Clients::folder())?;
                ["cmake", "make", "pkg-config"].into_iter().try_for_each(on_path)
            }
            Tier::Readers => on_path("sqlite3").and_then(|()| on_path("otf2-print")),
            Tier::Mpi => on_path("ompi_info").and_then(|()| on_path("mpirun")),
            Tier::Browser => on_path("chromium").and_then(|()| on_path("python3")),
            Tier::SharedData => exists(&shared_data()),
            Tier::Perf => perf_event_open(),
        }
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Tier::Python => "python",
            Tier::Perfetto => "perfetto",
            Tier::OpenCl => "opencl",
            Tier::Cc => "cc",
            Tier::CudaHeaders => "cuda-headers",
            Tier::Amd => "amd",
            Tier::Torch => "torch",
            Tier::Clients => "clients",
            Tier::Readers => "readers",
            Tier::Mpi => "mpi",
            Tier::Browser => "browser",
            Tier::SharedData => "shared-data",
            Tier::Perf => "perf",
        })
    }
}

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("testbed/support has a root")
}

/// Where `cargo xtask setup` installs: `WAVETAP_TEST_TOOLS`, or else `target/tools`.
pub fn tools() -> PathBuf {
    // Tests run in their own crate's folder, so a relative path is taken from the root.
    repository().join(env::var_os("WAVETAP_TEST_TOOLS").unwrap_or("target/tools".into()))
}

/// Whether a missing tier is a failure instead of a skip.
pub fn in_ci() -> bool {
    env::var_os("CI").is_some_and(|value| value == "true")
}

pub(crate) fn shared_data() -> PathBuf {
    repository().join("../shared/data")
}

fn installed(folder: &Path) -> Result<(), String> {
    if folder.join(INSTALLED).exists() {
        return Ok(());
    }
    Err(format!("{} is not installed", folder.display()))
}

fn exists(path: &Path) -> Result<(), String> {
    if path.exists() { Ok(()) } else { Err(format!("{} does not exist", path.display())) }
}

fn on_path(program: &str) -> Result<(), String> {
    match Command::new(program).arg("--version").output() {
        Ok(_) => Ok(()),
        Err(error) => Err(format!("cannot run {program}: {error}")),
    }
}

fn perf_event_open() -> Result<(), String> {
    // The first 64 bytes of `perf_event_attr`: the software event task-clock, in user mode only.
    let attributes: [u64; 8] = [64 << 32 | 1, 1, 0, 0, 0, 0b110_0000, 0, 0];
    // SAFETY: the kernel reads only those bytes, and the descriptor is ours to close.
    unsafe {
        match libc::syscall(libc::SYS_perf_event_open, &attributes, 0, -1, -1, 0) {
            -1 => Err(format!("perf_event_open failed: {}", std::io::Error::last_os_error())),
            descriptor => Ok(_ = libc::close(descriptor as i32)),
        }
    }
}
