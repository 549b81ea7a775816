//! When the rows that were read are committed, and how.

use std::io;
use std::time::{Duration, Instant};

use wavetap_journal::{Dropped, Reader};
use wavetap_model::Ticks;

use super::retention::{Retention, event_noun};
use super::state::Checkpoint;
use super::{Collector, Role, process};
use crate::inventory::Inventory;
use crate::schema::TABLES;
use crate::{Error, PartId, layout};

/// A commit is due when this many chunks wait to be freed. The program maps each of them, so this
/// bounds what recording adds to its memory.
pub(super) const COMMIT_CHUNKS: usize = 96;
const COMMIT_ROWS: usize = 1 << 20;
/// Outside readers see rows this late at most.
const COMMIT_AGE: Duration = Duration::from_secs(60);
/// `--keep-last` removes whole epochs, so they are an eighth of its time, but no shorter than this.
const MIN_COMMIT_AGE: Duration = Duration::from_millis(100);
/// While records are being dropped, spent chunks wait no longer than this, however few they are.
const STARVING_AGE: Duration = Duration::from_millis(250);
/// How long expired parts stay for a command that is reading the trace.
const READER_PATIENCE: Duration = Duration::from_secs(600);

/// What the timing of commits goes by. A successor needs none of it.
pub(super) struct Pace {
    /// What the journal could grow to at the latest poll.
    pub(super) max_chunks: usize,
    /// How long that poll took, if it succeeded.
    pub(super) polled_for: Duration,
    committed_at: Instant,
    /// The journal's count of waits at the latest commit.
    waits: u64,
    /// The epoch up to which expired parts are gone, and when that was last up to date.
    removed: (u64, Instant),
}

impl Pace {
    pub(super) fn new(journal: &Reader) -> Self {
        let now = Instant::now();
        Self {
            max_chunks: journal.max_chunks(),
            polled_for: Duration::ZERO,
            committed_at: now,
            waits: 0,
            removed: (0, now),
        }
    }
}

impl Collector {
    /// A journal may never have enough spent chunks for a commit: idle threads can hold the others,
    /// or a limit on the size of files can keep it small.
    pub(super) fn withholds_chunks(&self) -> bool {
        let mut counts = Dropped::ALL.into_iter().zip(self.state.dropped);
        let is_dropping = counts.any(|(what, counted)| self.journal.dropped(what) > counted);
        !self.spent.is_empty()
            && (self.journal.waits() != self.pace.waits
                || (is_dropping && self.pace.committed_at.elapsed() >= STARVING_AGE))
    }

    pub(super) fn commit_if_due(&mut self) -> Result<(), Error> {
        let (rows, window) = (self.tables.rows(), self.state.retention.limits.keep_last);
        let age = window.map_or(COMMIT_AGE, |it| (it / 8).clamp(MIN_COMMIT_AGE, COMMIT_AGE));
        // A small journal must be freed long before it is full.
        let chunks = COMMIT_CHUNKS.min(self.pace.max_chunks.div_ceil(4).max(1));
        let due = self.spent.len() >= if self.is_owner() { chunks } else { COMMIT_CHUNKS }
            || rows >= COMMIT_ROWS
            || self.samples.take_due()
            || (rows > 0 && self.pace.committed_at.elapsed() >= age);
        if due { self.commit() } else { Ok(()) }
    }

    /// If it fails, the rows and the state are as fit for another try as they were.
    pub(super) fn commit(&mut self) -> Result<(), Error> {
        self.gather_losses();
        self.tables.clock_once(&mut self.state);

        let (epoch, retention) = (self.state.epoch, self.state.retention.clone());
        let parts = self.state.parts.clone();
        if let Err(error) = self.write_epoch() {
            (self.state.epoch, self.state.retention, self.state.parts) = (epoch, retention, parts);
            if self.is_owner() {
                // They would hold the space that the next try needs, which may write others.
                let _ = layout::remove_parts_after(self.place.root(), self.place.recorder(), epoch);
                self.journal.shrink();
            }
            return Err(error);
        }

        let spent = std::mem::take(&mut self.spent);
        (self.pace.committed_at, self.pace.waits) = (Instant::now(), self.journal.waits());
        if let Role::Owner { mirror } = &mut self.role {
            self.state.cursors.retain(|index, _| !spent.contains(index));
            mirror.iter_mut().for_each(|(mirror, _)| mirror.freed(spent.iter().copied()));
            self.journal.free(spent);
        }
        self.remove_expired(READER_PATIENCE)
    }

