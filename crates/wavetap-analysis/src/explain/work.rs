//! The kernels and copies of a trace, as events.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use wavetap_trace::schema::{COPIES, KERNELS};
use wavetap_trace::{Rows, Trace};

use super::events::{Event, Hosts, Kind, NO_ID, TINY_COPY_BYTES, by_text, is_communication};
use super::timely::{self, Stream, Time};
use crate::Error;
use crate::floors::Floors;
use crate::numbering::Numbering;

/// The first columns of every scan here.
const PLACING: [&str; 6] = ["host", "process", "device", "stream", "start_ns", "end_ns"];
const CORRELATION: usize = 6;
const NAME: usize = 7;
const BYTES: usize = 8;
const MEMORIES: [usize; 2] = [9, 10];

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

impl Load {
    #[inline]
    pub(super) fn add(&mut self, other: Self) {
        self.count += other.count;
        self.start_ns = self.start_ns.min(other.start_ns);
        self.end_ns = self.end_ns.max(other.end_ns);
    }
}

/// The work that has a device and a duration.
pub(super) struct Work<'a> {
    trace: &'a Trace,
    pub(super) hosts: &'a Hosts,
    pub(super) lanes: Numbering<Lane>,
    /// By lane.
    pub(super) loads: Vec<Load>,
    floors: Floors<Time>,
}

impl<'a> Work<'a> {
    pub(super) fn of(trace: &'a Trace, hosts: &'a Hosts) -> Result<Self, Error> {
        let (mut lanes, mut loads) = (Numbering::default(), Vec::<Load>::new());
        let mut floors = Floors::default();
        for part in [KERNELS, COPIES].iter().flat_map(|it| trace.scan(it, &PLACING).split(1)) {
            let least = part.map(|rows| {
                let mut least = None;
                for_each(&rows?, hosts, &mut lanes, |_, event| {
                    let load = Load { count: 1, start_ns: event.start_ns, end_ns: event.end_ns };
                    match loads.get_mut(event.owner as usize) {
                        Some(earlier) => earlier.add(load),
                        None => loads.push(load),
                    }
                    timely::note(&mut least, &event);
                });
                Ok(least)
            });
            floors.add_part(&least.collect::<Result<Vec<_>, Error>>()?);
        }
        Ok(Self { trace, hosts, lanes, loads, floors })
    }

    /// Reads it all again, in order of host and time.
    pub(super) fn in_order<T>(
        &self,
        visit: impl FnOnce(&mut Stream) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let copy = ["correlation_id", "direction", "bytes", "source_memory", "destination_memory"];
        let tables = [(KERNELS, &["correlation_id", "name"][..], false), (COPIES, &copy, true)];
        let parts = tables.into_iter().flat_map(|(table, more, is_copy)| {
            let parts = self.trace.scan(table, &[&PLACING, more].concat()).split(1).into_iter();
            parts.map(move |part| part.map(move |rows| rows.map(|rows| (rows, is_copy))))
        });
        let mut lanes = self.lanes.clone();
        let convert = |(rows, is_copy): (Rows, bool), events: &mut Vec<Event>| {
            let named = by_text(rows.texts(NAME), |name| {
                let kind = match name.map(|it| &**it) {
                    Some("host_to_device" | "device_to_host") if is_copy => None,
                    _ if is_copy => Some(Kind::Copy),
                    Some(name) if is_communication(name) => Some(Kind::Communication),
                    _ => Some(Kind::Compute),
                };
                (kind, FixedState::default().hash_one(name) as u32)
            });
            let correlations = rows.ints(CORRELATION);
            events.reserve(rows.len());
            for_each(&rows, self.hosts, &mut lanes, |row, event| {
                let ((kind, name), correlation) = (named.at(row), correlations[row]);
                let kind = kind.unwrap_or_else(|| kind_of_crossing(&rows, row));
                events.push(Event {
                    kind,
                    name,
                    correlation: correlation.unwrap_or(NO_ID),
                    ..event
                });
            });
        };
        timely::read(&self.floors, parts.collect(), convert, visit)
    }
}

/// Of a copy between host and device.
fn kind_of_crossing(rows: &Rows, row: usize) -> Kind {
    let is_pageable = |&column| rows.texts(column).get(row) == Some("pageable");
    match rows.ints(BYTES)[row] {
        Some(..TINY_COPY_BYTES) => Kind::TinyCopy,
        Some(_) if MEMORIES.iter().any(is_pageable) => Kind::PageableCopy,
        _ => Kind::Copy,
    }
}

/// Visits each row that is work, with the event that [`PLACING`] gives.
#[inline]
fn for_each(
    rows: &Rows,
    hosts: &Hosts,
    lanes: &mut Numbering<Lane>,
    mut visit: impl FnMut(usize, Event),
) {
    let hosts = hosts.numbers(rows.texts(0));
    let [processes, devices, streams, starts, ends] = [1, 2, 3, 4, 5].map(|it| rows.ints(it));
    let (has_one_lane, mut known) = ((0..4).all(|column| rows.is_constant(column)), None);
    for (row, times) in starts.iter().zip(ends).enumerate() {
        let ((&Some(start_ns), &Some(end_ns)), Some(device)) = (times, devices[row]) else {
            continue;
        };
        if start_ns <= end_ns {
            let (host, owner) = known.filter(|_| has_one_lane).unwrap_or_else(|| {
                let [process, stream] =
                    [processes[row], streams[row]].map(|id| id.unwrap_or(NO_ID));
                let host = hosts.at(row);
                *known.insert((host, lanes.number(Lane { host, device, process, stream }) as u32))
            });
            visit(row, Event { host, start_ns, end_ns, owner, ..Event::default() });
        }
    }
}
