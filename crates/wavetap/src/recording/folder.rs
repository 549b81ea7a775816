//! The user's own folder in a temporary one, for the probe and for node-local journals.
//!
//! Every recorded process runs what lies there. So nobody else may be able to put another folder in
//! its place, now or later.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use wavetap_trace::collect::is_on_network;

use crate::exit::note;

/// Chooses the folder.
pub(super) const VARIABLE: &str = "WAVETAP_TMPDIR";

/// Who seems to own the files of users that a user namespace does not map, root among them.
const UNMAPPED_USER: u32 = 65534;

/// A folder `wavetap-UID` that only the user can enter.
pub(super) struct Folder {
    pub(super) path: PathBuf,
    /// A lock on it tells systemd's cleaner of old temporary files to stay out.
    _in_use: File,
}

impl Folder {
    /// What `adopt` makes of the first folder that it accepts, or what was wrong with each.
    pub(super) fn first<T>(adopt: impl Fn(Self) -> io::Result<T>) -> Result<T, String> {
        let chosen = env::var_os(VARIABLE).filter(|chosen| !chosen.is_empty());
        let parents = match &chosen {
            Some(chosen) => vec![chosen.into()],
            None => {
                let cache = env::home_dir().map(|home| home.join(".cache"));
                let others = ["/var/tmp", "/dev/shm"].map(PathBuf::from);
                [env::temp_dir()].into_iter().chain(cache).chain(others).collect()
            }
        };
        let mut causes = Vec::new();
        for parent in parents {
            match Self::open(&parent, chosen.is_some()).and_then(&adopt) {
                Ok(adopted) => return Ok(adopted),
                Err(cause) => causes.push(format!("{}: {cause}", parent.display())),
            }
        }
        Err(causes.join("; "))
    }

    /// One on this machine's own storage, if there is any. It need not allow execution.
    pub(super) fn local() -> Option<Self> {
        Self::first(|folder| match is_on_network(&folder.path) {
            true => Err(io::ErrorKind::Unsupported.into()),
            false => Ok(folder),
        })
        .ok()
    }

    fn open(parent: &Path, is_chosen: bool) -> io::Result<Self> {
        // SAFETY: the call cannot fail.
        let user = unsafe { libc::geteuid() };
        let mut private = DirBuilder::new();
        private.recursive(true).mode(0o700).create(parent)?;
        // A link on the way could be pointed elsewhere later.
        let parent = parent.canonicalize()?;
        if let Some(open) = open_to_others(&parent, user)? {
            let danger = format!("another user could replace what is in {}", open.display());
            if !is_chosen {
                return Err(io::Error::other(danger));
            }
            static TOLD: std::sync::Once = std::sync::Once::new();
            TOLD.call_once(|| {
                note(format_args!("{danger}\nOn a shared machine, choose another {VARIABLE}."));
            });
        }
        let path = parent.join(format!("wavetap-{user}"));
        private.create(&path)?;
        let found = fs::symlink_metadata(&path)?;
        if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!("wavetap-{user} there is not private to you")));
        }
        let in_use = File::open(&path)?;
        // Some file systems have no locks.
        let _ = in_use.try_lock_shared();
        Ok(Self { path, _in_use: in_use })
    }
}

/// A folder on the way to `path` whose entries any user may rename, or that a stranger has made
/// where anyone can. A group that may write, and the owner of a project's folder, are trusted.
fn open_to_others(path: &Path, user: u32) -> io::Result<Option<&Path>> {
    let mut is_in_shared = false;
    for folder in Vec::from_iter(path.ancestors()).into_iter().rev() {
        let found = fs::metadata(folder)?;
        let (is_shared, is_sticky) = (found.mode() & 0o002 != 0, found.mode() & 0o1000 != 0);
        let is_a_strangers = ![0, user, UNMAPPED_USER].contains(&found.uid());
        if (is_shared && !is_sticky) || (is_in_shared && is_a_strangers) {
            return Ok(Some(folder));
        }
        is_in_shared = is_shared;
    }
    Ok(None)
}
