//! The collective that a hung job is stuck in, and who is not in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use wavetap_model::ranks::RankSet;

use super::Roster;
use super::meeting::Communicator;

/// A collective that some ranks asked for, and that none was seen to finish.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stall {
    /// As in the table `collectives`.
    pub communicator: Arc<str>,
    /// Likewise.
    pub sequence: i64,
    /// Likewise; one of them if ranks disagree.
    pub operation: Arc<str>,
    /// Ranks asked for different operations or sizes.
    pub disputed: bool,
    /// Those that asked for it.
    pub inside: Vec<Party>,
    /// Those of the communicator that did not.
    pub absent: Vec<Party>,
    /// How many more ranks the communicator has, of which the trace shows no use of it.
    pub unknown: u64,
}

/// A rank, or a process that no launcher gave one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[expect(missing_docs, reason = "fields mean what the trace's columns mean")]
pub struct Party {
    pub rank: Option<i64>,
    pub host: crate::Text,
    pub pid: Option<i64>,
}

impl Party {
    pub(super) fn of(roster: &Roster, process: i64) -> Self {
        let entry = roster.processes.get(&process).cloned().unwrap_or_default();
        Self { rank: roster.rank_of(process), host: entry.host, pid: entry.pid }
    }
}

/// Ranks ask ahead of their devices, so the collective that holds all up is the first that some
/// rank never asked for, and not the last that any did.
pub(super) fn find(name: &Arc<str>, group: &Communicator, roster: &Roster) -> Option<Stall> {
    let mut lasts: Vec<_> =
        group.members.iter().map(|(&process, it)| (Party::of(roster, process), it.last)).collect();
    if group.size.is_some() && group.size == roster.world_size() {
        let members: RankSet = lasts.iter().filter_map(|(party, _)| party.rank).collect();
        let (recorded, mut others) = (roster.recorded(), BTreeMap::new());
        for (process, rank) in roster.processes() {
            if rank.is_some_and(|rank| recorded.contains(rank) && !members.contains(rank)) {
                others.entry(rank).or_insert_with(|| (Party::of(roster, process), 0));
            }
        }
        lasts.extend(others.into_values());
    }
    lasts.sort();
    let unknown = group.size.map_or(0, |size| size.saturating_sub(lasts.len() as i64).max(0));

    // Whatever lies before a collective that was seen to finish is over, asked for or not.
    let finished = group.meetings.iter().rev().find(|(_, meeting)| !meeting.overlaps.is_empty());
    let finished = finished.map_or(0, |(&sequence, _)| sequence);
    let may_be_lost = unknown > 0 && !roster.missing().is_empty();
    let reached = if may_be_lost { 0 } else { lasts.iter().map(|(_, last)| *last).min()? };
    let mut open = group.meetings.range(finished.checked_add(1)?..);
    let (&sequence, meeting) =
        open.find(|&(&sequence, it)| sequence > reached || it.is_disputed)?;
    let (inside, absent): (Vec<_>, Vec<_>) = lasts.into_iter().partition(|it| it.1 >= sequence);
    Some(Stall {
        communicator: name.clone(),
        sequence,
        operation: meeting.request.operation.clone(),
        disputed: meeting.is_disputed,
        inside: inside.into_iter().map(|(party, _)| party).collect(),
        absent: absent.into_iter().map(|(party, _)| party).collect(),
        unknown: unknown as u64,
    })
}
