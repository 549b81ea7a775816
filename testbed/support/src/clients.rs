//! Programs that others wrote for ROCprofiler-SDK.

use std::path::PathBuf;
use std::process::Command;

use crate::{Python, tools};

/// The `clients` tier.
#[derive(Clone, Copy, Debug)]
pub struct Clients(pub(crate) ());

impl Clients {
    /// Holds Triton's wheel, unpacked.
    pub fn folder() -> PathBuf {
        tools().join("triton")
    }

    /// A Python that can import Triton and its profiler, Proton.
    pub fn python(&self) -> PathBuf {
        Python(()).path()
    }

    /// Lets that Python, as `command` or as a descendant of it, find Triton.
    pub fn with_triton<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("PYTHONPATH", Self::folder())
    }
}
