//! All that a report says about a trace.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wavetap_trace::Trace;
use wavetap_trace::schema::RUNTIME_INITS;

use crate::counters::{Series, Store};
use crate::explain::Explanation;
use crate::ranks::Ranks;
use crate::recording::{Coverage, Recording};
use crate::row::collect;
use crate::{Clocks, Error, Group, Kind, LooseEnds, Measures, Text, Usage, Verdict};

/// Where the time went.
#[derive(Debug)]
pub struct Analysis {
    /// The command of the process that started first.
    pub command: Text,
    /// How many process images there were.
    pub processes: usize,
    /// The runtimes that came up.
    pub runtimes: BTreeSet<Arc<str>>,
    /// How many events were recorded.
    pub records: u64,
    /// The size of the Parquet files.
    pub bytes: u64,
    /// The first time of any process, kernel, copy, call or marker, on the common clock.
    pub start_ns: Option<i64>,
    /// From that to the last such time.
    pub duration_ns: Option<u64>,
    /// Of the process that ran longest with recording off.
    pub coverage: Coverage,
    /// What is missing.
    pub verdict: Verdict,
    /// What was under way at the end.
    pub loose_ends: LooseEnds,
    /// How the ranks of a job compare.
    pub ranks: Ranks,
    /// Those that were listed or used, by host and number.
    pub devices: Vec<Device>,
    /// The counters that were read for kernels.
    pub stores: Vec<Store>,
    /// The counters that were sampled over time.
    pub series: Vec<Series>,
    groups: [Vec<Group>; Kind::ALL.len()],
}

/// A device and how it spent its time.
#[derive(Debug, Serialize, Deserialize)]
pub struct Device {
    /// The host that it is part of.
    pub host: Text,
    /// Its number on that host.
    pub device: i64,
    /// Its name in `devices`.
    pub name: Text,
    /// All zero if no work on it has a duration.
    pub usage: Usage,
}

impl Analysis {
    /// Reads the whole trace here.
    pub fn of(trace: &Trace) -> Result<Self, Error> {
        let verdict = Verdict::of(trace)?;
        let measures = Measures::of(trace, Measures::seeks_unseen(trace, &verdict))?;
        Self::from_measures(trace, verdict, measures)
    }

    /// With its explanation, in less time than the two take apart.
    pub fn explained(trace: &Trace) -> Result<(Self, Explanation), Error> {
        let verdict = Verdict::of(trace)?;
        let seeks_unseen = Measures::seeks_unseen(trace, &verdict);
        let (measures, explanation) = Measures::explained(trace, seeks_unseen)?;
        Ok((Self::from_measures(trace, verdict, measures)?, explanation))
    }

    /// Reads only the small tables.
    pub fn from_measures(
        trace: &Trace,
        verdict: Verdict,
        measures: Measures,
    ) -> Result<Self, Error> {
        let Measures { records, extent, mut groups, devices, stores, series, loose_ends, gathered } =
            measures;
        let (clocks, recording) = (&Clocks::of(trace)?, Recording::of(trace)?);
        let lives = recording.processes.iter().flat_map(|process| {
            let times = process.start_ns.into_iter().chain(process.end_ns);
            times.map(|time| time.saturating_add(clocks.offset_ns(&process.host)))
        });
        let times = lives.chain(extent.into_iter().flat_map(<[_; 2]>::from));
        let extent = times.clone().min().zip(times.max());
        let first = recording.processes.iter().min_by_key(|it| it.start_ns.unwrap_or(i64::MAX));
        let runtimes = collect(trace, RUNTIME_INITS, &["runtime"], |row| row.text("runtime"))?;

        let rank = |group: &Group| Reverse((group.durations.total_ns(), group.count()));
        for groups in &mut groups {
            groups.sort_unstable_by(|a, b| (rank(a), &a.name).cmp(&(rank(b), &b.name)));
        }
        Ok(Self {
            command: first.and_then(|process| process.command.clone()),
            processes: recording.processes.len(),
            runtimes: runtimes.into_iter().flatten().collect(),
            records,
            bytes: trace.bytes(),
            start_ns: extent.map(|(first, _)| first),
            duration_ns: extent.map(|(first, last)| last.abs_diff(first)),
            coverage: recording.coverage(),
            loose_ends,
            ranks: Ranks::in_view_of(gathered, &verdict, &recording, clocks),
            verdict,
            devices,
            stores,
            series,
            groups,
        })
    }

    /// The groups of a kind, the greatest total first.
    pub fn groups(&self, kind: Kind) -> &[Group] {
        &self.groups[kind as usize]
    }

    /// Whether there is any sign of a runtime that drives a device.
    pub fn saw_gpu_runtime(&self) -> bool {
        let drives_devices = |runtime: &Arc<str>| !matches!(&**runtime, "nvtx" | "roctx");
        !self.devices.is_empty() || self.runtimes.iter().any(drives_devices)
    }
}
