//! The rows that the sweep needs, as small records in order of host and time.

use std::hash::BuildHasher;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};
use std::thread;

use foldhash::fast::FixedState;
use wavetap_trace::schema::{API_CALLS, COPIES, CPU_SAMPLES, KERNELS};
use wavetap_trace::{Rows, Texts, Trace};

use super::idle_samples::function_of;
use super::joined;
use super::step_markers::StepMarkers;
use crate::numbering::Numbering;
use crate::sorter::{Sorted, Sorter, Spill, read_step, write_step};
use crate::{Error, Text};

/// For each of the two sorters.
const SORT_BUDGET_BYTES: usize = 32 << 20;

/// A copy between host and device of fewer bytes costs more to start than to do.
pub(super) const TINY_COPY_BYTES: i64 = 64 << 10;

/// Stands for an unknown id.
pub(super) const NO_ID: i64 = i64::MIN;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    #[default]
    Compute,
    Communication,
    Copy,
    TinyCopy,
    PageableCopy,
    /// Any call but a wait, since any may be the launch of some work.
    Call,
    Wait,
    Step,
    Sample,
}

impl Kind {
    const ALL: [Self; 9] = [
        Self::Compute,
        Self::Communication,
        Self::Copy,
        Self::TinyCopy,
        Self::PageableCopy,
        Self::Call,
        Self::Wait,
        Self::Step,
        Self::Sample,
    ];

    pub(super) fn is_kernel(self) -> bool {
        matches!(self, Self::Compute | Self::Communication)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Event {
    pub(super) host: u32,
    pub(super) start_ns: i64,
    /// For a sample, the start plus its period.
    pub(super) end_ns: i64,
    pub(super) kind: Kind,
    /// The lane of work, and the thread of anything else.
    pub(super) owner: u32,
    pub(super) correlation: i64,
    /// For work a hash of its name, else a number in [`Events::texts`].
    pub(super) name: u32,
}

impl Event {
    pub(super) fn duration_ns(&self) -> u64 {
        self.end_ns.abs_diff(self.start_ns)
    }
}

impl Spill for Event {
    fn write(&self, previous: &Self, out: &mut impl Write) -> io::Result<()> {
        write_step(out, previous.host.into(), self.host.into())?;
        write_step(out, previous.start_ns, self.start_ns)?;
        write_step(out, self.start_ns, self.end_ns)?;
        write_step(out, previous.owner.into(), self.owner.into())?;
        write_step(out, previous.correlation, self.correlation)?;
        let [a, b, c, d] = self.name.to_le_bytes();
        out.write_all(&[self.kind as u8, a, b, c, d])
    }

    fn read(previous: &Self, input: &mut impl Read) -> io::Result<Self> {
        let host = read_step(input, previous.host.into())? as u32;
        let start_ns = read_step(input, previous.start_ns)?;
        let end_ns = read_step(input, start_ns)?;
        let owner = read_step(input, previous.owner.into())? as u32;
        let correlation = read_step(input, previous.correlation)?;
        let mut bytes = [0; 5];
        input.read_exact(&mut bytes)?;
        let [kind, name @ ..] = bytes;
        let (kind, name) = (Kind::ALL[usize::from(kind)], u32::from_le_bytes(name));
        Ok(Self { host, start_ns, end_ns, kind, owner, correlation, name })
    }
}

/// A stream of a process on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Lane {
    pub(super) host: u32,
    pub(super) device: i64,
    pub(super) process: i64,
    pub(super) stream: i64,
}

/// How much work a lane has, and when.
#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    pub(super) count: u64,
    pub(super) start_ns: i64,
    pub(super) end_ns: i64,
}

pub(super) struct Events {
    pub(super) work: Sorted<Event>,
    pub(super) on_host: Sorted<Event>,
    pub(super) hosts: Vec<Text>,
    pub(super) lanes: Vec<Lane>,
    pub(super) loads: Vec<Load>,
    /// The process and the tid.
    pub(super) threads: Vec<(i64, i64)>,
    /// The names of calls, and sampled stacks.
    pub(super) texts: Vec<Text>,
    pub(super) step_markers: StepMarkers,
}

type Hosts = Mutex<Numbering<Text>>;

