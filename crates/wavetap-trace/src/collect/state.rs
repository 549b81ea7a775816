//! All that a collector must know to go on, and its form on disk: the checkpoint.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;
use wavetap_journal::{ChunkView, Dropped, ProcessId};
use wavetap_model::Timeline;
use wavetap_model::ranks::Launched;

use super::counting;
use super::devices::DeviceNumbers;
use super::place::{Local, Place};
use super::process::{Process, Program};
use super::retention::Retention;
use super::tables::Tables;
use crate::inventory::Parts;
use crate::job::Job;
use crate::{Error, Name, Names};

const MAX_CHECKPOINT_BYTES: u64 = 1 << 30;
/// How the file begins. Sixteen digits follow, and cover all that comes after them.
const CHECKSUM_KEY: &str = r#"{"checksum":""#;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct State {
    pub(super) journal_id: u64,
    pub(super) local: Option<Local>,
    pub(super) recorder: u32,
    /// The last epoch whose parts count.
    pub(super) epoch: u64,
    /// Every row is in those parts, and the journal only waits to be removed.
    pub(super) finished: bool,
    pub(super) host: String,
    pub(super) clock_is_listed: bool,
    pub(super) timeline: Timeline,
    pub(super) devices: DeviceNumbers,
    #[serde(default)]
    pub(super) naming: wavetap_journal::Naming,
    pub(super) counting: counting::Shared,
    /// CPU samples were asked for, and have not all come.
    #[serde(default)]
    pub(super) expects_samples: bool,
    pub(super) program: Option<Program>,
    pub(super) processes: BTreeMap<ProcessId, Process>,
    /// By the index of the chunk.
    pub(super) cursors: BTreeMap<usize, Cursor>,
    /// The journal's counts of drops that have their rows in `losses`.
    pub(super) dropped: [u64; Dropped::ALL.len()],
    /// How many of the chunks that writers opened have been met.
    #[serde(default)]
    pub(super) chunks_met: u64,
    #[serde(default)]
    pub(super) retention: Retention,
    /// The recorder's own rank and number of ranks, if it shares the trace with no others.
    #[serde(default)]
    pub(super) lone_rank: Option<(u32, Option<u32>)>,
    /// Those that are committed and have not expired.
    #[serde(default)]
    pub(super) parts: Parts,
    /// Tells the host's boot during the recording from any other.
    #[serde(default)]
    boot_id: Option<String>,
}

/// How far a chunk has been read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub(super) serial: u64,
    pub(super) offset: usize,
    /// Its writer may still add to it, so it must stay in the journal.
    #[serde(default)]
    pub(super) is_open: bool,
    /// What the records before `offset` defined. Where it is missing they are read again for it.
    #[serde(skip)]
    pub(super) context: Option<ChunkContext>,
}

#[derive(Clone, Default)]
pub(super) struct ChunkContext {
    pub(super) texts: Vec<Name>,
    pub(super) tid: u32,
}

impl State {
    pub(super) fn new(place: &Place, journal_id: u64, timeline: Timeline) -> Self {
        Self {
            journal_id,
            local: place.local().cloned(),
            recorder: place.recorder(),
            epoch: 0,
            finished: false,
            host: host_name(),
            clock_is_listed: false,
            timeline,
            devices: DeviceNumbers::of_this_host(),
            naming: Default::default(),
            counting: counting::Shared::default(),
            expects_samples: false,
            program: None,
            processes: BTreeMap::new(),
            cursors: BTreeMap::new(),
            dropped: Default::default(),
            chunks_met: 0,
            retention: Retention::default(),
            lone_rank: Launched::from_environment()
                .filter(|_| Job::of(place.root()).is_none())
                .map(|it| (it.rank, it.world_size)),
            parts: Parts::default(),
            boot_id: kernel_says("random/boot_id"),
        }
    }

    /// Whether this is the recorder's host, and it has restarted since.
    pub(super) fn has_restarted(&self) -> bool {
        let boots = self.boot_id.clone().zip(kernel_says("random/boot_id"));
        boots.is_some_and(|(then, now)| then != now)
            && kernel_says("hostname").is_some_and(|host| host == self.host)
    }

