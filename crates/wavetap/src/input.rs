//! Opens what a command is given to read: a trace, or another tool's file or folder.

use std::path::Path;

use wavetap_formats::import::import;
use wavetap_trace::{Trace, layout};

use crate::exit::{Failure, note};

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
