//! What wavetap's integration tests share. Internal, and never shipped.
//!
//! A test that needs something outside the repository asks [`needs`] for its tier:
//!
//! ```no_run
//! use wavetap_testbed::needs;
//!
//! let Some(python) = needs::python() else { return };
//! let rows = python.duckdb("run.wavetap", "select name, count(*) from kernels group by 1");
//! assert_eq!(rows, serde_json::json!([["saxpy", 3]]));
//! ```
//!
//! The helpers panic when a program fails, with all that it printed.

mod amd;
pub mod bench;
mod browser;
mod cargo;
mod cc;
mod clients;
mod cuda;
pub mod needs;
mod opencl;
mod perfetto;
mod process;
mod python;
pub mod rocprofiler;
mod tier;

pub use amd::{Amd, AmdMachine};
pub use browser::Browser;
pub use cargo::{built, cargo_build, test_tools};
pub use cc::Cc;
pub use clients::Clients;
pub use cuda::{CUPTI_VERSIONS, Cuda};
pub use opencl::OpenCl;
pub use perfetto::Perfetto;
pub use process::{ChildGuard, stdout_of};
pub use python::{Python, Torch};
pub use tier::{INSTALLED, SKIP_LOG_VARIABLE, Tier, in_ci, repository, tools};