    /// From where `chunk` must be read; `None` if it has nothing new.
    pub(super) fn unread_offset(&mut self, chunk: &ChunkView) -> Option<usize> {
        if self.cursors.get(&chunk.index).is_none_or(|cursor| cursor.serial != chunk.serial) {
            self.cursors.insert(chunk.index, Cursor { serial: chunk.serial, ..Cursor::default() });
            self.chunks_met = self.chunks_met.saturating_add(1);
            // Even an empty chunk makes its process known, so that its death frees the chunk.
            self.process(chunk);
        }
        let cursor = &self.cursors[&chunk.index];
        let from = if cursor.context.is_some() { cursor.offset } else { 0 };
        (cursor.offset < chunk.published).then_some(from)
    }

    pub(super) fn process(&mut self, chunk: &ChunkView) -> &mut Process {
        let id = i64::from(self.recorder) << 32 | i64::from(chunk.process.0);
        self.processes.entry(chunk.process).or_insert_with(|| Process::new(id, chunk.pid))
    }

    fn for_each_name(&mut self, mut visit: impl FnMut(&mut Name)) {
        self.processes.values_mut().for_each(|process| process.for_each_name(&mut visit));
    }
}

/// A [`State`] with the texts that it refers to.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    texts: Vec<Arc<str>>,
    pub(super) state: State,
}

impl Checkpoint {
    /// Keeps only the texts still in use, so that memory stays flat however many names pass by.
    pub(super) fn of(state: &State, names: &Names) -> Self {
        let (mut state, mut texts) = (state.clone(), Vec::new());
        let mut kept = Names::default();
        state.cursors.values_mut().for_each(|cursor| cursor.context = None);
        state.for_each_name(|name| {
            *name = kept.intern(names.text(*name));
            if name.index() == texts.len() {
                texts.push(kept.text(*name).clone());
            }
        });
        Self { texts, state }
    }

    pub(super) fn into_parts(self) -> (State, Names) {
        let Self { texts, mut state } = self;
        let mut names = Names::default();
        // A damaged checkpoint may refer to a text that it lacks.
        state.for_each_name(|name| {
            *name = names.intern(texts.get(name.index()).map_or("", |it| it))
        });
        (state, names)
    }

    pub(super) fn restore(self) -> (State, Tables) {
        let (state, names) = self.into_parts();
        let mut tables = Tables::default();
        tables.restart(&state, names);
        (state, tables)
    }

    pub(super) fn save(&self, place: &Place) -> Result<(), Error> {
        let (path, staged) = (place.checkpoint(), place.folder().join("checkpoint.tmp"));
        serde_json::to_string(self)
            .map_err(io::Error::from)
            .map(|json| format!("\",{}", &json[1..]))
            .map(|rest| format!("{CHECKSUM_KEY}{}{rest}", checksum(rest.as_bytes())))
            .and_then(|json| fs::write(&staged, json))
            .and_then(|()| fs::rename(&staged, &path))
            .map_err(Error::unwritable(&path))
    }

    /// `None` if no rows wait in the journal: its recorder finished, or never began.
    pub(super) fn load(place: &mut Place) -> Result<Option<Self>, Error> {
        let path = place.checkpoint();
        // Asked before and after, as a live recorder may be beginning or ending just now.
        let had_records = !path.exists() && place.holds_records();
        let json = match fs::metadata(&path) {
            Ok(found) if !found.is_file() || found.len() > MAX_CHECKPOINT_BYTES => {
                return Err(place.corrupt("its checkpoint is not a file of at most 1 GiB"));
            }
            _ => fs::read(&path),
        };
        let json = match json {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                let is_lost = had_records && place.holds_records();
                return if is_lost { Err(place.corrupt("it has no checkpoint")) } else { Ok(None) };
            }
            json => json.map_err(Error::unreadable(&path))?,
        };
        // The first checkpoints had none.
        let stated =
            json.strip_prefix(CHECKSUM_KEY.as_bytes()).and_then(|it| it.split_at_checked(16));
        if stated.is_some_and(|(digits, rest)| digits != checksum(rest).as_bytes()) {
            return Err(place.corrupt("the checksum of its checkpoint does not match"));
        }
        let checkpoint: Self =
            serde_json::from_slice(&json).map_err(|cause| place.corrupt(cause))?;
        if checkpoint.state.epoch > u32::MAX.into() {
            return Err(place.corrupt("its checkpoint is of an impossible epoch"));
        }
        place.follow(&checkpoint.state);
        Ok(Some(checkpoint).filter(|checkpoint| !checkpoint.state.finished))
    }
}

fn kernel_says(name: &str) -> Option<String> {
    Some(fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().to_owned())
}

fn host_name() -> String {
    let mut name = [0_u8; 256];
    // SAFETY: the call writes at most that many bytes, and so leaves the last one zero.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into()
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:016x}", XxHash64::oneshot(0, bytes))
}
