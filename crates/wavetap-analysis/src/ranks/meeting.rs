//! One collective as all its ranks saw it, in a form whose size does not grow with their number.
//!
//! No rank can finish an all-reduce before the last has begun it, and then all finish together. So
//! the shortest stay is the last rank's and is the cost of the operation itself, and whatever
//! another rank stayed longer, it waited. Stays are durations, which need no common clock.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The operations that no rank can finish until all have begun.
const SYNCHRONISING: [&str; 5] =
    ["all_gather", "all_reduce", "all_to_all", "barrier", "reduce_scatter"];

/// What a rank asked for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Request {
    pub(super) operation: Arc<str>,
    pub(super) bytes: Option<i64>,
}

impl Request {
    /// A library may skip one that moves nothing.
    pub(super) fn synchronises(&self) -> bool {
        SYNCHRONISING.contains(&&*self.operation) && self.bytes != Some(0)
    }
}

/// When a rank was inside a collective.
#[derive(Clone, Copy)]
pub(super) struct Stay {
    pub(super) start_ns: i64,
    pub(super) duration_ns: u64,
    /// Its kernel served others too.
    pub(super) is_fused: bool,
}

/// When all the ranks of one host were inside, on that host's clock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Overlap {
    pub(super) host: Arc<str>,
    pub(super) start_ns: i64,
    pub(super) end_ns: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Meeting {
    /// The least, if ranks disagree.
    pub(super) request: Request,
    /// How many stays were timed, and their sum.
    pub(super) stays: u32,
    pub(super) total_ns: u64,
    /// The shortest of them, and its process.
    pub(super) shortest: Option<(u64, i64)>,
    pub(super) is_fused: bool,
    /// Ranks asked for different operations, or for different sizes of one that needs them equal.
    pub(super) is_disputed: bool,
    /// By host.
    pub(super) overlaps: Vec<Overlap>,
}

impl Meeting {
    pub(super) fn of(request: Request, process: i64, host: &Arc<str>, stay: Option<Stay>) -> Self {
        let overlap = |Stay { start_ns, duration_ns, .. }| {
            let end_ns = start_ns.saturating_add_unsigned(duration_ns);
            Overlap { host: host.clone(), start_ns, end_ns }
        };
        Self {
            stays: stay.is_some().into(),
            total_ns: stay.map_or(0, |stay| stay.duration_ns),
            shortest: stay.map(|stay| (stay.duration_ns, process)),
            is_fused: stay.is_some_and(|stay| stay.is_fused),
            is_disputed: false,
            overlaps: stay.filter(|_| request.synchronises()).map(overlap).into_iter().collect(),
            request,
        }
    }

    fn merge(&mut self, other: Self) {
        let may_differ = self.request.operation == other.request.operation
            && !SYNCHRONISING.contains(&&*self.request.operation);
        self.is_disputed |= other.is_disputed || self.request != other.request && !may_differ;
        if other.request < self.request {
            self.request = other.request;
        }
        self.stays = self.stays.saturating_add(other.stays);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.shortest = self.shortest.into_iter().chain(other.shortest).min();
        self.is_fused |= other.is_fused;
        for overlap in other.overlaps {
            match self.overlaps.binary_search_by(|known| known.host.cmp(&overlap.host)) {
                Ok(index) => {
                    let known = &mut self.overlaps[index];
                    known.start_ns = known.start_ns.max(overlap.start_ns);
                    known.end_ns = known.end_ns.min(overlap.end_ns);
                }
                Err(index) => self.overlaps.insert(index, overlap),
            }
        }
    }

    /// Whether a rank left before another of its host came. Then they were not in one collective.
    pub(super) fn is_impossible(&self) -> bool {
        self.overlaps.iter().any(|overlap| overlap.end_ns < overlap.start_ns)
    }
}

/// One process's part in a communicator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Member {
    /// The highest sequence number that it asked for.
    pub(super) last: i64,
    /// The first and last sequence number of each run of timed stays in collectives that synchronise.
    pub(super) timed: Vec<(i64, i64)>,
    /// The sum of those stays.
    pub(super) stayed_ns: u64,
}

/// The collectives of one group of ranks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Communicator {
    /// How many ranks it has, if the library said so.
    pub(super) size: Option<i64>,
    /// By process.
    pub(super) members: BTreeMap<i64, Member>,
    /// By sequence number.
    pub(super) meetings: BTreeMap<i64, Meeting>,
}

impl Communicator {
    /// Takes in a meeting as one process saw it.
    pub(super) fn attend(&mut self, process: i64, sequence: i64, meeting: Meeting) {
        let member = self.members.entry(process).or_default();
        member.last = member.last.max(sequence);
        if !meeting.overlaps.is_empty() {
            member.stayed_ns = member.stayed_ns.saturating_add(meeting.total_ns);
            match member.timed.last_mut() {
                Some(run) if run.1.checked_add(1) == Some(sequence) => run.1 = sequence,
                _ => member.timed.push((sequence, sequence)),
            }
        }
        self.add(sequence, meeting);
    }

    /// `other` must be of other processes.
    pub(super) fn merge(&mut self, other: Self) {
        self.size = self.size.max(other.size);
        self.members.extend(other.members);
        other.meetings.into_iter().for_each(|(sequence, meeting)| self.add(sequence, meeting));
    }

    fn add(&mut self, sequence: i64, meeting: Meeting) {
        match self.meetings.get_mut(&sequence) {
            Some(known) => known.merge(meeting),
            None => _ = self.meetings.insert(sequence, meeting),
        }
    }

    /// Whether its ranks' sequence numbers mean the same collectives, as far as times can show.
    /// A library's own numbers do. Those that were counted from a file's rows need not.
    pub(super) fn is_matched(&self) -> bool {
        let impossible = self.meetings.values().filter(|it| it.is_impossible()).count();
        impossible <= self.meetings.len() / 10
    }
}
