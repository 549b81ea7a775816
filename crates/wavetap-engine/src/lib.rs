//! Contexts, correlation and services: the one engine of a process.
//!
//! Back ends declare a [`Runtime`] and report calls, markers and launched work through it. Tools
//! configure [`Context`]s. Between the two stand [`Site`]s: each place that an event can come from
//! holds a ready list of the services that want it, so an event costs no look-up and no lock, and
//! one that nobody wants costs a single load.
//!
//! Tools, contexts, services and lists are never freed. There are few of them, and so no event
//! can outlive what it is delivered to.
//!
//! Internal to wavetap: tools use `wavetap-sdk`, which reaches the engine through [`table`].

mod backend;
mod buffer;
mod call;
mod context;
mod correlation;
pub mod counting;
pub mod direct;
mod error;
mod external;
mod filter;
mod fork;
mod fork_lock;
mod fork_once;
mod hook;
mod launch;
mod ledger;
pub mod loaded;
mod marker;
mod origin;
mod patience;
mod registry;
mod runtime;
mod site;
mod span;
mod spawn;
pub mod table;
mod thread;
pub mod time;
mod tool;

pub use backend::{Backend, finish_backends, finish_backends_for_now, settle_backends};
pub use buffer::{Batch, Buffer, BufferOptions, Courier};
pub use call::{Call, Operation};
pub use context::{Context, Request, Sink};
pub use counting::{CounterSet, CounterSource, Counting, Fit, Sampler, Use};
pub use error::Error;
pub use filter::Filter;
pub use fork_lock::ForkLock;
pub use fork_once::ForkOnce;
pub use hook::{Hook, contain};
pub use launch::Launch;
pub use ledger::Ledger;
pub use marker::{Aside, MAX_NAME_BYTES, Opened, RangeId};
pub use origin::{Attribution, Origin, Parts, record_stacks};
pub use patience::{ExitPatience, lock_within};
pub use runtime::{Runtime, Started, devices, find_devices, on_first_runtime, runtimes, started};
pub use site::Site;
pub use spawn::spawn;
pub use thread::{as_tool, current_thread, in_tool, on_thread_exit};
pub use tool::{Stage, Tool, stage};

use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex` even if a thread panicked under it: giving up would take the host down with us.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tells the user something, on stderr. Unlike `eprintln!`, it cannot panic.
pub fn warn(message: std::fmt::Arguments<'_>) {
    let _ = std::io::stderr().write_all(format!("wavetap: {message}\n").as_bytes());
}
