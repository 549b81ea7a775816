//! What can go wrong with a trace.

use std::io;
use std::path::{Path, PathBuf};

use crate::layout::FORMAT_VERSION;

/// A failure to create, write or read a trace.
///
/// The first line of each message is the cause and the second the next step, so the step survives
/// however the error is wrapped on its way to the user.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("{path} already exists\nChoose another name with -o, or remove it first.")]
    Exists { path: PathBuf },

    #[error(
        "cannot create {path}: the folder that should hold it does not exist\n\
         Create that folder, or choose another place with -o."
    )]
    MissingParent { path: PathBuf },

    #[error(
        "cannot write {path}: {cause}\n\
         Check the permissions and the free space there, or choose another place with -o."
    )]
    Unwritable { path: PathBuf, cause: io::Error },

    #[error(
        "{path} does not exist\n\
         Check the path, or make a trace with `wavetap record -- COMMAND` or `wavetap demo`."
    )]
    NotFound { path: PathBuf },

    #[error(
        "{path} is not a trace: it holds no wavetap.json\n\
         Name the folder that `wavetap record` wrote, such as NAME.wavetap."
    )]
    NotATrace { path: PathBuf },

    #[error(
        "{path} has trace format version {version}, and this wavetap reads up to version \
         {FORMAT_VERSION}\nUpgrade wavetap to open it."
    )]
    NewerFormat { path: PathBuf, version: u64 },

    #[error(
        "cannot read {path}: {cause}\n\
         Check its permissions: a trace is private to the user who recorded it."
    )]
    Unreadable { path: PathBuf, cause: io::Error },

    #[error(
        "{path} is corrupt: {cause}\nRun `wavetap check`, or copy the trace again from its source."
    )]
    CorruptPart { path: PathBuf, cause: String },

    #[error(
        "{path} is corrupt: {cause}\n\
         Copy the trace again from its source, or put {{\"format_version\": 1}} in that file."
    )]
    CorruptManifest { path: PathBuf, cause: String },

    #[error(
        "the journal in {path} cannot be read: {cause}\n\
         Copy the trace again from its source, or run `wavetap finish` to keep the rest."
    )]
    CorruptJournal { path: PathBuf, cause: String },

    #[error(
        "cannot finish {path}: it is read-only ({cause})\n\
         wavetap's own commands read it as it is. For other readers, finish a writable copy."
    )]
    ReadOnly { path: PathBuf, cause: io::Error },

    #[error(
        "cannot read the journal of {path}: no room for its rows in {folder} ({cause})\n\
         Set TMPDIR to a folder with room, or run `wavetap finish`."
    )]
    NoScratch { path: PathBuf, folder: PathBuf, cause: io::Error },

    #[error(
        "{path} is still being recorded\n\
         It will be finished when its processes end. `report` and `query` work meanwhile."
    )]
    StillRecording { path: PathBuf },
}

impl Error {
    /// For `map_err` on a write to `path`.
    pub(crate) fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Unwritable { path: path.into(), cause }
    }

    /// For `map_err` on a read of `path`.
    pub(crate) fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Unreadable { path: path.into(), cause }
    }
}
