//! Compares the ranks of a job: who waited for whom, how fast collectives ran, and where it hangs.
//!
//! [`Gathered`] is read from any subset of the processes and merges. [`Ranks`] concludes from it.
//! `docs/ranks.md` defines each figure.

mod gather;
mod meeting;
mod offsets;
mod roster;
mod stalls;
#[cfg(test)]
mod tests;
mod traffic;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use self::gather::GLOO;
pub use self::gather::Gathered;
use self::meeting::Communicator;
pub use self::offsets::Offset;
pub use self::roster::Roster;
pub use self::stalls::{Party, Stall};
pub use self::traffic::Traffic;
use crate::{CUT_EVENTS, Clocks, Verdict};

/// A straggler holds the others up for at least this share of the time that collectives span,
const STRAGGLER_SHARE: f64 = 0.02;
/// and for this many times what it would if the ranks took turns at being last.
const STRAGGLER_EXCESS: f64 = 1.5;

/// What the report says of a job. The names of the fields are keys of its JSON, and so are public.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Ranks {
    /// How many ranks the launcher started.
    pub world_size: Option<i64>,
    /// In order of rank.
    pub ranks: Vec<Rank>,
    /// The worst first.
    pub stragglers: Vec<Party>,
    /// The greatest time first.
    pub collectives: Vec<Traffic>,
    /// At most one for each communicator.
    pub stalled_collectives: Vec<Stall>,
    /// For each host, the reference first. Empty if there is only one.
    pub clocks: Vec<Offset>,
}

/// One rank with all its processes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rank {
    /// With the pid of its first process that used a communicator or a device.
    #[serde(flatten)]
    pub party: Party,
    /// How many it ran.
    pub kernels: u64,
    /// The sum of the durations of those that are not a communication library's.
    pub compute_ns: u64,
    /// That of the others, and of Gloo's ranges.
    pub communication_ns: u64,
    /// In how many collectives it was compared with another rank.
    pub compared: u64,
    /// In how many of those it came last.
    pub last: u64,
    /// How long it waited for the last rank in them.
    pub waited_ns: u64,
    /// How long the others waited for it: the sum, over those where it came last, of their mean wait.
    pub held_up_ns: u64,
    /// The part of that which would fall to it by turns.
    #[serde(skip)]
    fair_ns: f64,
}

impl Gathered {
    /// Gloo's ranges count only if every rank's are the same operations, and equally many finished.
    fn drop_unmatched_ranges(&mut self) {
        let is_sound = |gloo: &Communicator| {
            let finished = gloo.members.values().map(|it| it.timed.last().map_or(0, |run| run.1));
            let spread =
                finished.clone().max().zip(finished.min()).map(|(most, least)| most - least);
            spread <= Some(1)
                && gloo.is_matched()
                && gloo.meetings.values().all(|it| !it.is_disputed)
        };
        self.communicators.retain(|name, it| &**name != GLOO || is_sound(it));
    }

    fn matched(&self) -> impl Iterator<Item = &Communicator> {
        self.communicators.values().filter(|communicator| communicator.is_matched())
    }
}

impl Ranks {
    /// As [`of`](Self::of), with what else is known of the trace. Offsets that it holds come first.
    pub(crate) fn in_view_of(
        gathered: Gathered,
        verdict: &Verdict,
        paused_ns: u64,
        clocks: &Clocks,
    ) -> Self {
        let is_cut = verdict.omissions.iter().any(|it| it.kind.as_deref() == Some(CUT_EVENTS));
        let mut ranks = Self::of(gathered, !is_cut && (paused_ns == 0 || !verdict.is_complete()));
        ranks.clocks = Some(clocks.refined()).filter(|it| it.len() > 1).unwrap_or(ranks.clocks);
        ranks
    }

