//! Where a recorder keeps its journal and its checkpoint: `TRACE/_journal/RECORDER/`.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wavetap_journal::Reader;

use super::state::State;
use crate::{Error, layout};

/// The underscore keeps readers of Parquet datasets out.
const JOURNALS: &str = "_journal";

/// A journal that lies outside its trace. A `PathBuf` that is not UTF-8 could not be saved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Local {
    journal: OsString,
    /// The trace that it belongs to. A copy of that trace must leave the journal alone.
    trace: OsString,
}

/// One recorder's folder in a trace.
#[derive(Clone, Debug)]
pub struct Place {
    root: PathBuf,
    recorder: u32,
    folder: PathBuf,
    local: Option<Local>,
}

impl Place {
    fn new(root: &Path, recorder: u32) -> Self {
        let folder = root.join(Self::folder_in_trace(recorder));
        Self { root: root.into(), recorder, folder, local: None }
    }

    pub(crate) fn folder_in_trace(recorder: u32) -> PathBuf {
        Path::new(JOURNALS).join(recorder.to_string())
    }

    pub(super) fn create(root: &Path, recorder: u32, local: Option<&Path>) -> Result<Self, Error> {
        // The processes may change their directory.
        let mut place = Self::new(&root.canonicalize().map_err(Error::unreadable(root))?, recorder);
        // Another recorder removes the folder above if it finds that empty.
        let make = || fs::create_dir_all(&place.folder);
        let made = make().or_else(|_| make()).or_else(|_| make());
        made.map_err(Error::unwritable(&place.folder))?;
        if let Some(local) = local {
            let folder = (local.canonicalize())
                .and_then(|local| layout::private_folder_in(&local))
                .map_err(Error::unwritable(local))?;
            let journal = folder.keep().join("journal").into();
            place.local = Some(Local { journal, trace: place.root.clone().into() });
        }
        Ok(place)
    }

    /// The recorders of the trace at `root` that have a journal.
    pub fn all(root: &Path) -> Result<Vec<Self>, Error> {
        layout::check_manifest(root)?;
        let journals = root.join(JOURNALS);
        let entries = match fs::read_dir(&journals) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(Error::unreadable(&journals))?,
        };
        let recorders =
            entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        // Each once, however its number is spelled.
        let recorders = std::collections::BTreeSet::from_iter(recorders);
        Ok(recorders.into_iter().map(|recorder| Self::new(root, recorder)).collect())
    }

    /// Opens the journal to move its switch. `None` if its recorder has finished, or if only the
    /// copy of a node-local journal is in reach, whose switch no process follows.
    pub fn control(mut self) -> Result<Option<Reader>, Error> {
        let checkpoint = super::Checkpoint::load(&mut self)?;
        let in_reach = checkpoint.filter(|it| it.state.local.is_some() == self.local.is_some());
        in_reach.map(|checkpoint| self.open_journal(&checkpoint.state, Reader::open)).transpose()
    }

    /// Whether a collector is at work on it, on any machine that shares the file system's locks.
    pub fn has_collector(&self) -> bool {
        Reader::inspect(&self.journal_in_trace()).is_ok_and(|journal| journal.has_collector())
            || self.clone().control().ok().flatten().is_some_and(|local| local.has_collector())
    }

    /// Prefers the node-local journal that `state` names, if this is the node and it is still there.
    pub(super) fn follow(&mut self, state: &State) {
        self.local = state.local.clone().filter(|local| {
            self.root.canonicalize().is_ok_and(|root| root == local.trace)
                && Reader::inspect(local.journal.as_ref())
                    .is_ok_and(|it| it.id() == state.journal_id)
        });
    }

    pub(super) fn open_journal(
        &self,
        state: &State,
        open: impl FnOnce(&Path) -> io::Result<Reader>,
    ) -> Result<Reader, Error> {
        match open(&self.journal()) {
            Ok(journal) if journal.id() == state.journal_id => Ok(journal),
            Ok(_) => Err(self.corrupt("it belongs to another recording")),
            Err(cause) if matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::NotFound) => {
                Err(self.corrupt(cause))
            }
            Err(cause) if self.is_read_only(&cause) => {
                Err(Error::ReadOnly { path: self.root.clone(), cause })
            }
            Err(cause) => Err(Error::unreadable(&self.journal())(cause)),
        }
    }

    fn is_read_only(&self, cause: &io::Error) -> bool {
        matches!(cause.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
            && Reader::inspect(&self.journal()).is_ok()
    }

    /// The checkpoint comes before the first record and goes after the journal, so records without
    /// one are damage.
    pub(super) fn holds_records(&self) -> bool {
        Reader::inspect(&self.journal_in_trace()).is_ok_and(|it| !it.chunks().is_empty())
    }

    pub(super) fn corrupt(&self, cause: impl ToString) -> Error {
        Error::CorruptJournal { path: self.folder.clone(), cause: cause.to_string() }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Its number in the trace.
    pub fn recorder(&self) -> u32 {
        self.recorder
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn local(&self) -> Option<&Local> {
        self.local.as_ref()
    }

    pub(super) fn checkpoint(&self) -> PathBuf {
        self.folder.join("checkpoint.json")
    }

    /// The journal that the processes write.
    pub(super) fn journal(&self) -> PathBuf {
        self.local().map_or_else(|| self.journal_in_trace(), |local| local.journal.clone().into())
    }

    /// The journal, or the copy of a node-local one.
    pub(super) fn journal_in_trace(&self) -> PathBuf {
        self.folder.join("journal")
    }

    pub(super) fn remove(&self) -> Result<(), Error> {
        if let Some(Local { journal, .. }) = &self.local {
            let folder = Path::new(journal).parent();
            let _ = fs::remove_file(journal).map(|()| folder.map(fs::remove_dir));
        }
        // First; see `holds_records`. A failure shows below.
        let _ = fs::remove_file(self.journal_in_trace());
        match fs::remove_dir_all(&self.folder) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(Error::unwritable(&self.folder)(cause));
            }
            // Fails, as it should, while other recorders have journals.
            _ => _ = fs::remove_dir(self.root.join(JOURNALS)),
        }
        crate::job::leave(&self.root, self.recorder);
        Ok(())
    }
}

/// Whether `path` is on a file system where a shared mapping is slow, or can fail under the program.
pub fn is_on_network(path: &Path) -> bool {
    const NETWORK: [(u32, &str); 13] = [
        (0x0000_6969, "NFS"),
        (0x0000_517b, "SMB"),
        (0xff53_4d42, "CIFS"),
        (0xfe53_4d42, "SMB2"),
        (0x0bd0_0bd0, "Lustre"),
        (0x4750_4653, "GPFS"),
        (0x00c3_6400, "Ceph"),
        (0x1983_0326, "BeeGFS"),
        (0x6573_5546, "FUSE"),
        (0x5346_414f, "AFS"),
        (0x0102_1997, "9P"),
        (0x1803_1977, "WekaFS"),
        (0xaad7_aaea, "PanFS"),
    ];
    let Ok(folder) = fs::File::open(path) else { return false };
    // SAFETY: all zeros is a valid `statfs`, and the descriptor is open.
    let magic = unsafe {
        let mut status: libc::statfs = std::mem::zeroed();
        libc::fstatfs(folder.as_raw_fd(), &mut status);
        status.f_type as u32
    };
    NETWORK.iter().any(|&(network, _)| network == magic)
}