impl Events {
    pub(super) fn of(trace: &Trace) -> Result<Self, Error> {
        let hosts = &Hosts::default();
        let (work, on_host) = thread::scope(|scope| {
            let on_host = scope.spawn(|| OnHost::of(trace, hosts));
            (Work::of(trace, hosts), joined(on_host))
        });
        let (work, mut on_host) = (work?, on_host?);

        let step_markers = StepMarkers::of(trace, &work.lanes.values, &work.loads)?;
        step_markers.for_each(trace, |host, process, start_ns, end_ns| {
            let owner = on_host.threads.number((process, NO_ID)) as u32;
            let step =
                Event { host, start_ns, end_ns, kind: Kind::Step, owner, ..Event::default() };
            on_host.sorter.push(step)
        })?;
        Ok(Self {
            work: work.sorter.finish()?,
            on_host: on_host.sorter.finish()?,
            hosts: std::mem::take(&mut hosts.lock().expect("a panic was passed on").values),
            lanes: work.lanes.values,
            loads: work.loads,
            threads: on_host.threads.values,
            texts: on_host.texts.values,
            step_markers,
        })
    }
}

/// How the names of NCCL's and RCCL's kernels begin.
pub(super) const COMMUNICATION_PREFIXES: [&str; 3] = ["nccl", "rccl", "msccl"];

/// Whether a kernel of this name is NCCL's or RCCL's.
pub fn is_communication(name: &str) -> bool {
    let name = name.strip_prefix("void ").unwrap_or(name);
    COMMUNICATION_PREFIXES.iter().any(|library| name.starts_with(library))
}

/// Whether the only purpose of a call is to block until the device has come to some point.
fn is_wait(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["synchronize", "clfinish", "clwaitforevents", "signal_wait"].iter().any(|it| name.contains(it))
}

/// A value for each row, computed once for each of the column's texts.
pub(super) fn by_text<T: Copy>(
    texts: &Texts,
    mut value_of: impl FnMut(Option<&Arc<str>>) -> T,
) -> impl Fn(usize) -> T {
    let values: Vec<_> = texts.distinct().iter().map(|text| value_of(Some(text))).collect();
    let codes = texts.codes();
    let of_null = codes.contains(&None).then(|| value_of(None));
    move |row| match codes[row] {
        Some(code) => values[code as usize],
        None => of_null.expect("this row is NULL"),
    }
}

/// Positions in every scan.
const HOST: usize = 0;
const PROCESS: usize = 1;
const NAME: usize = 2;
const START: usize = 3;
const END: usize = 4;

fn host_numbers(rows: &Rows, hosts: &Hosts) -> impl Fn(usize) -> u32 {
    by_text(rows.texts(HOST), |host| {
        hosts.lock().expect("a panic is passed on").number(host.cloned()) as u32
    })
}

struct Work {
    sorter: Sorter<Event>,
    lanes: Numbering<Lane>,
    loads: Vec<Load>,
}

impl Work {
    fn of(trace: &Trace, hosts: &Hosts) -> Result<Self, Error> {
        let sorter = Sorter::new(SORT_BUDGET_BYTES);
        let mut work = Self { sorter, lanes: Numbering::default(), loads: Vec::new() };
        let columns = |name| {
            ["host", "process", name, "start_ns", "end_ns", "correlation_id", "device", "stream"]
        };
        for rows in trace.scan(KERNELS, &columns("name")) {
            let rows = rows?;
            let kinds = by_text(rows.texts(NAME), |name| match name {
                Some(name) if is_communication(name) => Kind::Communication,
                _ => Kind::Compute,
            });
            work.add(&rows, hosts, kinds)?;
        }
        let more = ["bytes", "source_memory", "destination_memory"];
        for rows in trace.scan(COPIES, &[&columns("direction")[..], &more].concat()) {
            let rows = rows?;
            let crosses = by_text(rows.texts(NAME), |direction| {
                matches!(direction.map(|it| &**it), Some("host_to_device" | "device_to_host"))
            });
            let is_pageable =
                |row| [9, 10].iter().any(|&it| rows.texts(it).get(row) == Some("pageable"));
            work.add(&rows, hosts, |row| match rows.ints(8)[row].filter(|_| crosses(row)) {
                Some(..TINY_COPY_BYTES) => Kind::TinyCopy,
                Some(_) if is_pageable(row) => Kind::PageableCopy,
                _ => Kind::Copy,
            })?;
        }
        Ok(work)
    }

    fn add(&mut self, rows: &Rows, hosts: &Hosts, kind: impl Fn(usize) -> Kind) -> io::Result<()> {
        let host = host_numbers(rows, hosts);
        let name = by_text(rows.texts(NAME), |name| FixedState::default().hash_one(name) as u32);
        let [processes, starts, ends, correlations, devices, streams] =
            [PROCESS, START, END, 5, 6, 7].map(|column| rows.ints(column));
        for row in 0..rows.len() {
            let (Some(device), Some(start_ns), Some(end_ns)) =
                (devices[row], starts[row], ends[row])
            else {
                continue;
            };
            if end_ns < start_ns {
                continue;
            }
            let [process, stream, correlation] =
                [processes[row], streams[row], correlations[row]].map(|id| id.unwrap_or(NO_ID));
            let host = host(row);
            let lane = self.lanes.number(Lane { host, device, process, stream });
            if lane == self.loads.len() {
                self.loads.push(Load { count: 0, start_ns, end_ns });
            }
            let load = &mut self.loads[lane];
            load.count += 1;
            (load.start_ns, load.end_ns) = (load.start_ns.min(start_ns), load.end_ns.max(end_ns));
            let (kind, owner, name) = (kind(row), lane as u32, name(row));
            self.sorter.push(Event { host, start_ns, end_ns, kind, owner, correlation, name })?;
        }
        Ok(())
    }
}

