//! The folder of a trace: what its files are called, and how they come and go.
//!
//! A reader may look at any instant and a writer may die at any instant, so a part appears only by
//! rename and a table's folder never holds anything but whole Parquet files.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::encode::encode_part;
use crate::schema::{TABLES, Table};
use crate::{Batch, Error, Names};

/// The version of the format that this build writes, and the newest that it reads.
pub(crate) const FORMAT_VERSION: u64 = 1;

const MANIFEST: &str = "wavetap.json";
const MAX_MANIFEST_BYTES: u64 = 1 << 20;

/// A part with no rows, so that `TABLE/*.parquet` matches something and shows the columns.
const PLACEHOLDER: &str = "empty.parquet";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format_version: u64,
    /// For people. A later version may give it any shape.
    #[serde(skip_deserializing)]
    created_by: &'static str,
}

/// Which part of a table a file is. Parts of different tables that cover the same span of a
/// journal share one id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartId {
    /// Who wrote it, among the recorders that share the trace.
    pub recorder: u32,
    /// Its place in that recorder's sequence.
    pub epoch: u64,
}

impl PartId {
    /// The name of the part's file, such as `r0-000001.parquet`.
    pub fn file_name(self) -> String {
        format!("r{}-{:06}.parquet", self.recorder, self.epoch)
    }

    /// The reverse of [`file_name`](Self::file_name), for the file at `path`.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let (recorder, epoch) =
            name.strip_prefix('r')?.strip_suffix(".parquet")?.split_once('-')?;
        Some(Self { recorder: recorder.parse().ok()?, epoch: epoch.parse().ok()? })
    }
}

/// Makes an empty trace at `root`, which must not exist. Only its owner can enter it.
pub fn create(root: &Path) -> Result<(), Error> {
    create_with(root, || Ok(()))
}

/// Like [`create`], and runs `first` in the new folder before it counts as a trace.
pub(crate) fn create_with(
    root: &Path,
    first: impl FnOnce() -> io::Result<()>,
) -> Result<(), Error> {
    DirBuilder::new().mode(0o700).create(root).map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => Error::Exists { path: root.into() },
        ErrorKind::NotFound => Error::MissingParent { path: root.into() },
        _ => Error::Unwritable { path: root.into(), cause },
    })?;
    first().map_err(Error::unwritable(root)).and_then(|()| fill(root)).inspect_err(|_| {
        // Half a trace would make the next attempt fail as "already exists".
        let _ = fs::remove_dir_all(root);
    })
}

/// A temporary folder in `parent` for what belongs to a trace. Only its owner can enter it.
pub(crate) fn private_folder_in(parent: &Path) -> io::Result<tempfile::TempDir> {
    let private = fs::Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix("wavetap-").permissions(private).tempdir_in(parent)
}

fn fill(root: &Path) -> Result<(), Error> {
    for table in TABLES {
        let folder = root.join(table.name);
        fs::create_dir(&folder).map_err(Error::unwritable(&folder))?;
        write_parquet(&folder.join(PLACEHOLDER), &Batch::new(table), &Names::default())?;
    }
    // Last, so that whatever has a manifest has every table.
    let created_by = concat!("wavetap ", env!("CARGO_PKG_VERSION"));
    let manifest = Manifest { format_version: FORMAT_VERSION, created_by };
    let (path, staged) = (root.join(MANIFEST), root.join("wavetap.tmp"));
    serde_json::to_string_pretty(&manifest)
        .map_err(io::Error::from)
        .and_then(|text| fs::write(&staged, text + "\n"))
        .and_then(|()| fs::rename(&staged, &path))
        .map_err(Error::unwritable(&path))
}

fn write_parquet(path: &Path, batch: &Batch, names: &Names) -> Result<(), Error> {
    encode_part(batch, batch.len(), names)
        .map_err(io::Error::other)
        .and_then(|bytes| fs::write(path, bytes))
        .map_err(Error::unwritable(path))
}

/// Whether `root` is the folder of a trace, of any version.
pub fn is_trace(root: &Path) -> bool {
    root.join(MANIFEST).is_file()
}

