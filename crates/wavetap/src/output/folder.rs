//! Output folders that are whole or untouched.

use std::path::Path;
use std::{fs, io};

use crate::exit::Failure;

/// Has `fill` write into an empty folder, which becomes `path` only if it succeeds. A folder that
/// is there already is replaced if `is_export` holds for the path of each file in it, from its top.
pub(crate) fn build_folder(
    path: &Path,
    is_export: impl Fn(&Path) -> bool,
    fill: impl FnOnce(&Path) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let unwritable = |cause: &dyn std::fmt::Display| {
        let cause = format!("cannot write {}: {cause}", path.display());
        Failure::new(cause, "Give -o a new folder, in one that is writable and has free space.")
    };
    let failed = |cause: io::Error| unwritable(&cause);
    let exists = path.exists();
    // A link stays a link.
    let target = if exists { fs::canonicalize(path) } else { std::path::absolute(path) };
    let target = target.map_err(failed)?;
    if exists && !holds_only(&target, Path::new(""), &is_export).map_err(failed)? {
        Err(unwritable(&"it holds other files than an earlier export's"))?;
    }
    let beside = if exists { &target } else { target.parent().unwrap_or(&target) };
    let staging =
        tempfile::Builder::new().prefix(".wavetap-").tempdir_in(beside).map_err(failed)?;
    let (new, old) = (staging.path().join("new"), staging.path().join("old"));
    fs::create_dir(&new).and_then(|()| fs::create_dir(&old)).map_err(failed)?;
    fill(&new).map_err(|error| match error.downcast_ref::<io::Error>() {
        // Other errors say their next step themselves.
        Some(cause) if cause.raw_os_error().is_some() => unwritable(cause).into(),
        _ => error,
    })?;
    if !exists {
        return Ok(fs::rename(new, target).map_err(failed)?);
    }
    // The folder itself stays, since it may be a mount point or a shell's current one.
    let move_entries = |from: &Path, to: &Path| {
        let entries = fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()?;
        let mut entries = entries.iter().filter(|entry| entry.path() != staging.path());
        entries.try_for_each(|entry| fs::rename(entry.path(), to.join(entry.file_name())))
    };
    Ok(move_entries(&target, &old).and_then(|()| move_entries(&new, &target)).map_err(failed)?)
}

fn holds_only(top: &Path, below: &Path, is_export: &dyn Fn(&Path) -> bool) -> io::Result<bool> {
    for entry in fs::read_dir(top.join(below))? {
        let entry = entry?;
        let path = below.join(entry.file_name());
        if !is_export(&path) || entry.file_type()?.is_dir() && !holds_only(top, &path, is_export)? {
            return Ok(false);
        }
    }
    Ok(true)
}
