//! Output traces that are whole or untouched, and when an earlier one may be replaced.

use std::fs;
use std::path::Path;

use wavetap_trace::collect::Place;
use wavetap_trace::{Error, layout};

use crate::exit::Failure;

/// Has `write` make a trace beside `path`. It then appears by rename, so that neither a bad file
/// nor a kill leaves half of one.
pub(crate) fn build_trace<T>(
    path: &Path,
    force: bool,
    write: impl FnOnce(&Path) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let replaces = check_destination(path, force)?;
    let unwritable = |cause| Error::Unwritable { path: path.into(), cause };
    let beside = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !beside.is_dir() {
        return Err(Error::MissingParent { path: path.into() }.into());
    }
    let staging = tempfile::Builder::new().prefix(".wavetap-").tempdir_in(beside);
    let staging = staging.map_err(unwritable)?;
    let staged = staging.path().join("new");
    let result = write(&staged)?;
    if replaces {
        fs::rename(path, staging.path().join("old")).map_err(unwritable)?;
    }
    fs::rename(staged, path).map_err(unwritable)?;
    Ok(result)
}

/// Whether an earlier trace has to make way. An empty folder does so by itself.
fn check_destination(path: &Path, force: bool) -> anyhow::Result<bool> {
    if !layout::is_trace(path) {
        let is_empty = fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        let is_free = is_empty || path.symlink_metadata().is_err();
        return if is_free { Ok(false) } else { Err(Error::Exists { path: path.into() }.into()) };
    }
    check_replaceable(path, force)?;
    Ok(true)
}

/// Fails unless the earlier trace at `path` may be removed.
pub(crate) fn check_replaceable(path: &Path, force: bool) -> anyhow::Result<()> {
    if !force {
        Err(earlier_trace(path))?;
    }
    if Place::all(path).iter().flatten().any(Place::has_collector) {
        Err(Error::StillRecording { path: path.into() })?;
    }
    Ok(())
}

/// The refusal to replace a trace without `--force`.
pub(crate) fn earlier_trace(path: &Path) -> Failure {
    let cause = format!("{} is an earlier trace", path.display());
    Failure::new(cause, "Choose another name with -o, or replace it with --force.")
}
