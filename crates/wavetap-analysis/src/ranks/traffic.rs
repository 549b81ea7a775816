//! How much the collectives moved, and how fast.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::Gathered;

/// The collectives of one operation and number of ranks, whose sizes are within a power of two.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Traffic {
    /// As in the table `collectives`.
    pub operation: Arc<str>,
    /// How many ranks took part. `None` if that is unknown.
    pub ranks: Option<i64>,
    /// Each counts once, unless its ranks' rows cannot be matched.
    pub count: u64,
    /// The mean of the column `bytes`.
    pub mean_bytes: Option<f64>,
    /// How many had a kernel or range to themselves. The rest is of those.
    pub timed: u64,
    /// Their time, without the waiting for the last rank where that can be told apart.
    pub total_ns: Option<u64>,
    /// The size of the whole data over that time.
    pub algorithm_bytes_per_second: Option<f64>,
    /// That, scaled to what each link must carry, as NCCL's own tests do.
    pub bus_bytes_per_second: Option<f64>,
}

#[derive(Default)]
struct Sums {
    count: u64,
    bytes: f64,
    timed: u64,
    timed_bytes: f64,
    total_ns: u64,
}

/// How many times a call's `bytes` the whole data is, and how many times that crosses a link.
fn factors(operation: &str, ranks: i64) -> Option<(f64, f64)> {
    let (ranks, others) = (ranks as f64, (ranks as f64 - 1.0) / ranks as f64);
    match operation {
        "all_reduce" => Some((1.0, 2.0 * others)),
        "all_gather" | "all_to_all" | "gather" | "reduce_scatter" | "scatter" => {
            Some((ranks, others))
        }
        "broadcast" | "reduce" => Some((1.0, 1.0)),
        _ => None,
    }
}

/// The greatest time first. Unless the trace `has_everyone`, members do not show a group's size.
pub(super) fn all(gathered: &Gathered, has_everyone: bool) -> Vec<Traffic> {
    let mut groups = BTreeMap::<_, Sums>::new();
    for communicator in gathered.communicators.values() {
        let ranks = communicator.size.or(has_everyone.then_some(communicator.members.len() as i64));
        let is_matched = communicator.is_matched();
        for meeting in communicator.meetings.values() {
            let bytes = meeting.request.bytes;
            let class = bytes.map(|bytes| bytes.checked_ilog2());
            let sums = groups.entry((meeting.request.operation.clone(), ranks, class)).or_default();
            let bytes = bytes.unwrap_or(0) as f64;
            (sums.count, sums.bytes) = (sums.count + 1, sums.bytes + bytes);
            let Some((shortest_ns, _)) = meeting.shortest.filter(|_| !meeting.is_fused) else {
                continue;
            };
            // The root of a broadcast may leave before its data has arrived.
            let time_ns = match is_matched && meeting.request.synchronises() {
                true => shortest_ns,
                false => meeting.total_ns / u64::from(meeting.stays.max(1)),
            };
            (sums.timed, sums.timed_bytes) = (sums.timed + 1, sums.timed_bytes + bytes);
            sums.total_ns = sums.total_ns.saturating_add(time_ns);
        }
    }
    let matched = groups.into_iter().map(|((operation, ranks, class), sums)| {
        let has_rate = class.is_some() && sums.total_ns > 0;
        let rate = sums.timed_bytes * 1e9 / sums.total_ns as f64;
        let factors = ranks.filter(|&it| has_rate && it > 1).and_then(|it| factors(&operation, it));
        Traffic {
            operation,
            ranks,
            count: sums.count,
            mean_bytes: class.map(|_| sums.bytes / sums.count as f64),
            timed: sums.timed,
            total_ns: (sums.timed > 0).then_some(sums.total_ns),
            algorithm_bytes_per_second: factors.map(|(whole, _)| rate * whole),
            bus_bytes_per_second: factors.map(|(whole, bus)| rate * whole * bus),
        }
    });
    let unmatched = gathered.unmatched.iter().map(|(operation, &(count, bytes))| Traffic {
        operation: operation.clone(),
        count,
        mean_bytes: bytes.map(|bytes| bytes as f64 / count as f64),
        ..Traffic::default()
    });
    let mut all: Vec<_> = matched.chain(unmatched).collect();
    all.sort_by_key(|traffic| Reverse((traffic.total_ns, traffic.count)));
    all
}
