//! Both ends of the journal: the file through which records leave the profiled processes.
//!
//! The file is shared memory, so a record is safe from the death of any process the moment it is
//! published. It holds a [header](layout) and a pool of chunks. Each recording thread owns one
//! chunk at a time and appends [records](record) to it without a lock, a system call or an
//! allocation. The collector reads them, and frees a chunk once its rows are in the trace.
//!
//! Internal to wavetap: nothing here is a stable Rust interface. The file is part of the trace
//! format, because a killed collector leaves it behind; see `docs/journal.md`.

mod demangle;
mod layout;
pub mod message;
mod mirror;
mod naming;
mod only;
mod presence;
mod reader;
pub mod record;
mod room;
mod settings;
mod slot;
mod switch;
mod writer;

pub use demangle::demangle;
pub use layout::{CHUNK_BYTES, Dropped, MAX_BYTES};
pub use mirror::Mirror;
pub use naming::{Naming, bare_name};
pub use only::{Api, Only};
pub use reader::Reader;
pub use settings::{
    CaptureRange, Counting, Groups, JOURNAL_VARIABLE, Origins, PASS_VARIABLE, Settings,
};
pub use slot::{ChunkView, ProcessId};
pub use switch::{Listener, Position, Switch};
pub use writer::{Chunk, Journal, Process, Writer};
