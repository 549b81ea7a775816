//! Why CUDA cannot be used or traced.

use std::path::PathBuf;

use crate::locate::CUPTI_VARIABLE;

/// Why CUDA cannot be used or traced. Each message ends with the next step, where there is one.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("no NVIDIA driver is installed (libcuda.so.1 was not found)")]
    NoDriver,
    #[error("the NVIDIA driver offers CUDA {0}, and wavetap needs 12 or later; update the driver")]
    OldDriver(u32),
    #[error(
        "no libcupti.so.12 or .13 that fits the driver was found; install the CUDA toolkit or the \
         nvidia-cuda-cupti wheel, or set {CUPTI_VARIABLE} to the library"
    )]
    NoCupti,
    #[error("{path} is not CUPTI 12 or 13 (its API is {api}); set {CUPTI_VARIABLE} to one that is")]
    UnsupportedCupti { path: PathBuf, api: u32 },
    #[error("{path} cannot be used ({cause}); check that it is CUDA 12 or 13")]
    Unloadable { path: PathBuf, cause: String },
    #[error("another profiler has CUPTI in this process; run without it")]
    Taken,
    #[error(
        "{0} is older than CUPTI 12.6, which counters need; set {CUPTI_VARIABLE} to a newer one, \
         such as that of the nvidia-cuda-cupti wheel"
    )]
    NoCounters(PathBuf),
    #[error(
        "the NVIDIA driver allows counters only to administrators (ERR_NVGPUCTRPERM); run as root \
         or with CAP_SYS_ADMIN, or load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0"
    )]
    CountersForbidden,
    #[error("this virtual GPU does not allow counters; its host must enable profiling for it")]
    CountersForbiddenInGuest,
    #[error(
        "the GPU's counters are in use, and serve one user at a time; count kernels or sample but \
         not both, in one process for each GPU, and pause DCGM's profiling"
    )]
    CountersBusy,
    #[error("CUPTI knows no chip `{name}`; it knows {}", known.join(", "))]
    UnknownChip { name: String, known: Vec<String> },
    #[error("{function} failed with {status}")]
    Failed { function: &'static str, status: String },
    #[error("a thread could not be started: {0}")]
    NoThread(std::io::Error),
}
