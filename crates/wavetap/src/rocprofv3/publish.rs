//! Gives a process's files their names, all at once, and never those of another process.
//!
//! Scripts expect a second run to replace the files of the first. So a file is another process's
//! if it appeared after this command began, which also covers ranks that each run their own.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

/// What staged files have for a prefix.
const STAGED: &str = "staged";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Publisher {
    /// On the clock of the file system, which may be a server's.
    began: (i64, i64),
    taken: BTreeSet<PathBuf>,
}

/// A hidden folder beside the files' place.
pub(super) struct Stage {
    folder: TempDir,
    wanted: PathBuf,
}

impl Stage {
    /// For files whose names should begin with `prefix`.
    pub(super) fn new(prefix: PathBuf) -> io::Result<Self> {
        let parent = folder_of(&prefix);
        fs::create_dir_all(&parent)?;
        let folder = tempfile::Builder::new().prefix(".wavetap-").tempdir_in(parent)?;
        Ok(Self { folder, wanted: prefix })
    }

    pub(super) fn prefix(&self) -> PathBuf {
        self.folder.path().join(STAGED)
    }

    /// Where to write what becomes `PREFIX_name`.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder().join(Self::name(name))
    }

    /// The first part of a [`path`](Self::path).
    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The last part of a [`path`](Self::path).
    pub(super) fn name(name: &str) -> String {
        format!("{STAGED}_{name}")
    }
}

impl Publisher {
    /// Makes `folder`, and fails if nothing can be written there.
    pub(super) fn new(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let began = changed(&tempfile::tempfile_in(folder)?.metadata()?);
        Ok(Self { began, taken: BTreeSet::new() })
    }

    /// Moves the files into place, and gives their paths. If their prefix is taken, `_PID` is
    /// added to it, and after that a number.
    pub(super) fn publish(&mut self, stage: &Stage, pid: i64) -> io::Result<Vec<PathBuf>> {
        let mut endings = Vec::new();
        for entry in fs::read_dir(&stage.folder)? {
            endings.extend(
                entry?.file_name().to_string_lossy().strip_prefix(STAGED).map(String::from),
            );
        }
        endings.sort();
        // Some cluster file systems have no locks. The test below then has a short race.
        let folder = File::open(folder_of(&stage.wanted))?;
        let _ = folder.lock();
        let is_new =
            |path: PathBuf| path.symlink_metadata().is_ok_and(|it| changed(&it) > self.began);
        let mut prefix = stage.wanted.clone();
        for attempt in 1.. {
            if !self.taken.contains(&prefix)
                && !endings.iter().any(|it| is_new(suffixed(&prefix, it)))
            {
                break;
            }
            let number = if attempt > 1 { format!("-{attempt}") } else { String::new() };
            prefix = suffixed(&stage.wanted, &format!("_{pid}{number}"));
        }
        self.taken.insert(prefix.clone());
        let place = |ending: &String| {
            let (from, to) = (suffixed(&stage.prefix(), ending), suffixed(&prefix, ending));
            // OTF2's events are a folder beside its anchor, and only that says whose folder it is.
            if from.is_dir() && to.is_dir() && suffixed(&to, ".otf2").is_file() {
                fs::remove_dir_all(&to)?;
            }
            fs::rename(from, &to).map(|()| to)
        };
        endings.iter().map(place).collect()
    }
}

/// A rename counts as a change.
fn changed(file: &Metadata) -> (i64, i64) {
    (file.ctime(), file.ctime_nsec())
}

fn suffixed(path: &Path, ending: &str) -> PathBuf {
    let mut path = OsString::from(path);
    path.push(ending);
    path.into()
}

/// A prefix may end in a slash.
fn folder_of(prefix: &Path) -> PathBuf {
    suffixed(prefix, "_").with_file_name("")
}
