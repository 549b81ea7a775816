//! Faults that cost a device a real share of its time. `docs/findings.md` states each rule.

mod calls;
mod counted;
mod kernels;
mod order;
mod scope;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wavetap_trace::Trace;

use self::scope::Scope;
use super::device::Swept;
use crate::{Error, Text, parallel};

/// Less is not worth a finding, however short the trace.
const MIN_AT_STAKE_NS: u64 = 1_000_000;

/// A kind of fault. The names are those of the JSON report, and stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// Kernels end sooner than the host launches the next.
    LaunchBound,
    /// The host waits for the device, which then waits for the host.
    Synchronisation,
    /// The device waits while the host does something else in each step.
    HostWork,
    /// Large copies go from or to pageable memory.
    PageableCopies,
    /// Many copies move little.
    TinyCopies,
    /// Memory is obtained and given back again and again.
    AllocationInLoop,
    /// Long kernels leave most compute units without a block.
    SmallGrid,
    /// A kernel runs near the peak of the memory.
    MemoryBound,
    /// A kernel runs near the peak of the arithmetic units.
    ComputeBound,
    /// Some instances of a unit do much more than others.
    Imbalance,
}

impl Rule {
    /// The least share of the time that must be at stake.
    fn min_percent(self) -> u128 {
        match self {
            Self::HostWork => 20,
            Self::PageableCopies | Self::TinyCopies | Self::AllocationInLoop => 5,
            _ => 10,
        }
    }
}

/// A number in a finding's evidence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Figure {
    /// A count, or nanoseconds.
    Whole(u64),
    /// A mean or a ratio.
    Real(f64),
}

/// A fault on one device. The names are those of the JSON report, and stay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Which it is.
    pub rule: Rule,
    /// The host of the device.
    pub host: Text,
    /// The device's number on it.
    pub device: i64,
    /// The kernel or the call that it is about, if any.
    pub subject: Text,
    /// The counter that shows it, if any.
    pub counter: Text,
    /// About the most that mending it can save.
    pub at_stake_ns: u64,
    /// The time that this is a part of.
    pub of_ns: u64,
    /// The first row of the answer to `sql`, by column.
    pub evidence: BTreeMap<String, Figure>,
    /// For `wavetap query`.
    pub sql: String,
}

impl Finding {
    /// A number of the evidence. Asking for one that the rule lacks is a bug, and panics.
    pub fn figure(&self, name: &str) -> f64 {
        match self.evidence[name] {
            Figure::Whole(value) => value as f64,
            Figure::Real(value) => value,
        }
    }

    fn matters(&self) -> bool {
        self.at_stake_ns >= MIN_AT_STAKE_NS
            && 100 * u128::from(self.at_stake_ns)
                >= self.rule.min_percent() * u128::from(self.of_ns)
    }
}

/// Those of all devices.
pub(super) fn of(trace: &Trace, swept: &[Swept]) -> Result<Vec<Finding>, Error> {
    let scopes: Vec<_> = swept.iter().map(Scope::new).collect();
    let (kernels, calls) =
        parallel::both(|| kernels::tally(trace, &scopes), || calls::tally(trace, &scopes));
    let (kernels, calls) = (kernels?, calls?);

    let mut findings = counted::findings(trace, &scopes, &kernels)?;
    for ((scope, kernels), calls) in scopes.iter().zip(&kernels).zip(&calls) {
        findings.extend(kernels.small_grid(scope));
        findings.extend(order::pageable_copies(scope));
        // Counting holds every launch up, so the gaps of such a run are not the program's.
        if !kernels.has_serialised {
            let allocation = calls.allocation_in_loop(scope).filter(Finding::matters);
            findings.extend(order::host_work(
                scope,
                allocation.as_ref().map_or(0, |it| it.at_stake_ns),
            ));
            findings.extend(allocation);
            findings.extend(calls.synchronisation(scope));
            findings.extend(order::launch_bound(scope));
            findings.extend(order::tiny_copies(scope));
        }
    }
    findings.retain(Finding::matters);
    rank(&mut findings);
    Ok(findings)
}

/// The most time at stake first.
pub(super) fn rank(findings: &mut [Finding]) {
    findings.sort_by_cached_key(|it| {
        (Reverse(it.at_stake_ns), it.rule, it.host.clone(), it.device, it.subject.clone())
    });
}

/// Of `ranked`, the first of each rule and subject, and on how many devices that was found.
pub(super) fn distinct(ranked: &[Finding]) -> Vec<(&Finding, usize)> {
    let (mut distinct, mut positions) = (Vec::new(), BTreeMap::new());
    for finding in ranked {
        let position = *positions.entry((finding.rule, &finding.subject)).or_insert(distinct.len());
        if position == distinct.len() {
            distinct.push((finding, 0));
        }
        distinct[position].1 += 1;
    }
    distinct
}
