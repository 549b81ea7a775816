//! What one trace brings to a comparison.
//!
//! Neighbouring steps are alike, since clocks and load drift. So the observations are the means of
//! a few long batches of steps, which keeps an interval from being too narrow.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use wavetap_trace::Trace;
use wavetap_trace::schema::{API_CALLS, COPIES, KERNELS, MARKERS, RUNTIME_INITS};

use super::estimate::{Estimate, Noise};
use crate::explain::{Breakdown, Cause, Explanation, Step, StepSource, Steps, without_step_number};
use crate::row::collect;
use crate::{Analysis, Clocks, Coverage, Error, Kind, Statistics, Text, for_each_row};

const MAX_BATCHES: usize = 20;

/// The kinds that have a duration.
pub(super) const KINDS: [Kind; 4] = [Kind::Kernel, Kind::Copy, Kind::Call, Kind::Marker];

/// A trace, reduced to what [`Diff`](super::Diff) needs.
#[derive(Debug)]
pub struct Run {
    pub(super) name: String,
    pub(super) is_complete: bool,
    pub(super) coverage: Coverage,
    pub(super) has_counters: bool,
    /// How many of each name did work.
    pub(super) devices: BTreeMap<Text, usize>,
    pub(super) versions: BTreeMap<Arc<str>, BTreeSet<i64>>,
    pub(super) whole: Figures,
    pub(super) stepped: Option<Stepped>,
}

#[derive(Debug)]
pub(super) struct Stepped {
    pub(super) source: StepSource,
    /// Warm-up included.
    pub(super) all_steps: u64,
    pub(super) compared_steps: usize,
    pub(super) figures: Figures,
}

/// In nanoseconds, for a step or for the whole run.
#[derive(Debug, Default)]
pub(super) struct Figures {
    /// The mean over the devices: all of the wall time, then each [`Cause`]. Empty without devices.
    pub(super) wall: Vec<Estimate>,
    /// The time of each name, and how often it came.
    pub(super) names: HashMap<(Kind, Text), (Estimate, f64)>,
    /// What shares are taken of: the wall time of all devices, or else that of the trace.
    pub(super) span_ns: f64,
}

impl Run {
    /// `name` is what warnings call it.
    pub fn of(trace: &Trace, name: String) -> Result<Self, Error> {
        let (analysis, explanation) = Analysis::explained(trace)?;
        let mut devices = BTreeMap::new();
        for device in analysis.devices.iter().filter(|it| it.usage.busy_ns > 0) {
            *devices.entry(device.name.clone()).or_default() += 1;
        }
        let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
        let inits = collect(trace, RUNTIME_INITS, &["runtime", "version"], |row| {
            row.text("runtime").zip(row.int("version"))
        })?;
        for (runtime, version) in inits.into_iter().flatten() {
            versions.entry(runtime).or_default().insert(version);
        }
        Ok(Self {
            name,
            is_complete: analysis.verdict.is_complete(),
            coverage: analysis.coverage,
            has_counters: analysis.groups(Kind::Kernel).iter().any(|it| it.serialised > Some(0)),
            devices,
            versions,
            whole: whole(&analysis, &explanation),
            stepped: stepped(trace, &explanation)?,
        })
    }
}

fn whole(analysis: &Analysis, explanation: &Explanation) -> Figures {
    let walls: Vec<_> = explanation.devices.iter().map(|it| (it.wall, 1)).collect();
    let wall = wall(&[walls]);
    let mut names = HashMap::<_, Statistics>::default();
    for kind in KINDS {
        for group in analysis.groups(kind) {
            names.entry((kind, family(kind, &group.name))).or_default().merge(&group.durations);
        }
    }
    let total = |durations: Statistics| {
        let count = durations.count() as f64;
        let noise = |stddev: f64| Noise { variance: stddev.powi(2) * count, freedom: count - 1.0 };
        let mean = durations.total_ns() as f64;
        (Estimate { mean, noise: durations.stddev_ns().map(noise) }, count)
    };
    let names = names.into_iter().map(|(key, durations)| (key, total(durations))).collect();
    let of_devices = wall.first().map(|it| it.mean * explanation.devices.len() as f64);
    Figures { span_ns: of_devices.unwrap_or(analysis.duration_ns.unwrap_or(0) as f64), wall, names }
}

/// Ranges that differ only in a step's number are one name.
fn family(kind: Kind, name: &Text) -> Text {
    match name.as_deref().filter(|_| kind == Kind::Marker).map(without_step_number) {
        Some(Cow::Owned(family)) => Some(family.into()),
        _ => name.clone(),
    }
}