/// Succeeds if `root` is a trace that this build can read.
pub(crate) fn check_manifest(root: &Path) -> Result<(), Error> {
    let path = root.join(MANIFEST);
    let mut json = Vec::new();
    let read = match fs::metadata(&path) {
        // Opening a pipe would wait for ever.
        Ok(metadata) if !metadata.is_file() => Err(ErrorKind::NotFound.into()),
        _ => {
            File::open(&path).and_then(|file| file.take(MAX_MANIFEST_BYTES).read_to_end(&mut json))
        }
    };
    read.map_err(|cause| match cause.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory if root.exists() => {
            Error::NotATrace { path: root.into() }
        }
        ErrorKind::NotFound | ErrorKind::NotADirectory => Error::NotFound { path: root.into() },
        _ => Error::Unreadable { path: path.clone(), cause },
    })?;
    match serde_json::from_slice(&json) {
        Ok(Manifest { format_version: version, .. }) if version > FORMAT_VERSION => {
            Err(Error::NewerFormat { path: root.into(), version })
        }
        Ok(_) => Ok(()),
        Err(cause) => Err(Error::CorruptManifest { path, cause: cause.to_string() }),
    }
}

/// Adds `batch` to its table in one step, replacing any part with this id. An empty batch adds
/// nothing.
///
/// `staging_dir` must exist, on the file system of `root`. `names` gave out the batch's texts.
pub fn write_part(
    root: &Path,
    staging_dir: &Path,
    id: PartId,
    batch: &Batch,
    names: &Names,
) -> Result<(), Error> {
    if batch.is_empty() {
        return Ok(());
    }
    let bytes = encode_part(batch, batch.len(), names).map_err(io::Error::other);
    publish_part(root, staging_dir, id, batch.table(), &bytes.map_err(Error::unwritable(root))?)
}

/// Like [`write_part`], for rows that are encoded already.
pub(crate) fn publish_part(
    root: &Path,
    staging_dir: &Path,
    id: PartId,
    table: &Table,
    bytes: &[u8],
) -> Result<(), Error> {
    let folder = root.join(table.name);
    let staged = staging_dir.join(format!("{}-{}.tmp", table.name, id.file_name()));
    let path = folder.join(id.file_name());
    let publish = || match fs::create_dir(&folder) {
        Err(cause) if cause.kind() != ErrorKind::AlreadyExists => Err(cause),
        _ => fs::rename(&staged, &path),
    };
    fs::write(&staged, bytes).and_then(|()| publish()).map_err(|cause| {
        // On a full disk, the fragment holds space that a retry needs.
        let _ = fs::remove_file(&staged);
        Error::unwritable(&path)(cause)
    })
}

/// Removes from every table the parts of `recorder` whose epoch is greater than `epoch`.
pub fn remove_parts_after(root: &Path, recorder: u32, epoch: u64) -> Result<(), Error> {
    remove_parts(root, |_, id| id.recorder == recorder && id.epoch > epoch)
}

pub(crate) fn remove_parts(
    root: &Path,
    is_unwanted: impl Fn(&Table, PartId) -> bool,
) -> Result<(), Error> {
    for table in TABLES {
        for path in list_parts(root, table)? {
            if PartId::of(&path).is_some_and(|id| is_unwanted(table, id)) {
                remove(&path)?;
            }
        }
    }
    Ok(())
}

/// The size of the files of a trace, without its journals.
pub(crate) fn bytes(root: &Path) -> Result<u64, Error> {
    let parts = TABLES.iter().map(|table| list_parts(root, table));
    let files = parts.collect::<Result<Vec<_>, _>>()?.concat().into_iter();
    Ok(files.chain([root.join(MANIFEST)]).flat_map(fs::metadata).map(|file| file.len()).sum())
}

/// Removes `empty.parquet` from each table that has other parts.
pub fn remove_placeholders(root: &Path) -> Result<(), Error> {
    for table in TABLES {
        if list_parts(root, table)?.iter().any(|path| !path.ends_with(PLACEHOLDER)) {
            remove(&root.join(table.name).join(PLACEHOLDER))?;
        }
    }
    Ok(())
}

/// Another recorder may have removed the file first.
fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::unwritable(path)(cause)),
        _ => Ok(()),
    }
}

/// The Parquet files of a table, in order of recorder and epoch. A trace from before the table
/// was added to the format has none.
pub(crate) fn list_parts(root: &Path, table: &Table) -> Result<Vec<PathBuf>, Error> {
    let folder = root.join(table.name);
    let entries = match fs::read_dir(&folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(Error::unreadable(&folder))?,
    };
    let mut paths = Vec::new();
    for entry in entries {
        let path = entry.map_err(Error::unreadable(&folder))?.path();
        if path.extension().is_some_and(|extension| extension == "parquet") {
            paths.push(path);
        }
    }
    paths.sort_by_cached_key(|path| (PartId::of(path), path.clone()));
    Ok(paths)
}
