//! Rebuilds the files in `generated/` folders.

mod amd;
mod cuda;
mod rocprofiler;

use anyhow::Result;

/// What to generate.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Target {
    /// The functions in the tables of AMD's runtimes, from the shared data and HIP's headers
    Amd,
    /// The parameters of CUDA's calls, from CUPTI's headers
    Cuda,
    /// The types, names and headers of the ROCprofiler-SDK interface, from the shared data
    Rocprofiler,
}

pub(crate) fn run(target: Target) -> Result<()> {
    match target {
        Target::Amd => amd::run(),
        Target::Cuda => cuda::run(),
        Target::Rocprofiler => rocprofiler::run(),
    }
}
