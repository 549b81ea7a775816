//! The C interface of ROCprofiler-SDK 1.x, as tools of the engine.
//!
//! Linking the crate exports the functions. They live in the probe, beside the engine, and the
//! libraries that `wavetap sdk install` writes only lead there. The engine does the work: a C tool
//! is one of its tools, and a context or a buffer one of its own. This crate hands out handles,
//! turns events into records, and errors into statuses.
//!
//! A tool's pointers are taken on trust, as by any C library, but null is refused. A structure that
//! holds one handle is passed as that handle, which is the same to the calling convention.
//!
//! Internal to wavetap: the C functions are the stable interface.

mod abi;
mod agents;
mod buffer;
mod context;
mod counters;
mod discovery;
mod external;
mod handles;
mod intercept;
mod names;
mod registration;
mod status;
mod time;
mod topology;
mod tracing;
mod unavailable;

pub use registration::start_tools;
