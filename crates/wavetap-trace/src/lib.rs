//! The trace: its schema, its writer and its streaming reader.
//!
//! Internal to wavetap: nothing here is a stable interface. The files are; see
//! `docs/trace-format.md`.

mod batch;
pub mod collect;
mod damage;
mod encode;
mod error;
mod inventory;
pub mod job;
pub mod layout;
pub mod merge;
mod names;
mod open;
mod progress;
mod read;
pub mod schema;
mod seal;
mod share;
mod writer;

pub use batch::{Batch, Row};
pub use damage::Damage;
pub use error::Error;
pub use layout::PartId;
pub use names::{Name, Names};
pub use open::{JournalState, Trace};
pub use progress::{Progress, Step};
pub use read::{Ids, Rows, Scan, Selection, Texts, Wanted, Window};
pub use share::Share;
pub use writer::TraceWriter;