/// Each batch has, for each device, a sum of steps and how many they are.
fn wall(batches: &[Vec<(Breakdown, usize)>]) -> Vec<Estimate> {
    let estimate = |part: &dyn Fn(&Breakdown) -> u64| {
        let mean = |batch: &Vec<(Breakdown, usize)>| {
            let each = batch.iter().map(|(sum, steps)| part(sum) as f64 / *steps as f64);
            each.sum::<f64>() / batch.len() as f64
        };
        Estimate::of(&Vec::from_iter(batches.iter().map(mean)))
    };
    if batches[0].is_empty() {
        return Vec::new();
    }
    let causes = Cause::ALL.map(|cause| estimate(&|wall| wall[cause]));
    [estimate(&Breakdown::total_ns)].into_iter().chain(causes).collect()
}

fn stepped(trace: &Trace, explanation: &Explanation) -> Result<Option<Stepped>, Error> {
    let devices = explanation.devices.iter().filter_map(|it| Some((&it.host, it.steps.as_ref()?)));
    let devices: Vec<(&Text, &Steps)> = devices.filter(|it| it.1.steady().len() > 1).collect();
    let Some(fewest) = devices.iter().map(|it| it.1.steady().len()).min() else { return Ok(None) };
    let count = fewest.min(MAX_BATCHES);
    let sum = |steps: &[Step]| {
        let mut sum = Breakdown::default();
        steps.iter().for_each(|step| sum += step.wall);
        (sum, steps.len())
    };
    let of_devices = |at| devices.iter().map(|it| sum(batch(it.1, at, count))).collect();
    let wall = wall(&Vec::from_iter((0..count).map(of_devices)));

    // The first device's steps cut the time of all rows.
    let (clocks, (host, steps)) = (Clocks::of(trace)?, devices[0]);
    let batches: Vec<_> = (0..count).map(|at| batch(steps, at, count)).collect();
    let last_ns = steps.steady().last().map(|step| step.end_ns);
    let edges = batches.iter().map(|batch| batch[0].start_ns).chain(last_ns);
    let edges_ns: Vec<_> = edges.map(|it| it.saturating_add(clocks.offset_ns(host))).collect();
    let compared_steps = steps.steady().len();
    let mut names = HashMap::default();
    for kind in KINDS {
        for (name, (times_ns, began)) in by_batch(trace, kind, &edges_ns, &clocks)? {
            let each = times_ns.iter().zip(&batches).map(|(ns, batch)| ns / batch.len() as f64);
            let time = Estimate::of(&Vec::from_iter(each));
            names.insert((kind, name), (time, began as f64 / compared_steps as f64));
        }
    }
    let figures = Figures { span_ns: wall[0].mean * devices.len() as f64, wall, names };
    let (source, all_steps) = (steps.source.clone(), steps.warm_up + steps.count);
    Ok(Some(Stepped { source, all_steps, compared_steps, figures }))
}

fn batch(steps: &Steps, at: usize, count: usize) -> &[Step] {
    let steady = steps.steady();
    &steady[at * steady.len() / count..(at + 1) * steady.len() / count]
}

/// For each name: its time between each edge and the next, and how many rows began between them.
fn by_batch(
    trace: &Trace,
    kind: Kind,
    edges_ns: &[i64],
    clocks: &Clocks,
) -> Result<HashMap<Text, (Vec<f64>, u64)>, Error> {
    let (table, name) = match kind {
        Kind::Kernel => (KERNELS, "name"),
        Kind::Copy => (COPIES, "direction"),
        Kind::Call => (API_CALLS, "name"),
        Kind::Marker | Kind::Mark => (MARKERS, "name"),
    };
    let (first_ns, last_ns) = (edges_ns[0], edges_ns[edges_ns.len() - 1]);
    let mut names = HashMap::default();
    for_each_row(trace, table, &["host", name, "start_ns", "end_ns"], |row| {
        let Some((start, end)) = row.int("start_ns").zip(row.int("end_ns")) else { return Ok(()) };
        let offset_ns = clocks.offset_ns(&row.text("host"));
        let (start_ns, end_ns) = (start.saturating_add(offset_ns), end.saturating_add(offset_ns));
        if start_ns < last_ns && end_ns >= first_ns.max(start_ns) {
            let new = || (vec![0.0; edges_ns.len() - 1], 0);
            let (times_ns, began) = names.entry(family(kind, &row.text(name))).or_insert_with(new);
            *began += u64::from(start_ns >= first_ns);
            for (time_ns, edges) in times_ns.iter_mut().zip(edges_ns.windows(2)) {
                *time_ns +=
                    end_ns.min(edges[1]).saturating_sub(start_ns.max(edges[0])).max(0) as f64;
            }
        }
        Ok::<_, Error>(())
    })?;
    Ok(names)
}
