//! How the recorders of one job share a trace, with nothing between them but its folder.
//!
//! Whoever makes the folder first writes `_job/job.json`, which says whose trace it is. Each
//! recorder then takes a seat, whose number is its own in the trace. Only exclusive creation and
//! renames decide anything, as those hold across hosts on network file systems, and locks may not.
//! `_job` is removed when the job is over, and then nobody can join.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{Error, layout};

const FOLDER: &str = "_job";
const IDENTITY: &str = "job.json";
const SEATS: &str = "seats";
const DONE: &str = "done";
const SWITCH: &str = "switch";

/// How long a folder may stay empty, and then half made, before it is taken for none of ours.
const EMPTY_PATIENCE: Duration = Duration::from_secs(5);
const MAKING_PATIENCE: Duration = Duration::from_secs(90);
/// A job without a unique key is over once nobody has recorded for this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// What all recorders of a job know alike.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// A digest of what the launcher calls the job.
    pub key: u64,
    /// Whether a later job is sure to have another key.
    pub is_unique: bool,
    /// How many recorders there are, if that is known.
    pub recorders: Option<u32>,
}

impl Job {
    /// The job that the trace at `root` is still open to.
    pub fn of(root: &Path) -> Option<Self> {
        serde_json::from_slice(&read_small(&folder(root).join(IDENTITY))?).ok()
    }

    /// Makes the trace or joins it, and takes `seat`, or else the first that is free. `None` if
    /// the trace is another job's.
    pub fn join(&self, root: &Path, seat: Option<u32>) -> Result<Option<u32>, Error> {
        let began = Instant::now();
        loop {
            match layout::create_with(root, || self.claim(root)) {
                Err(Error::Exists { .. }) if !layout::is_trace(root) => {}
                Err(Error::Exists { .. }) | Ok(()) => break,
                Err(error) => return Err(error),
            }
            let is_empty = fs::read_dir(root).is_ok_and(|mut entries| entries.next().is_none());
            let patience = match is_empty || !root.exists() {
                true => EMPTY_PATIENCE,
                false if folder(root).exists() || layout::is_trace(root) => MAKING_PATIENCE,
                false => Duration::ZERO,
            };
            if began.elapsed() >= patience {
                return Err(Error::Exists { path: root.into() });
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        // Asked again, as the folder may have been replaced by one that is still being made.
        let is_ours = Self::of(root).as_ref() == Some(self) && layout::is_trace(root);
        if !is_ours || !self.is_unique && is_abandoned(root) {
            return Ok(None);
        }
        for seat in seat.map_or(0..=i32::MAX as u32, |seat| seat..=seat) {
            let path = folder(root).join(SEATS).join(seat.to_string());
            match File::create_new(&path) {
                Ok(_) => return Ok(Some(seat)),
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                Err(cause) if cause.kind() == ErrorKind::NotFound => break,
                Err(cause) => return Err(Error::unwritable(&path)(cause)),
            }
        }
        Ok(None)
    }

    fn claim(&self, root: &Path) -> io::Result<()> {
        fs::create_dir_all(folder(root).join(SEATS))?;
        fs::create_dir(folder(root).join(DONE))?;
        fs::write(folder(root).join(IDENTITY), serde_json::to_vec(self)?)
    }

    /// Whether every recorder has left; if their number is unknown, every one that came.
    pub fn has_ended(&self, root: &Path) -> bool {
        let count = |name| fs::read_dir(folder(root).join(name)).map_or(0, Iterator::count);
        count(DONE) >= self.recorders.map_or_else(|| count(SEATS), |recorders| recorders as usize)
    }
}

fn folder(root: &Path) -> PathBuf {
    root.join(FOLDER)
}

/// Opening a pipe would wait for ever.
pub(crate) fn read_small(path: &Path) -> Option<Vec<u8>> {
    fs::metadata(path).ok().filter(|found| found.is_file() && found.len() <= 1 << 20)?;
    fs::read(path).ok()
}

fn is_abandoned(root: &Path) -> bool {
    let is_old = |name| {
        let changed = fs::metadata(folder(root).join(name)).and_then(|found| found.modified());
        changed.is_ok_and(|at| at.elapsed().is_ok_and(|age| age >= ABANDONED_AFTER))
    };
    let is_live = || crate::collect::Place::all(root).iter().flatten().any(|it| it.has_collector());
    is_old(SEATS) && is_old(DONE) && !is_live()
}

/// Says that a recorder has written all that it will. Outside a job it does nothing.
pub fn leave(root: &Path, recorder: u32) {
    let _ = File::create(folder(root).join(DONE).join(recorder.to_string()));
}

/// Lets nobody else join. Gives true to the one caller that did so.
pub fn close(root: &Path) -> bool {
    let closed = folder(root).with_extension("closed");
    fs::rename(folder(root), &closed).inspect(|()| _ = fs::remove_dir_all(&closed)).is_ok()
}

/// Where the recorders of `host` agree on the numbers of its devices.
pub(crate) fn devices_file(root: &Path, host: &str) -> PathBuf {
    folder(root)
        .join(format!("devices-{:016x}.json", twox_hash::XxHash64::oneshot(0, host.as_bytes())))
}

/// What `wavetap start` or `stop` has asked of every recorder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// One more than that of the request before.
    pub serial: u64,
    /// Whether to record.
    pub on: bool,
}

impl Request {
    /// Posts a request, which also holds for recorders that join later.
    pub fn post(root: &Path, on: bool) -> Result<Self, Error> {
        let serial = Self::latest(root).map_or(0, |latest| latest.serial.wrapping_add(1));
        let (request, path) = (Self { serial, on }, folder(root).join(SWITCH));
        request.write(&path).map(|()| request).map_err(Error::unwritable(&path))
    }

    pub(crate) fn latest(root: &Path) -> Option<Self> {
        Self::read(&folder(root).join(SWITCH))
    }

    pub(crate) fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&read_small(path)?).ok()
    }

    pub(crate) fn write(self, path: &Path) -> io::Result<()> {
        let staged = path.with_extension(std::process::id().to_string());
        fs::write(&staged, serde_json::to_vec(&self)?)?;
        fs::rename(staged, path)
    }
}
