//! What can go wrong with an import.

use std::io;
use std::path::Path;

pub(super) const COPY_AGAIN: &str = "Copy the file again from its source, or profile again.";
pub(super) const MEND: &str = "Correct that, or import the file as the profiler wrote it.";
pub(super) const SPLIT: &str = "Import fewer files, or profile a shorter stretch.";
pub(super) const FORMATS: &str = "wavetap imports PyTorch traces, rocprofv3's CSV and JSON, rocpd \
                                  databases and rocprof-compute's counter CSVs, gzipped or not.";

/// A failure to import. As with [`wavetap_trace::Error`], a second line is the next step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The trace cannot be written.
    #[error(transparent)]
    Trace(#[from] wavetap_trace::Error),
    /// A temporary file cannot be written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A file cannot be read, or says something impossible.
    #[error("{place}{cause}\n{next_step}")]
    Input {
        /// The file and the line, with a colon. Empty until [`Error::at`] fills it.
        place: String,
        /// What is wrong there.
        cause: String,
        /// What the user can do.
        next_step: &'static str,
    },
    /// Nothing that was named is in a known format.
    #[error("{0}\n{FORMATS}")]
    Unknown(String),
}

impl Error {
    pub(super) fn new(cause: impl Into<String>, next_step: &'static str) -> Self {
        Self::Input { place: String::new(), cause: cause.into(), next_step }
    }

    /// A failure to read an input, which includes damaged gzip data.
    pub(super) fn unreadable(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::UnexpectedEof => Self::new("the gzip data is cut short", COPY_AGAIN),
            io::ErrorKind::InvalidInput => Self::new(cause.to_string(), COPY_AGAIN),
            _ => Self::new(cause.to_string(), "Check the path and its permissions."),
        }
    }

    /// Says where the error is, unless a reader closer to it has done so.
    pub(super) fn at(mut self, path: &Path, line: Option<u64>) -> Self {
        if let Self::Input { place, .. } = &mut self
            && place.is_empty()
        {
            let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
            *place = format!("{}{line}: ", path.display());
        }
        self
    }
}

/// The start of a value, for a message.
pub(super) fn excerpt(text: &str) -> String {
    let start: String = text.chars().take(40).collect();
    let rest = if start.len() < text.len() { "…" } else { "" };
    format!("`{}{rest}`", start.replace('\n', " "))
}
