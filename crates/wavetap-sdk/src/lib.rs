//! Write GPU profiling tools, and make your own runtime visible to them.
//!
//! A **tool** subscribes to [`Event`]s: calls into a runtime, kernels, copies, allocations and
//! markers. They look the same on CUDA, HIP, OpenCL and a runtime that a library declares itself.
//!
//! ```
//! use wavetap_sdk::{Error, Filter, Kind, Setup};
//!
//! fn start(tool: &mut Setup) -> Result<(), Error> {
//!     let context = tool.context()?;
//!     tool.callback(context, Filter::new(Kind::KERNEL), |kernel, _| {
//!         eprintln!("{} took {:?}", kernel.name(), kernel.duration());
//!     })?;
//!     context.start()?;
//!     Ok(())
//! }
//!
//! wavetap_sdk::export_tool!("kernel-printer", start);
//! ```
//!
//! Built as a `cdylib`, that runs with `wavetap record --tool LIB -- COMMAND`. A program can also
//! [`register`] a tool that is linked into it. Either way there is one engine in the process, which
//! all tools share with wavetap's recorder. Events of CUDA, AMD's runtimes, OpenCL, NVTX and ROCTx
//! arrive only under `wavetap record`, which brings their back ends.
//!
//! | To | See |
//! |---|---|
//! | get each event as it happens | [`Setup::callback`] |
//! | get events in batches, off the program's threads | [`Setup::buffer`] |
//! | switch a set of subscriptions on and off | [`Context`] |
//! | tag GPU work with ids of your own | [`ExternalIds`], [`Setup::request_external_ids`] |
//! | read hardware counters, for each kernel or over time | [`counters`] |
//! | learn which runtimes and devices are there | [`Runtime`], [`Device`] |
//! | report your own library's calls and work | [`provider`] |
//!
//! # What the engine promises
//! - A call or range that delivered its enter delivers its exit, and work that was launched while
//!   a context ran is delivered, even if the context stops first. Only shut-down ends that.
//! - The calls, markers and launches that a tool makes in a callback are not reported, to any tool.
//! - A tool that panics is switched off, with a message on stderr. The program and the other tools
//!   go on. Build tools with `panic = "unwind"`, the default.
//! - A tool belongs to the process that started it. In a forked child it is off and its handles
//!   are [stale](Error::Stale); after an exec it starts afresh.

mod buffer;
mod context;
pub mod counters;
mod detail;
mod device;
mod engine;
mod event;
mod external;
mod filter;
pub mod provider;
mod runtime;
mod time;
mod tool;

pub use wavetap_engine::{Error, Stage};
pub use wavetap_model::{
    AllocationOperation, CollectiveOperation, Direction, Kind, MarkerOperation, Memory, Phase,
    ThreadId, Value,
};

pub use crate::buffer::{Batch, Buffer, BufferOptions, CallbackThread};
pub use crate::context::Context;
pub use crate::detail::{Allocation, Collective, GraphNode, Kernel, Loss, Marker, Transfer};
pub use crate::device::{Device, DeviceProperties};
pub use crate::event::Event;
pub use crate::external::{ExternalIds, Request, current_thread};
pub use crate::filter::Filter;
pub use crate::runtime::{Runtime, RuntimeInit};
pub use crate::time::Timestamp;
pub use crate::tool::{Setup, Tool, register, stage};
