//! Lines up the hosts' clocks by the collectives that they share.
//!
//! In a collective that synchronises, every rank begins before any ends. So each one bounds the
//! difference of two hosts' clocks from both sides, whatever the network's delays are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::meeting::Meeting;

/// A row of `clocks`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offset {
    /// Whose clock it is.
    pub host: Arc<str>,
    /// What to add to its times.
    pub offset_ns: i64,
    /// How far the result may be from the reference host's clock. `None` if nothing ties the two.
    pub uncertainty_ns: Option<i64>,
}

/// What is known of how much more must be added to one host's times than to another's.
#[derive(Clone, Copy)]
struct Bounds {
    least_ns: i128,
    most_ns: i128,
    /// The least room that a single collective left.
    narrowest_ns: i128,
}

impl Bounds {
    /// The middle, and how far off it may be. Bounds cross if the clocks drifted, and then that
    /// drift counts too.
    fn estimate(self) -> (i128, i128) {
        let drift_ns = (self.least_ns - self.most_ns).max(0);
        (self.least_ns.midpoint(self.most_ns), (self.narrowest_ns + drift_ns) / 2 + 1)
    }
}

/// An offset for each of `hosts`. The reference is the first of them that shares a collective.
pub(super) fn find<'a>(
    hosts: &[Arc<str>],
    meetings: impl Iterator<Item = &'a Meeting>,
) -> Vec<Offset> {
    // Each host is tied to the first of the meeting, as all pairs would take a square's time.
    let mut pairs = HashMap::<(&str, &str), Bounds>::default();
    for meeting in meetings.filter(|it| !it.is_impossible() && !it.is_disputed) {
        let Some((first, others)) = meeting.overlaps.split_first() else { continue };
        for other in others {
            let least_ns = i128::from(first.start_ns) - i128::from(other.end_ns);
            let most_ns = i128::from(first.end_ns) - i128::from(other.start_ns);
            let new = Bounds { least_ns, most_ns, narrowest_ns: most_ns - least_ns };
            let known = pairs.entry((&first.host, &other.host)).or_insert(new);
            known.least_ns = known.least_ns.max(new.least_ns);
            known.most_ns = known.most_ns.min(new.most_ns);
            known.narrowest_ns = known.narrowest_ns.min(new.narrowest_ns);
        }
    }
    let mut ties = HashMap::<&str, Vec<_>>::default();
    for ((first, other), bounds) in pairs {
        let (offset_ns, uncertainty_ns) = bounds.estimate();
        ties.entry(first).or_default().push((other, offset_ns, uncertainty_ns));
        ties.entry(other).or_default().push((first, -offset_ns, uncertainty_ns));
    }

    // Each host takes the chain of ties that is the least uncertain.
    let reference = hosts.iter().find(|host| ties.contains_key(&***host));
    let mut next = BinaryHeap::from_iter(reference.map(|host| Reverse((0, &**host, 0))));
    let mut found = BTreeMap::new();
    while let Some(Reverse((uncertainty_ns, host, offset_ns))) = next.pop() {
        if !found.contains_key(host) {
            found.insert(host, (offset_ns, uncertainty_ns));
            let onward = ties[host].iter();
            next.extend(onward.map(|it| Reverse((uncertainty_ns + it.2, it.0, offset_ns + it.1))));
        }
    }
    let offset = |host: &Arc<str>| {
        let fits = |&(offset_ns, uncertainty_ns): &(i128, i128)| {
            Some((offset_ns.try_into().ok()?, Some(uncertainty_ns.try_into().ok()?)))
        };
        let (offset_ns, uncertainty_ns) = found.get(&**host).and_then(fits).unwrap_or((0, None));
        Offset { host: host.clone(), offset_ns, uncertainty_ns }
    };
    hosts.iter().map(offset).collect()
}
