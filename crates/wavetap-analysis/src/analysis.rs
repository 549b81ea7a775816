//! All that a report says about a trace.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::{panic, thread};

use foldhash::HashMap;
use wavetap_trace::Trace;
use wavetap_trace::schema::{self, DEVICES, RUNTIME_INITS, Table};

use crate::counters::{Series, Store};
use crate::ranks::{Gathered, Ranks};
use crate::recording::Recording;
use crate::row::collect;
use crate::tally::Tally;
use crate::{Clocks, Error, Group, Kind, LooseEnds, Text, Usage, Verdict};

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
    /// The most time that any one process ran with recording off.
    pub paused_ns: u64,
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
#[derive(Debug)]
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
    /// Reads the trace once, each large table on a thread of its own.
    pub fn of(trace: &Trace) -> Result<Self, Error> {
        let clocks = &Clocks::of(trace)?;
        let (mut tally, gathered) = thread::scope(|scope| {
            let gathered = scope.spawn(|| Gathered::of(trace));
            let others = [Kind::Copy, Kind::Call, Kind::Marker]
                .map(|kind| scope.spawn(move || Tally::of(trace, kind, clocks)));
            let mut tally = Tally::of(trace, Kind::Kernel, clocks)?;
            for other in others {
                tally.merge(other.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?)?;
            }
            Ok::<_, Error>((
                tally,
                gathered.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?,
            ))
        })?;

        let recording = Recording::of(trace)?;
        for process in &recording.processes {
            let times = process.start_ns.into_iter().chain(process.end_ns);
            tally.extend_to(times.map(|time| time.saturating_add(clocks.offset_ns(&process.host))));
        }
        let first = recording.processes.iter().min_by_key(|it| it.start_ns.unwrap_or(i64::MAX));
        let runtimes = collect(trace, RUNTIME_INITS, &["runtime"], |row| row.text("runtime"))?;

        let mut groups = std::mem::take(&mut tally.groups);
        let rank = |group: &Group| Reverse((group.durations.total_ns(), group.count()));
        for groups in &mut groups {
            groups.sort_unstable_by(|a, b| (rank(a), &a.name).cmp(&(rank(b), &b.name)));
        }
        let verdict = Verdict::of(trace)?;
        Ok(Self {
            command: first.and_then(|process| process.command.clone()),
            processes: recording.processes.len(),
            runtimes: runtimes.into_iter().flatten().collect(),
            records: RECORD_TABLES.iter().map(|table| trace.rows(table)).sum(),
            bytes: trace.bytes(),
            start_ns: tally.extent.map(|(first, _)| first),
            duration_ns: tally.extent.map(|(first, last)| last.abs_diff(first)),
            paused_ns: recording.paused_ns(),
            loose_ends: LooseEnds::of(trace, &groups, &verdict)?,
            ranks: Ranks::in_view_of(gathered, &verdict, recording.paused_ns(), clocks),
            verdict,
            devices: devices(trace, tally, &recording)?,
            stores: Store::all(trace)?,
            series: Series::all(trace)?,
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

fn devices(trace: &Trace, mut tally: Tally, recording: &Recording) -> Result<Vec<Device>, Error> {
    let listed = collect(trace, DEVICES, &["host", "device", "name", "vendor", "node"], |row| {
        // AMD's tools list the host's processors, which run no kernels, among the devices.
        let is_processor =
            row.int("node").is_some() && row.text("vendor").as_deref() == Some("cpu");
        let device = row.int("device").filter(|_| !is_processor)?;
        Some(((row.text("host"), device), row.text("name")))
    })?;
    let names: HashMap<_, _> =
        listed.into_iter().flatten().map(|(id, name)| (tally.device_number(id), name)).collect();

    let mut ids: Vec<_> = tally.devices.into_iter().collect();
    ids.sort_unstable_by_key(|&(_, number)| number);
    let hosts: BTreeSet<_> = ids.iter().map(|((host, _), _)| host.clone()).collect();
    let spans: HashMap<_, _> = hosts.iter().map(|host| (host, recording.on_host(host))).collect();
    let recorded: Vec<_> = ids.iter().map(|((host, _), _)| &spans[host]).collect();
    let usages = tally.activity.usage(&recorded)?;

    ids.sort_unstable();
    let devices = ids.into_iter().map(|((host, device), number)| {
        let name = names.get(&number).cloned().flatten();
        Device { host, device, name, usage: usages[number as usize] }
    });
    Ok(devices.collect())
}
