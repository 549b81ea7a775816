//! Output files that are whole or untouched.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// Writes `path` through a temporary file beside it, which replaces it only if `fill` succeeds.
/// A pipe or a device, such as `/dev/stdout`, is written directly.
pub(crate) fn write_file(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let write = |file| {
        let mut out = BufWriter::with_capacity(1 << 16, Explained { file, path });
        fill(&mut out).and_then(|()| Ok(out.flush()?))
    };
    if is_special(path) {
        return write(File::create(path).map_err(|cause| explain(path, cause))?);
    }
    replace(path, |file, _| write(file))
}

/// As [`write_file`], for a writer that opens the file itself. It is given an empty one.
pub(crate) fn build_file(
    path: &Path,
    fill: impl FnOnce(&Path) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    if is_special(path) {
        Err(explain(path, io::Error::other("this format needs a regular file")))?;
    }
    replace(path, |_, staged| fill(staged))
}

fn is_special(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|existing| !existing.is_file())
}

fn replace(
    path: &Path,
    fill: impl FnOnce(File, &Path) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let explained = |cause| explain(path, cause);
    let existing = match fs::metadata(path) {
        // Such as a stranger's link in /tmp, which the kernel will not follow and `canonicalize` would.
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Err(explained(cause))?,
        existing => existing.ok(),
    };
    // A link stays a link, and a private file private.
    let target =
        fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(explained)?;
    let permissions = existing.map_or(Permissions::from_mode(0o666), |file| file.permissions());
    let (file, staged) = tempfile::Builder::new()
        .prefix(".wavetap-")
        .make_in(target.parent().unwrap_or(&target), |staged| {
            File::options().write(true).create_new(true).mode(permissions.mode()).open(staged)
        })
        .map_err(explained)?
        .into_parts();
    fill(file, &staged)?;
    Ok(staged.persist(target).map_err(|failure| explained(failure.error))?)
}

/// Names the file in its own errors, which `fill` cannot tell from those of its inputs.
struct Explained<'a> {
    file: File,
    path: &'a Path,
}

impl Write for Explained<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|cause| explain(self.path, cause))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn explain(path: &Path, cause: io::Error) -> io::Error {
    let message = format!(
        "cannot write {}: {cause}\nGive -o a file in a folder that is writable and has free space.",
        path.display()
    );
    io::Error::new(cause.kind(), message)
}