    /// Concludes from all that was gathered. Unless the trace `shows_the_end` of every rank's
    /// collectives, one that a rank lacks is no sign of a hang.
    pub fn of(mut gathered: Gathered, shows_the_end: bool) -> Self {
        gathered.drop_unmatched_ranges();
        let roster = &gathered.roster;
        let ranks = compare(&gathered);
        let span_ns = span_ns(&gathered) as f64;
        let mut stragglers: Vec<_> = ranks.iter().filter(|it| it.straggles(span_ns)).collect();
        stragglers.sort_by_key(|rank| Reverse(rank.held_up_ns));

        let has_everyone = roster.missing().is_empty() && roster.omitted().is_empty();
        let groups = gathered.communicators.iter().filter(|_| shows_the_end && !gathered.is_cut);
        let hosts = Some(roster.hosts()).filter(|hosts| hosts.len() > 1).unwrap_or_default();
        Self {
            world_size: roster.world_size(),
            stragglers: stragglers.into_iter().map(|rank| rank.party.clone()).collect(),
            collectives: traffic::all(&gathered, has_everyone),
            stalled_collectives: groups
                .flat_map(|(name, it)| stalls::find(name, it, roster))
                .collect(),
            clocks: offsets::find(&hosts, gathered.matched().flat_map(|it| it.meetings.values())),
            ranks,
        }
    }
}

impl Rank {
    fn straggles(&self, span_ns: f64) -> bool {
        let held_up_ns = self.held_up_ns as f64;
        held_up_ns > STRAGGLER_SHARE * span_ns && held_up_ns > STRAGGLER_EXCESS * self.fair_ns
    }
}

/// The longest time that any host saw from its first timed collective to its last.
fn span_ns(gathered: &Gathered) -> u64 {
    let mut spans = foldhash::HashMap::<&str, (i64, i64)>::default();
    for overlap in
        gathered.matched().flat_map(|it| it.meetings.values()).flat_map(|it| &it.overlaps)
    {
        let span = spans.entry(&overlap.host).or_insert((overlap.start_ns, overlap.end_ns));
        *span = (span.0.min(overlap.start_ns), span.1.max(overlap.end_ns));
    }
    spans.values().map(|span| span.1.abs_diff(span.0)).max().unwrap_or(0)
}

fn compare(gathered: &Gathered) -> Vec<Rank> {
    let roster = &gathered.roster;
    let key = |process| roster.rank_of(process).ok_or(process);
    let members = gathered.communicators.values().flat_map(|it| it.members.keys().copied());
    let recorded = roster.recorded();
    let is_recorded = |process: &i64| key(*process).is_ok_and(|rank| recorded.contains(rank));
    let others = gathered.work.keys().chain(roster.processes.keys()).copied().filter(is_recorded);
    let mut ranks = BTreeMap::new();
    for process in BTreeSet::from_iter(members).into_iter().chain(others) {
        ranks.entry(key(process)).or_insert_with(|| Rank {
            party: Party::of(roster, process),
            kernels: 0,
            compute_ns: 0,
            communication_ns: 0,
            compared: 0,
            last: 0,
            waited_ns: 0,
            held_up_ns: 0,
            fair_ns: 0.0,
        });
    }
    let add = |sum: &mut u64, more: u64| *sum = sum.saturating_add(more);
    for (&process, work) in &gathered.work {
        let Some(rank) = ranks.get_mut(&key(process)) else { continue };
        add(&mut rank.kernels, work.kernels);
        add(&mut rank.compute_ns, work.compute_ns);
        add(&mut rank.communication_ns, work.communication_ns);
    }
    for (name, communicator) in gathered.communicators.iter().filter(|it| it.1.is_matched()) {
        for (&process, member) in &communicator.members {
            let Some(rank) = ranks.get_mut(&key(process)) else { continue };
            let mut needed_ns = 0;
            let runs = member.timed.iter().filter(|run| run.0 <= run.1);
            for (_, meeting) in runs.flat_map(|run| communicator.meetings.range(run.0..=run.1)) {
                let Some((shortest_ns, last)) = meeting.shortest else { continue };
                add(&mut needed_ns, shortest_ns);
                let stays @ 2.. = u64::from(meeting.stays) else { continue };
                let waits_ns = meeting.total_ns.saturating_sub(shortest_ns.saturating_mul(stays));
                let mean_wait_ns = waits_ns / (stays - 1);
                rank.compared += 1;
                rank.fair_ns += mean_wait_ns as f64 / stays as f64;
                if last == process {
                    rank.last += 1;
                    add(&mut rank.held_up_ns, mean_wait_ns);
                }
            }
            add(&mut rank.waited_ns, member.stayed_ns.saturating_sub(needed_ns));
            add(&mut rank.communication_ns, if &**name == GLOO { member.stayed_ns } else { 0 });
        }
    }
    ranks.into_values().collect()
}
