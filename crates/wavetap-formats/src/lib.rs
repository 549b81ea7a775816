//! Other tools' formats, one module each.
//!
//! Internal to wavetap: nothing here is a stable interface.

#![forbid(unsafe_code)]

pub mod chrome;
mod extent;
mod flows;
pub mod import;
pub mod otf2;
pub mod perfetto;
pub mod rocpd;
pub mod rocprof;
mod roster;
mod timeline;

pub use extent::extent_ns;

/// The key of a JSON file, or the tag in `rocpd_metadata`, that is there if the exported trace was
/// incomplete. An import makes a loss of it.
const INCOMPLETE: &str = "wavetap_incomplete";

/// A failure to export a trace. As with [`wavetap_trace::Error`], a second line is the next step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The trace cannot be read.
    #[error(transparent)]
    Trace(#[from] wavetap_trace::Error),
    /// The output or a temporary file cannot be written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The database cannot be written.
    #[error("cannot write the database: {0}\nGive -o a file in a folder that has free space.")]
    Database(rusqlite::Error),
    /// Perfetto would drop the row without a word, and OTF2's times have no sign.
    #[error(
        "a row of {table} has the time {time_ns} ns, and this format takes no negative times\n\
         Check that row and the table `clocks` with `wavetap query`."
    )]
    NegativeTime {
        /// The table of the row.
        table: &'static str,
        /// With its host's offset added.
        time_ns: i64,
    },
}

// With `#[from]`, the cause would be printed a second time, after the next step.
impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Self::Database(cause)
    }
}
