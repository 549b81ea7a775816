//! Lets a reader see the rows that are still in journals, without changing the trace.

use std::fmt;
use std::path::Path;

use tempfile::TempDir;
use wavetap_journal::Reader;

use super::retention::event_noun;
use super::state::Checkpoint;
use super::{Collector, Place, Role, salvage};
use crate::inventory::Parts;
use crate::schema::Table;
use crate::{Error, JournalState, PartId};

/// A live collector that commits during a replay frees chunks under it, and the replay starts over.
/// If it keeps doing so its checkpoint is only moments old, and the journal is not read.
const TRIES: usize = 3;

/// The journals of a trace, replayed into temporary parts.
#[derive(Default)]
pub(crate) struct Leftovers {
    replayed: Vec<Replayed>,
    /// While these are open, collectors put off the removal of expired parts.
    journals: Vec<Reader>,
}

impl fmt::Debug for Leftovers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.replayed.fmt(formatter)
    }
}

#[derive(Debug)]
struct Replayed {
    /// The recorder's last committed part.
    committed: PartId,
    /// Those up to it.
    listed: Parts,
    expired_epoch: u64,
    state: JournalState,
    parts: TempDir,
}

impl Leftovers {
    pub(crate) fn take_in(root: &Path) -> Result<Self, Error> {
        let mut leftovers = Self::default();
        for place in Place::all(root)? {
            let journal = Reader::inspect(&place.journal_in_trace());
            leftovers.journals.extend(journal.inspect(Reader::announce_reader));
            leftovers.replayed.extend(settle(place)?);
        }
        Ok(leftovers)
    }

    fn of(&self, part: PartId) -> Option<&Replayed> {
        self.replayed.iter().find(|replayed| replayed.committed.recorder == part.recorder)
    }

    /// False for a part that its collector wrote but never committed: the replay has its rows.
    pub(crate) fn is_committed(&self, part: PartId) -> bool {
        self.of(part).is_none_or(|replayed| part.epoch <= replayed.committed.epoch)
    }

    /// Whether the part's rows have been counted as removed.
    pub(crate) fn has_expired(&self, table: &Table, part: PartId) -> bool {
        event_noun(table).is_some()
            && self.of(part).is_some_and(|it| part.epoch <= it.expired_epoch)
    }

    /// By recorder, the parts that its checkpoint lists.
    pub(crate) fn committed_parts(&self) -> impl Iterator<Item = (u32, Parts)> {
        self.replayed.iter().map(|it| (it.committed.recorder, it.listed.clone()))
    }

    /// Folders that are laid out like a trace, and hold the replayed rows.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &Path> {
        self.replayed.iter().map(|replayed| replayed.parts.path())
    }

    pub(crate) fn state(&self) -> JournalState {
        let any = |state| self.replayed.iter().any(|it| it.state == state).then_some(state);
        (any(JournalState::Abandoned).or(any(JournalState::Recording)))
            .unwrap_or(JournalState::Folded)
    }
}

/// Replays until the checkpoint is the same before and after.
fn settle(mut place: Place) -> Result<Option<Replayed>, Error> {
    let mut attempt: Option<(u64, Result<Replayed, Error>)> = None;
    for tries in 0.. {
        let checkpoint = match Checkpoint::load(&mut place) {
            Err(Error::CorruptJournal { cause, .. }) => {
                return without_journal(&place, None, Some(&cause)).map(Some);
            }
            checkpoint => checkpoint?,
        };
        let Some(checkpoint) = checkpoint else { break };
        let epoch = checkpoint.state.epoch;
        let settled = match attempt.filter(|&(replayed_from, _)| replayed_from == epoch) {
            Some((_, Err(Error::CorruptJournal { cause, .. }))) => {
                without_journal(&place, Some(&checkpoint), Some(&cause))
            }
            Some((_, replayed)) => replayed,
            None if tries == TRIES => without_journal(&place, Some(&checkpoint), None),
            None => {
                attempt = Some((epoch, replay(&place, &checkpoint)));
                continue;
            }
        };
        return settled.map(Some);
    }
    Ok(None)
}

fn replay(place: &Place, checkpoint: &Checkpoint) -> Result<Replayed, Error> {
    let committed = PartId { recorder: place.recorder(), epoch: checkpoint.state.epoch };
    let state = state_of(place);
    let (parts, expired_epoch) = in_scratch(place, |into| {
        let journal = place.open_journal(&checkpoint.state, Reader::inspect)?;
        let ((resumed, tables), role) =
            (checkpoint.clone().restore(), Role::Replay { into: into.into() });
        let mut collector = Collector::new(journal, place.clone(), resumed, tables, role);
        collector.adopt_anchors();
        collector.conclude().map(|()| collector.state.retention.expired_epoch)
    })?;
    let listed = checkpoint.state.parts.clone();
    Ok(Replayed { committed, listed, expired_epoch, state, parts })
}

fn without_journal(
    place: &Place,
    checkpoint: Option<&Checkpoint>,
    damage: Option<&str>,
) -> Result<Replayed, Error> {
    // Without a checkpoint no row comes from the journal, so no part can double one.
    let epoch = checkpoint.map_or(u64::MAX, |checkpoint| checkpoint.state.epoch);
    let expired_epoch = checkpoint.map_or(0, |it| it.state.retention.expired_epoch);
    let committed = PartId { recorder: place.recorder(), epoch };
    let next = PartId { epoch: epoch.saturating_add(1), ..committed };
    let (parts, ()) =
        in_scratch(place, |into| salvage::write(into, into, next, checkpoint.cloned(), damage))?;
    let state = if damage.is_some() { state_of(place) } else { JournalState::Recording };
    let listed = checkpoint.map(|it| it.state.parts.clone()).unwrap_or_default();
    Ok(Replayed { committed, listed, expired_epoch, state, parts })
}

fn state_of(place: &Place) -> JournalState {
    if place.has_collector() { JournalState::Recording } else { JournalState::Abandoned }
}

/// Runs `write` in a new folder. A full disk leaves a journal behind, and often holds the temporary
/// folder too, so shared memory is the second choice.
fn in_scratch<T>(
    place: &Place,
    write: impl Fn(&Path) -> Result<T, Error>,
) -> Result<(TempDir, T), Error> {
    let write_under = |parent: &Path| {
        let folder = crate::layout::private_folder_in(parent).map_err(Error::unwritable(parent))?;
        write(folder.path()).map(|result| (folder, result))
    };
    let folder = std::env::temp_dir();
    match write_under(&folder) {
        Err(Error::Unwritable { cause, .. }) => write_under(Path::new("/dev/shm"))
            .map_err(|_| Error::NoScratch { path: place.root().into(), folder, cause }),
        written => written,
    }
}
