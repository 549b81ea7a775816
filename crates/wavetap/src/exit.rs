//! Exit statuses, and the one place where errors are printed.
//!
//! An error's first line is its cause, and the lines after it are the next step.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use wavetap_trace::collect::Outcome;

use crate::output::escape;

/// How a command ended. `record` puts the program's own status here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Status(pub(crate) u8);

impl Status {
    pub(crate) const FINE: Self = Self(0);
    pub(crate) const FAILURE: Self = Self(1);
    const USAGE: Self = Self(2);
    pub(crate) const INCOMPLETE: Self = Self(3);
    pub(crate) const REGRESSION: Self = Self(4);
}

impl From<Outcome> for Status {
    /// As a shell gives it.
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Exited(code) => Self(code as u8),
            Outcome::Killed(signal) => Self(128 + signal as u8),
        }
    }
}

/// An error with its next step and its status. Any other error ends in [`Status::FAILURE`].
#[derive(Debug, thiserror::Error)]
#[error("{cause}\n{next_step}")]
pub(crate) struct Failure {
    status: Status,
    cause: String,
    next_step: String,
}

impl Failure {
    /// The command line is right, and something else is not.
    pub(crate) fn new(cause: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { status: Status::FAILURE, cause: cause.into(), next_step: next_step.into() }
    }

    /// The command line asks for something that cannot work.
    pub(crate) fn usage(cause: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { status: Status::USAGE, cause: cause.into(), next_step: next_step.into() }
    }
}

/// Tells the user something, on stderr.
pub(crate) fn note(message: impl std::fmt::Display) {
    crate::output::clear_progress();
    let message = message.to_string();
    let lines: Vec<_> = message.lines().map(escape).collect();
    // One write, or the program's own lines could land inside it. With stderr closed, the status
    // is all that can be said.
    let _ = io::stderr().write_all(format!("wavetap: {}\n", lines.join("\n  ")).as_bytes());
}

/// Prints the error, if there is one, and gives the process's exit code.
pub(crate) fn conclude(outcome: anyhow::Result<Status>) -> ExitCode {
    let status = match outcome {
        Ok(status) => status,
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.chain().any(is_closed_pipe) => Status::FINE,
        Err(error) => {
            note(format_args!("{error:#}"));
            error.downcast_ref::<Failure>().map_or(Status::FAILURE, |failure| failure.status)
        }
    };
    ExitCode::from(status.0)
}

/// The CSV and JSON writers wrap an I/O error without listing it as their source.
fn is_closed_pipe(error: &(dyn std::error::Error + 'static)) -> bool {
    let kind = if let Some(error) = error.downcast_ref::<serde_json::Error>() {
        error.io_error_kind()
    } else if let Some(csv::ErrorKind::Io(error)) = error.downcast_ref().map(csv::Error::kind) {
        Some(error.kind())
    } else {
        error.downcast_ref().map(io::Error::kind)
    };
    kind == Some(ErrorKind::BrokenPipe)
}
