//! What an analysis takes from the large tables. Those of different hosts merge.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wavetap_trace::Trace;
use wavetap_trace::schema::{self, DEVICES, KERNELS, Table};

use crate::counters::{Series, Store};
use crate::explain::{Explanation, Timeline, rough_timelines};
use crate::ranks::Gathered;
use crate::row::collect;
use crate::tally::{Tally, hull};
use crate::{Clocks, Device, Error, Group, Kind, LooseEnds, Usage, Verdict, parallel};

/// The tables whose rows count as records. The others describe the run.
const RECORD_TABLES: [&Table; 8] = [
    schema::API_CALLS,
    schema::MARKERS,
    schema::KERNELS,
    schema::COPIES,
    schema::ALLOCATIONS,
    schema::COLLECTIVES,
    schema::COUNTERS,
    schema::SAMPLES,
];

/// Of a trace, or of all processes of some of its hosts.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Measures {
    pub(crate) records: u64,
    /// The first and last time of any kernel, copy, call or marker, on the common clock.
    pub(crate) extent: Option<(i64, i64)>,
    pub(crate) groups: [Vec<Group>; Kind::ALL.len()],
    pub(crate) devices: Vec<Device>,
    pub(crate) stores: Vec<Store>,
    pub(crate) series: Vec<Series>,
    pub(crate) loose_ends: LooseEnds,
    pub(crate) gathered: Gathered,
}

impl Measures {
    /// Whether launches without a kernel are worth a search. The kernels of a damaged file were
    /// seen, and are in the verdict already.
    pub fn seeks_unseen(whole: &Trace, verdict: &Verdict) -> bool {
        let mut damaged = whole.damage().iter().filter_map(|damage| damage.table);
        !verdict.is_complete() && !damaged.any(|table| table.index == KERNELS.index)
    }

    pub(crate) fn of(trace: &Trace, seeks_unseen: bool) -> Result<Self, Error> {
        let (measures, timelines) = parallel::both(
            || Self::without_devices(trace, seeks_unseen),
            || rough_timelines(trace),
        );
        Ok(Self { devices: devices(trace, &timelines?)?, ..measures? })
    }

    /// The measures and the explanation, which share some work.
    pub fn explained(trace: &Trace, seeks_unseen: bool) -> Result<(Self, Explanation), Error> {
        let (measures, explanation) = parallel::both(
            || Self::without_devices(trace, seeks_unseen),
            || Explanation::of(trace),
        );
        let (measures, explanation) = (measures?, explanation?);
        Ok((Self { devices: devices(trace, &explanation.devices)?, ..measures }, explanation))
    }

    fn without_devices(trace: &Trace, seeks_unseen: bool) -> Result<Self, Error> {
        let clocks = &Clocks::of(trace)?;
        let (tally, gathered) = parallel::both(|| Tally::of(trace, clocks), || Gathered::of(trace));
        let Tally { groups, extent, .. } = tally?;
        Ok(Self {
            records: records(trace),
            extent,
            loose_ends: LooseEnds::of(trace, &groups, seeks_unseen)?,
            devices: Vec::new(),
            stores: Store::all(trace)?,
            series: Series::all(trace)?,
            groups,
            gathered: gathered?,
        })
    }

    /// Whether these are of exactly the records of `whole`.
    pub fn cover(&self, whole: &Trace) -> bool {
        self.records == records(whole)
    }

    /// Takes in those of other hosts.
    pub fn merge(&mut self, other: Self) {
        self.records += other.records;
        self.extent = hull(self.extent, other.extent);
        for (groups, others) in self.groups.iter_mut().zip(other.groups) {
            groups.extend(others);
            join(groups, |group| group.name.clone(), Group::merge);
        }
        // Each share lists the devices of all hosts, and has used only its own.
        self.devices.extend(other.devices);
        let add = |sum: &mut Device, more: &Device| sum.usage = sum.usage.max(more.usage);
        join(&mut self.devices, |device| (device.host.clone(), device.device), add);
        self.stores.extend(other.stores);
        self.stores.sort_by(|a, b| a.counter.id.rank().cmp(&b.counter.id.rank()));
        self.series.extend(other.series);
        self.series.sort_by(|a, b| a.counter.id.rank().cmp(&b.counter.id.rank()));
        self.loose_ends.merge(other.loose_ends);
        self.gathered.merge(other.gathered);
    }
}

/// Sorts `items` by `key`, and adds those with the same one to the first of them.
pub(crate) fn join<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K, add: impl Fn(&mut T, &T)) {
    items.sort_by_key(&key);
    items.dedup_by(|next, kept| (key(next) == key(kept)).then(|| add(kept, next)).is_some());
}

fn records(trace: &Trace) -> u64 {
    RECORD_TABLES.iter().map(|table| trace.rows(table)).sum()
}

/// Those that are listed or have a timeline.
fn devices(trace: &Trace, timelines: &[Timeline]) -> Result<Vec<Device>, Error> {
    let listed = collect(trace, DEVICES, &["host", "device", "name", "vendor", "node"], |row| {
        // AMD's tools list the host's processors, which run no kernels, among the devices.
        let is_processor =
            row.int("node").is_some() && row.text("vendor").as_deref() == Some("cpu");
        let device = row.int("device").filter(|_| !is_processor)?;
        Some(((row.text("host"), device), row.text("name")))
    })?;
    let listed = listed.into_iter().flatten().map(|(id, name)| (id, (name, Usage::default())));
    let mut devices = BTreeMap::from_iter(listed);
    for timeline in timelines {
        devices.entry((timeline.host.clone(), timeline.device)).or_default().1 =
            Usage::of(timeline);
    }
    let devices = devices.into_iter();
    Ok(devices
        .map(|((host, device), (name, usage))| Device { host, device, name, usage })
        .collect())
}
