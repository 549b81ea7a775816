//! Turns a journal into Parquet parts.
//!
//! The [`Collector`] decodes records into rows, and from time to time commits them as the next
//! epoch: first a part for each table, then a checkpoint that says how far the journal was read.
//! Only then are chunks handed back to the writers. The checkpoint is the commit: a part of a later
//! epoch does not count, and the journal still holds its rows. So a death at any instant neither
//! loses nor doubles a row.
//!
//! `wavetap finish` and the readers of a leftover journal resume from that checkpoint with this
//! same code.

mod commit;
mod counting;
mod decode;
mod devices;
mod leftovers;
mod place;
mod process;
mod ranges;
mod relay;
mod retention;
mod salvage;
mod samples;
mod state;
mod symbols;
mod tables;
mod unseen;
mod work;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wavetap_journal::{ChunkView, Mirror, ProcessId, Reader, Settings, Switch};
use wavetap_model::clock::Anchor;
use wavetap_model::{Ticks, Timeline};

use self::commit::{COMMIT_CHUNKS, Pace};
pub use self::decode::RuntimeUp;
pub use self::devices::DeviceNumbers;
pub(crate) use self::leftovers::Leftovers;
pub use self::place::{Place, is_on_network};
pub use self::process::Outcome;
use self::relay::Relay;
pub use self::retention::Limits;
use self::retention::Retention;
pub(crate) use self::retention::event_noun;
use self::samples::Samples;
pub use self::samples::{CpuSample, CpuSampler};
use self::state::{Checkpoint, State};
use self::tables::Tables;
use crate::inventory::Inventory;
use crate::schema::OmissionRow;
use crate::{Error, job, layout};

const SHIP_EVERY: Duration = Duration::from_secs(1);
/// How long lossless writers wait for the collector that takes over from another.
const HAND_OVER_PATIENCE: Duration = Duration::from_secs(10);

/// The pages of a journal reach the disk in any order, and its chunks are used many times.
const RESTARTED: &str = "the machine restarted before the journal was folded; if it crashed or lost \
                         power, the latest records may be missing or repeated";

/// Reads one journal, and writes its rows into a trace.
pub struct Collector {
    journal: Reader,
    place: Place,
    state: State,
    tables: Tables,
    role: Role,
    /// Chunks that are read to their end, to be freed by the next commit.
    spent: BTreeSet<usize>,
    pace: Pace,
    /// The processes run on this machine now, so our own clock readings apply to their records.
    shares_clock: bool,
    bytes: Vec<u8>,
    samples: Samples,
    relay: Option<Relay>,
}

enum Role {
    /// Holds the journal's lock, and changes the trace.
    Owner { mirror: Option<(Mirror, Instant)> },
    /// Leaves the trace alone, and writes its parts into this folder.
    Replay { into: PathBuf },
}

impl Collector {
    /// Adds an empty journal to the trace at `root`. `since` is an earlier reading of the clocks:
    /// the longer ago, the better the first rate. With `local`, the journal lies in that folder and
    /// a copy is shipped to the trace every second.
    /// `recorder` is its seat in a job, or else 0.
    pub fn create(
        recorder: u32,
        root: &Path,
        settings: &Settings,
        max_bytes: u64,
        local: Option<&Path>,
        since: Anchor,
    ) -> Result<Self, Error> {
        let place = Place::create(root, recorder, local)?;
        let path = place.journal();
        let journal =
            Reader::create(&path, settings, max_bytes).map_err(Error::unwritable(&path))?;
        let mut state = State::new(&place, journal.id(), Timeline::calibrate(since));
        state.naming = settings.naming;
        let mut collector = Self::owning(journal, place, state, Tables::default())?;
        collector.checkpoint()?;
        Inventory::Begun.save(root, collector.place.folder(), collector.place.recorder())?;
        Ok(collector)
    }

    /// Holds this recorder and its successors to `limits`. It comes before any program.
    pub fn limit(&mut self, limits: Limits) -> Result<(), Error> {
        let taken = limits.max_bytes.map_or(Ok(0), |_| layout::bytes(self.place.root()))?;
        self.state.retention = Retention::new(limits, taken);
        Ok(())
    }

    /// Takes over a journal whose collector has gone. `None` if that had finished its work.
    pub fn resume(mut place: Place) -> Result<Option<Self>, Error> {
        let Some(checkpoint) = Checkpoint::load(&mut place)? else {
            return place.remove().map(|()| None);
        };
        let journal = place.open_journal(&checkpoint.state, Reader::open)?;
        journal.collect().map_err(|_| Error::StillRecording { path: place.root().into() })?;
        // Read again, now that no other collector can be committing.
        let Some(checkpoint) = Checkpoint::load(&mut place)? else { return Ok(None) };
        let (state, tables) = checkpoint.restore();
        layout::remove_parts_after(place.root(), place.recorder(), state.epoch)?;
        let mut collector = Self::owning(journal, place, state, tables)?;
        collector.adopt_anchors();
        Ok(Some(collector))
    }

