//! Other tools' files, made into a trace. `docs/import.md` says what becomes of what.
//!
//! Files are recognised and sorted into runs. A reader for each format hands its rows to a
//! `Run` in any order, which finds out where each piece of work was launched from, and writes it.

mod error;
mod files;
mod json;
mod number;
mod output;
mod pytorch;
mod rocm;
mod run;
mod source;

use std::path::{Path, PathBuf};

pub use self::error::Error;
use self::files::Input;
use self::output::Output;

type Result<T, E = Error> = std::result::Result<T, E>;
type Text = Option<wavetap_trace::Name>;

/// The most that one CSV row, JSON event or database cell may take.
const MAX_RECORD_BYTES: usize = 8 << 20;

/// What an import did.
#[derive(Debug)]
pub struct Summary {
    /// How many files went into the trace.
    pub files: usize,
    /// What was left out or looks wrong, for the user.
    pub notes: Vec<String>,
}

/// Makes a trace at `trace` from files and folders. `trace` must not exist, and after a failure
/// the caller removes it.
pub fn import(paths: &[PathBuf], trace: &Path) -> Result<Summary> {
    let mut notes = Vec::new();
    let inputs = files::find(paths, &mut notes)?;
    let mut output = Output::create(trace, notes)?;
    let mut files = 0;
    for input in &inputs {
        let read = match input {
            Input::PyTorch(path) => pytorch::read(path, inputs.len() > 1, &mut output),
            Input::Json(path) => rocm::json::read(path, &mut output),
            Input::Rocpd(path) => rocm::rocpd::read(path, &mut output),
            Input::Csv(group) => rocm::csv::read(group, &mut output),
        };
        let paths = input.paths();
        read.map_err(|error| error.at(paths[0], None))?;
        files += paths.len();
    }
    Ok(Summary { files, notes: output.finish()? })
}