    fn gather_losses(&mut self) {
        for (what, counted) in Dropped::ALL.into_iter().zip(&mut self.state.dropped) {
            let dropped = self.journal.dropped(what);
            if let count @ 1.. = dropped.saturating_sub(*counted) {
                self.tables.loss(&self.state.host, None, what.noun(), Some(count), what.reason());
            }
            *counted = dropped;
        }
        process::flush_losses(&mut self.state, &mut self.tables);
        for (kind, count, reason) in self.tables.held_losses.iter_mut().flat_map(std::mem::take) {
            self.state.retention.lose(&kind, count, &reason);
        }
    }

    fn write_epoch(&mut self) -> Result<(), Error> {
        self.state.epoch += 1;
        let id = PartId { recorder: self.place.recorder(), epoch: self.state.epoch };
        let (root, staging) = match &self.role {
            Role::Owner { .. } => (self.place.root(), self.place.folder()),
            Role::Replay { into } => (into.as_path(), into.as_path()),
        };
        let is_live = self.is_owner() && self.shares_clock;
        let now_ns = is_live.then(|| self.state.timeline.unix_ns(Ticks::now()));
        let parts = self.state.retention.admit(&self.tables, id.epoch, now_ns);
        for part in parts.map_err(io::Error::other).map_err(Error::unwritable(root))? {
            layout::publish_part(root, staging, id, part.batch.table(), &part.bytes)?;
            self.state.parts.add(part.batch.table(), id.epoch);
        }
        for table in TABLES.iter().filter(|table| event_noun(table).is_some()) {
            self.state.parts.expire(table, self.state.retention.expired_epoch);
        }
        if self.state.finished && self.is_owner() {
            // Readers go by it from the moment that the checkpoint says so.
            Inventory::Finished { parts: self.state.parts.clone() }.save(
                root,
                staging,
                id.recorder,
            )?;
        }
        if let Role::Owner { mirror: Some((mirror, _)) } = &mut self.role {
            mirror.forget_freed().map_err(Error::unwritable(&self.place.journal_in_trace()))?;
        }
        self.checkpoint()
    }

    /// Saves the state, and goes on from what was saved, exactly as a successor would.
    pub(super) fn checkpoint(&mut self) -> Result<(), Error> {
        let checkpoint = Checkpoint::of(&self.state, &self.tables.names);
        if self.is_owner() {
            checkpoint.save(&self.place)?;
        }
        let (state, names) = checkpoint.into_parts();
        self.state = state;
        self.tables.restart(&self.state, names);
        Ok(())
    }

    /// A command that came before the latest checkpoint may still want the parts that it expired.
    pub(super) fn remove_expired(&mut self, patience: Duration) -> Result<(), Error> {
        let (removed, since) = self.pace.removed;
        if self.is_owner() && removed != self.state.retention.expired_epoch {
            let journal = Reader::inspect(&self.place.journal_in_trace());
            if since.elapsed() < patience && journal.is_ok_and(|journal| journal.has_readers()) {
                return Ok(());
            }
            remove_expired(&self.place, &self.state.retention)?;
        }
        self.pace.removed = (self.state.retention.expired_epoch, Instant::now());
        Ok(())
    }
}

pub(super) fn remove_expired(place: &super::Place, retention: &Retention) -> Result<(), Error> {
    layout::remove_parts(place.root(), |table, id| {
        id.recorder == place.recorder()
            && id.epoch <= retention.expired_epoch
            && event_noun(table).is_some()
    })
}