    fn owning(journal: Reader, place: Place, state: State, tables: Tables) -> Result<Self, Error> {
        let copy = place.journal_in_trace();
        let mirror = place.local().map(|_| Mirror::open(&copy, &journal)).transpose();
        let mirror = mirror.map_err(Error::unwritable(&copy))?.map(|it| (it, Instant::now()));
        let mut collector = Self::new(journal, place, state, tables, Role::Owner { mirror });
        collector.relay = Relay::new(&collector.place);
        collector.follow_job();
        Ok(collector)
    }

    fn follow_job(&mut self) {
        if let Some(relay) = &mut self.relay {
            relay.tick(&self.place, self.journal.switch());
        }
    }

    fn new(journal: Reader, place: Place, mut state: State, tables: Tables, role: Role) -> Self {
        let file = job::devices_file(place.root(), &state.host);
        state.devices.share(file, matches!(role, Role::Owner { .. }));
        let (spent, bytes, pace) = (BTreeSet::new(), Vec::new(), Pace::new(&journal));
        let samples = Samples::default();
        Self {
            journal,
            place,
            state,
            tables,
            role,
            spent,
            pace,
            shares_clock: true,
            bytes,
            samples,
            relay: None,
        }
    }

    /// Catches up with the clock from the writers' readings, since ours may be of another machine.
    fn adopt_anchors(&mut self) {
        self.journal.chunks().iter().for_each(|chunk| self.state.timeline.observe(chunk.anchor));
        self.shares_clock = self.journal.has_processes();
    }

    /// Its number in the trace.
    pub fn recorder(&self) -> u32 {
        self.place.recorder()
    }

    /// The path to give the processes.
    pub fn journal_path(&self) -> PathBuf {
        self.place.journal()
    }

