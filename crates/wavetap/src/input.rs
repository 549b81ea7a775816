//! Opens what a command is given to read: a trace, or another tool's file or folder.

use std::path::Path;

use wavetap_analysis::Verdict;
use wavetap_formats::import::import;
use wavetap_trace::{Trace, layout};

use crate::exit::{Failure, Status, note};

/// Anything but a trace is imported into a temporary one, which lasts as long as the result.
pub(crate) fn open(path: &Path) -> anyhow::Result<Trace> {
    if layout::is_trace(path) || !path.exists() {
        return Ok(Trace::open(path)?);
    }
    let folder = tempfile::Builder::new().prefix("wavetap-").tempdir().map_err(|cause| {
        let cause = format!("cannot import {} into a temporary folder: {cause}", path.display());
        Failure::new(cause, "Set TMPDIR to a writable folder with free space.")
    })?;
    let trace = folder.path().join("imported.wavetap");
    import(&[path.into()], &trace)?.notes.iter().for_each(note);
    Ok(Trace::open(trace)?.owning(folder))
}

/// The verdict, for a command whose output has no place for one.
pub(crate) struct Caveat {
    is_complete: bool,
    /// The first file that is corrupt or missing.
    damage: Option<String>,
}

impl Caveat {
    pub(crate) fn of(trace: &Trace) -> anyhow::Result<Self> {
        let damage = trace.damage().first().map(ToString::to_string);
        Ok(Self { is_complete: Verdict::of(trace)?.is_complete(), damage })
    }

    /// Follows the output. A script must not take totals that lack whole files for the trace's.
    pub(crate) fn tell(self) -> Status {
        if let Some(damage) = self.damage {
            note(format_args!("this trace is incomplete: {damage}; `wavetap check` says more"));
            return Status::INCOMPLETE;
        }
        if !self.is_complete {
            note("this trace is incomplete; `wavetap check` says why");
        }
        Status::FINE
    }
}