struct OnHost {
    sorter: Sorter<Event>,
    threads: Numbering<(i64, i64)>,
    texts: Numbering<Text>,
}

impl OnHost {
    /// Past this many distinct stacks, a sample keeps only its innermost frame.
    const MAX_STACKS: usize = 20_000;

    fn of(trace: &Trace, hosts: &Hosts) -> Result<Self, Error> {
        let sorter = Sorter::new(SORT_BUDGET_BYTES);
        let mut this = Self { sorter, threads: Numbering::default(), texts: Numbering::default() };
        let columns = ["host", "process", "name", "start_ns", "end_ns", "tid", "correlation_id"];
        for rows in trace.scan(API_CALLS, &columns) {
            let rows = rows?;
            let call = by_text(rows.texts(NAME), |name| {
                let kind = if name.is_some_and(|it| is_wait(it)) { Kind::Wait } else { Kind::Call };
                (kind, this.texts.number(name.cloned()) as u32)
            });
            let (ends, correlations) = (rows.ints(END), rows.ints(6));
            Self::add(&mut this.sorter, &mut this.threads, &rows, hosts, |row, event| {
                let (kind, name) = call(row);
                let end_ns = ends[row].unwrap_or(event.start_ns);
                Event {
                    kind,
                    name,
                    end_ns,
                    correlation: correlations[row].unwrap_or(NO_ID),
                    ..event
                }
            })?;
        }
        let columns = ["host", "process", "stack", "time_ns", "period_ns", "tid"];
        for rows in trace.scan(CPU_SAMPLES, &columns) {
            let rows = rows?;
            let stack = by_text(rows.texts(NAME), |stack| {
                let stack = stack.cloned();
                let is_full = this.texts.values.len() >= Self::MAX_STACKS;
                let innermost = || function_of(stack.as_deref()?).map(Arc::from);
                let is_kept = !is_full || this.texts.find(&stack).is_some();
                this.texts.number(if is_kept { stack.clone() } else { innermost() }) as u32
            });
            Self::add(&mut this.sorter, &mut this.threads, &rows, hosts, |row, event| {
                let end_ns = event.start_ns.saturating_add(rows.ints(END)[row].unwrap_or(0));
                Event { kind: Kind::Sample, name: stack(row), end_ns, ..event }
            })?;
        }
        Ok(this)
    }

    fn add(
        sorter: &mut Sorter<Event>,
        threads: &mut Numbering<(i64, i64)>,
        rows: &Rows,
        hosts: &Hosts,
        complete: impl Fn(usize, Event) -> Event,
    ) -> io::Result<()> {
        let host = host_numbers(rows, hosts);
        let [processes, starts, tids] = [PROCESS, START, 5].map(|column| rows.ints(column));
        for row in 0..rows.len() {
            let Some(start_ns) = starts[row] else { continue };
            let thread = (processes[row].unwrap_or(NO_ID), tids[row].unwrap_or(NO_ID));
            let owner = threads.number(thread) as u32;
            let event =
                complete(row, Event { host: host(row), start_ns, owner, ..Event::default() });
            sorter.push(Event { end_ns: event.end_ns.max(start_ns), ..event })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn events_come_back_from_disk_in_order_and_more_than_once(
            fields in vec((0..3u32, any::<[i64; 3]>(), any::<[u32; 2]>(), 0..Kind::ALL.len()), 0..50),
        ) {
            let (mut events, mut sorter) = (Vec::new(), Sorter::new(300));
            for (host, [start_ns, end_ns, correlation], [owner, name], kind) in fields {
                let kind = Kind::ALL[kind];
                let event = Event { host, start_ns, end_ns, kind, owner, correlation, name };
                events.push(event);
                sorter.push(event)?;
            }
            events.sort();
            let sorted = sorter.finish()?;
            for _ in 0..2 {
                let mut items = sorted.iter()?;
                let found: Vec<_> = std::iter::from_fn(|| items.next_if(|_| true).unwrap()).collect();
                prop_assert_eq!(&found, &events);
            }
        }
    }
}
