//! The findings that counters show.

use std::collections::BTreeMap;

use foldhash::HashMap;
use wavetap_trace::Trace;

use super::kernels::Kernels;
use super::scope::{Scope, literal};
use super::{Figure, Finding, Rule};
use crate::counters::{CounterInfo, Store, Summary};
use crate::{Error, Text};

/// Percentages of a peak, as NVIDIA's presets and AMD's definitions name them.
const MEMORY_SHARES: [&str; 2] = ["dram_share_of_peak", "MemUnitBusy"];
const COMPUTE_SHARES: [&str; 6] = [
    "issue_share_of_peak",
    "tensor_share_of_peak",
    "fp32_share_of_peak",
    "fp64_share_of_peak",
    "VALUBusy",
    "MfmaUtil",
];
const NEAR_PEAK_PERCENT: f64 = 60.0;

/// Counters of work for each instance. Rare events, such as misses, are uneven by chance.
const LOADS: [&str; 8] = [
    "task_clock",
    "cpu_clock",
    "cycles",
    "instructions",
    "SQ_WAVES",
    "SQ_BUSY_CYCLES",
    "SQ_WAVE_CYCLES",
    "TCC_REQ",
];
/// The busiest instance over the mean one, as the device computes it.
const IMBALANCE: &str = "sm_imbalance";
const MIN_IMBALANCE: f64 = 1.5;

/// For each kernel on each device: the limit that it is nearest to, and its worst imbalance.
pub(super) fn findings(
    trace: &Trace,
    scopes: &[Scope],
    kernels: &[Kernels],
) -> Result<Vec<Finding>, Error> {
    if kernels.iter().all(|it| it.times_ns.is_empty()) {
        return Ok(Vec::new());
    }
    let ids = scopes.iter().map(|it| (&it.timeline.host, Some(it.timeline.device)));
    let positions: HashMap<_, usize> = ids.zip(0..).collect();
    let mut worst = BTreeMap::<_, (f64, Finding)>::new();
    for Store { counter, kernels: summaries } in &Store::all(trace)? {
        let Some(&position) = positions.get(&(&counter.id.host, counter.id.device)) else {
            continue;
        };
        for (name, summary) in summaries {
            let (Some(&time_ns), Some((rule, value, formula))) =
                (kernels[position].times_ns.get(name), judge(counter, summary))
            else {
                continue;
            };
            let key = (position, name.clone(), rule == Rule::Imbalance);
            if worst.get(&key).is_some_and(|(other, _)| *other >= value) {
                continue;
            }
            let at_stake_ns = match rule {
                Rule::Imbalance => (time_ns as f64 * (1.0 - 1.0 / value)) as u64,
                _ => time_ns,
            };
            let scope = &scopes[position];
            let sql = sql(scope, counter, name, formula);
            let mut finding =
                scope.finding(rule, 0, &[("dispatches", summary.values.count())], sql);
            finding.evidence.insert("value".into(), Figure::Real(value));
            // The wall time of a counted run is mostly the counting.
            let of_ns = scope.timeline.wall.busy_ns();
            let (subject, counter) = (name.clone(), Some(counter.id.name.clone()));
            worst.insert(
                key,
                (
                    value,
                    Finding {
                        subject,
                        counter,
                        at_stake_ns: at_stake_ns.min(of_ns),
                        of_ns,
                        ..finding
                    },
                ),
            );
        }
    }
    Ok(worst.into_values().map(|(_, finding)| finding).collect())
}

/// The rule that the values break, the figure that shows it, and that in SQL.
fn judge(counter: &CounterInfo, summary: &Summary) -> Option<(Rule, f64, &'static str)> {
    let name = &*counter.id.name;
    let mean = summary.values.mean()?;
    let of_mean = if counter.is_share() { "avg(mean)" } else { "avg(total)" };
    let (rule, value, formula, least) = match () {
        () if MEMORY_SHARES.contains(&name) => {
            (Rule::MemoryBound, mean, of_mean, NEAR_PEAK_PERCENT)
        }
        () if COMPUTE_SHARES.contains(&name) => {
            (Rule::ComputeBound, mean, of_mean, NEAR_PEAK_PERCENT)
        }
        () if name == IMBALANCE => (Rule::Imbalance, mean, of_mean, MIN_IMBALANCE),
        () if LOADS.contains(&name) => {
            (Rule::Imbalance, summary.imbalance()?, "sum(peak) / sum(mean)", MIN_IMBALANCE)
        }
        () => return None,
    };
    (value >= least).then_some((rule, value, formula))
}

fn sql(scope: &Scope, counter: &CounterInfo, kernel: &Text, formula: &str) -> String {
    format!(
        "select count(*) as dispatches, {formula} as value
from (select sum(value) as total, avg(value) as mean, max(value) as peak
  from counters join kernels using (process, dispatch_id, device)
  where counters.{} and counter = {}
    and name is {}
  group by process, dispatch_id having count(value) = count(*))",
        scope.on_device(),
        literal(&Some(counter.id.name.clone())),
        literal(kernel)
    )
}