    /// The switch that turns recording on and off.
    pub fn switch(&self) -> Switch<'_> {
        self.journal.switch()
    }

    /// Whether any process could still write to the journal.
    pub fn has_processes(&self) -> bool {
        self.journal.has_processes()
    }

    /// Whether the trace has been deleted under the collector.
    pub fn is_orphaned(&self) -> bool {
        self.journal.is_removed() || !layout::is_trace(self.place.root())
    }

    /// Says that a program is about to start. Should the collector die from now on, its successor
    /// will not call the trace complete unless it sees that program exit.
    pub fn expect_program(&mut self) {
        self.program_started(0);
    }

    /// Says that the recorded program has this pid. Its row then waits for its outcome.
    pub fn program_started(&mut self, pid: u32) {
        self.state.program =
            Some(process::Program { pid, seen: false, replaced: None, outcome: None });
        // If it fails, so will the next, and `poll` reports that.
        let _ = self.commit();
    }

    /// Says how the recorded program ended.
    pub fn program_ended(&mut self, outcome: Outcome) {
        if let Some(program) = &mut self.state.program {
            program.outcome = Some((outcome, Ticks::now()));
        }
    }

    /// The most passes that a device has needed for the counters of kernels.
    pub fn counter_passes(&self) -> usize {
        self.state.counting.passes
    }

    /// Notes that the trace lacks something that no process could report.
    pub fn lose(&mut self, kind: &str, reason: &str) {
        self.tables.loss(&self.state.host, None, kind, None, reason);
    }

    /// Notes a process that runs without the probe.
    pub fn lose_process(&mut self, reason: &str) {
        self.tables.loss(&self.state.host, None, "processes", Some(1), reason);
    }

    /// Whether a process of this pid has been found in the journal, and its row is still to come.
    pub fn has_met(&self, pid: u32) -> bool {
        self.state.processes.values().any(|process| process.pid == pid)
    }

    /// The pids of those processes that have neither ended nor called `exec`.
    pub fn recorded_pids(&self) -> BTreeSet<u32> {
        let alive = self.state.processes.iter().filter(|(id, _)| self.journal.is_alive(**id));
        alive.map(|(_, process)| process.pid).collect()
    }

    /// Notes that something is left out on purpose.
    pub fn omit(&mut self, kind: &str, reason: &str) {
        let [host, kind, reason] = [&self.state.host, kind, reason].map(|it| self.tables.name(it));
        self.tables.push(&OmissionRow { host, kind, reason, ..Default::default() });
    }

    /// Whether the journal's disk is too full for it to take more records.
    pub fn lacks_room(&self) -> bool {
        self.pace.max_chunks == 0
    }

    /// The runtimes that came up since the last call.
    pub fn take_runtimes(&mut self) -> Vec<RuntimeUp> {
        std::mem::take(&mut self.tables.runtimes)
    }

    /// Reads what has been published, and commits if that is due. After an error nothing is lost,
    /// and nothing more is read until a commit succeeds.
    pub fn poll(&mut self) -> Result<(), Error> {
        let began = Instant::now();
        self.pace.polled_for = Duration::ZERO;
        self.follow_job();
        self.pace.max_chunks = self.journal.max_chunks();
        self.commit_if_due()?;
        // Asked first, so that all that the dead wrote is in the list below.
        let known = self.state.processes.keys().copied();
        let dead: BTreeSet<_> = known.filter(|&process| !self.journal.is_alive(process)).collect();
        let mut chunks = self.journal.chunks();
        // A commit below frees these, after which their views would look like new chunks.
        chunks.retain(|chunk| !self.spent.contains(&chunk.index));
        if self.shares_clock {
            self.state.timeline.observe(Anchor::now());
        }
        for chunk in &chunks {
            self.read(chunk);
            let is_buried = !self.state.processes.contains_key(&chunk.process);
            let is_spent = chunk.sealed || is_buried || dead.contains(&chunk.process);
            self.state.cursors.entry(chunk.index).or_default().is_open = !is_spent;
            if is_spent {
                self.spent.insert(chunk.index);
            }
            self.commit_if_due()?;
        }
        self.place_samples();
        dead.into_iter().for_each(|process| self.bury(process));
        if self.withholds_chunks() {
            self.commit()?;
        }
        // Only for a program that fills chunks. In a small journal, a writer could find the last
        // free chunk in our hands and drop records.
        let has_room = self.pace.max_chunks > 2 * (self.state.cursors.len() + COMMIT_CHUNKS);
        let filled = chunks.iter().filter(|chunk| chunk.sealed).count();
        if has_room && self.is_owner() && filled > 0 {
            self.journal.prepare_chunks((3 * filled + 2).min(COMMIT_CHUNKS / 2));
        }
        self.ship()?;
        self.pace.polled_for = began.elapsed();
        Ok(())
    }

    /// How long to wait, if polls are to begin `every` so often. A busy collector has no time to.
    pub fn rest(&self, every: Duration) -> Duration {
        every.saturating_sub(self.pace.polled_for)
    }

    fn is_owner(&self) -> bool {
        matches!(self.role, Role::Owner { .. })
    }

    fn read(&mut self, chunk: &ChunkView) {
        let Some(offset) = self.state.unread_offset(chunk) else { return };
        match self.journal.read(chunk, offset, &mut self.bytes) {
            Ok(()) => decode::chunk(&mut self.state, &mut self.tables, chunk, offset, &self.bytes),
            Err(_) => decode::damaged(&mut self.state, chunk),
        }
    }

    fn bury(&mut self, process: ProcessId) {
        let is_owner = self.is_owner();
        let noticed = (is_owner && self.shares_clock).then(Ticks::now);
        if process::ended(&mut self.state, &mut self.tables, process, noticed) && is_owner {
            self.journal.switch().forget(process);
        }
    }

    fn ship(&mut self) -> Result<(), Error> {
        match &mut self.role {
            Role::Owner { mirror: Some((mirror, shipped)) } if shipped.elapsed() >= SHIP_EVERY => {
                *shipped = Instant::now();
                mirror
                    .ship(&self.journal)
                    .map_err(Error::unwritable(&self.place.journal_in_trace()))
            }
            _ => Ok(()),
        }
    }

    /// Commits what has been read and lets go of the journal, for another collector to resume.
    pub fn hand_over(mut self) -> Result<(), Error> {
        self.commit()?;
        self.journal.expect_successor(HAND_OVER_PATIENCE);
        Ok(())
    }

    /// Reads the rest, writes what is still open as rows without an end, and removes the journal.
    pub fn finish(mut self) -> Result<(), Error> {
        self.end_samples();
        self.conclude()?;
        self.place.remove()?;
        layout::remove_placeholders(self.place.root())
    }

    fn conclude(&mut self) -> Result<(), Error> {
        let opened = self.journal.opened();
        // Twice, because the first finds the processes and the second their deaths.
        self.poll()?;
        self.poll()?;
        if self.has_hidden_chunks(opened) {
            self.lose("records", decode::DAMAGED);
        }
        if self.state.has_restarted() {
            self.lose("records", RESTARTED);
        }
        let is_final = self.is_owner();
        process::close_all(&mut self.state, &mut self.tables, is_final, |process| {
            self.journal.is_alive(process)
        });
        if self.state.retention.limits != Limits::default() {
            self.commit()?;
            // Without a checkpoint, every part counts.
            self.remove_expired(Duration::ZERO)?;
            self.state.retention.account(&self.state.host, &mut self.tables);
        }
        self.state.finished = true;
        self.commit()
    }

    /// A damaged slot lists no chunk. That shows in fewer chunks met than were `opened`, or in one
    /// that has gone before its end.
    fn has_hidden_chunks(&self, opened: u64) -> bool {
        let listed: BTreeSet<_> = self.journal.chunks().iter().map(|chunk| chunk.serial).collect();
        let mut open = self.state.cursors.values().filter(|cursor| cursor.is_open);
        self.state.chunks_met < opened || open.any(|cursor| !listed.contains(&cursor.serial))
    }
}
