//! The back end for AMD's runtimes: HSA, HIP, ROCTx, RCCL, rocDecode and rocJPEG.
//!
//! Each runtime calls its own functions through a table, and offers that to a profiler at an
//! `entry` point. `api` puts a wrapper into every slot. Beneath the wrappers, `hsa` replaces the few
//! functions through which work reaches a device. `hip` tells it which stream and graph the work is
//! of, and stands in for HIP's table where a build of HIP offers none.
//!
//! The public functions serve the command line and the ROCprofiler-SDK interface.
//!
//! Internal to wavetap.

mod api;
mod catalogue;
mod demo;
mod entry;
mod error;
mod facts;
mod hip;
mod hsa;
mod installation;
pub mod observer;
mod rccl;
mod sensors;
mod topology;
mod visibility;

pub use catalogue::complete_catalogue;
pub use demo::{DEMO, Demo, demo};
pub use error::Error;
pub use facts::{DispatchFacts, agent_properties, memory_call};
pub use hip::tracer::watch as watch_hip;
pub use hsa::{CodeObject, KernelSymbol, code_objects, counters_before_hsa, executables};
pub use installation::{Installation, open_driver};
pub use sensors::is_sensor;
pub use topology::{Gpu, Partition, devices, devices_in, node_folders, read_properties};
pub use visibility::Visibility;
