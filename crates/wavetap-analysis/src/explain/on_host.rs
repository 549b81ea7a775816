//! The calls, CPU samples and step markers of a trace, as events.

use std::io;
use std::sync::Arc;

use wavetap_trace::schema::{API_CALLS, CPU_SAMPLES};
use wavetap_trace::{Rows, Trace};

use super::events::{Event, Hosts, Kind, NO_ID, by_text};
use super::idle_samples::function_of;
use super::step_markers::StepMarkers;
use super::timely::{self, Stream, Time};
use crate::floors::Floors;
use crate::numbering::Numbering;
use crate::sorter::{Items, Sorter};
use crate::{Error, Text};

const SORT_BUDGET_BYTES: usize = 8 << 20;
/// Past this many distinct stacks, a sample keeps only its innermost frame.
const MAX_STACKS: usize = 20_000;

/// The first pass reads the first five. Samples have the like in the same places.
const CALL_COLUMNS: [&str; 7] =
    ["host", "process", "tid", "start_ns", "name", "end_ns", "correlation_id"];
const NAME: usize = 4;
const END: usize = 5;
const CORRELATION: usize = 6;

/// What the hosts did.
pub(super) struct OnHost<'a> {
    trace: &'a Trace,
    hosts: &'a Hosts,
    /// The process and the tid.
    pub(super) threads: Numbering<(i64, i64)>,
    /// The names of calls, and sampled stacks.
    pub(super) texts: Numbering<Text>,
    calls: Floors<Time>,
    /// Samples and steps, which are few beside the calls.
    others: Option<Sorter<Event>>,
}

impl<'a> OnHost<'a> {
    /// As if the hosts had done nothing.
    pub(super) fn idle(trace: &'a Trace, hosts: &'a Hosts) -> Self {
        let (threads, texts, calls) = Default::default();
        Self { trace, hosts, threads, texts, calls, others: None }
    }

    pub(super) fn of(trace: &'a Trace, hosts: &'a Hosts) -> Result<Self, Error> {
        let mut this = Self::idle(trace, hosts);
        for part in trace.scan(API_CALLS, &CALL_COLUMNS[..END]).split(1) {
            let least = part.map(|rows| {
                let (rows, mut least) = (rows?, None);
                by_text(rows.texts(NAME), |name| this.texts.number(name.cloned()));
                for_each(&rows, hosts, &mut this.threads, |_, event| {
                    timely::note(&mut least, &event)
                });
                Ok(least)
            });
            let least = least.collect::<Result<Vec<_>, Error>>()?;
            this.calls.add_part(&least);
        }
        let columns = ["host", "process", "tid", "time_ns", "stack", "period_ns"];
        for rows in trace.scan(CPU_SAMPLES, &columns) {
            this.add_samples(&rows?)?;
        }
        Ok(this)
    }

    fn add_samples(&mut self, rows: &Rows) -> io::Result<()> {
        let stacks = by_text(rows.texts(NAME), |stack| {
            let stack = stack.cloned();
            let is_full = self.texts.values.len() >= MAX_STACKS;
            let innermost = || function_of(stack.as_deref()?).map(Arc::from);
            let is_kept = !is_full || self.texts.find(&stack).is_some();
            self.texts.number(if is_kept { stack.clone() } else { innermost() }) as u32
        });
        let mut samples = Vec::new();
        for_each(rows, self.hosts, &mut self.threads, |row, event| {
            let end_ns = event.start_ns.saturating_add(rows.ints(END)[row].unwrap_or(0).max(0));
            samples.push(Event { kind: Kind::Sample, name: stacks.at(row), end_ns, ..event });
        });
        samples.into_iter().try_for_each(|sample| self.add(sample))
    }

    pub(super) fn add_steps(&mut self, markers: &StepMarkers) -> Result<(), Error> {
        markers.for_each(self.trace, |host, process, start_ns, end_ns| {
            let (kind, owner) = (Kind::Step, self.threads.number((process, NO_ID)) as u32);
            self.add(Event { host, start_ns, end_ns, kind, owner, ..Event::default() })
        })
    }

    fn add(&mut self, event: Event) -> io::Result<()> {
        self.others.get_or_insert_with(|| Sorter::new(SORT_BUDGET_BYTES)).push(event)
    }

    /// Reads it all in order of host and time.
    pub(super) fn in_order<T>(
        mut self,
        visit: impl FnOnce(&Self, Feed) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let others = self.others.take().unwrap_or_else(|| Sorter::new(0)).finish()?;
        let mut threads = self.threads.clone();
        let convert = |rows: Rows, events: &mut Vec<Event>| {
            let named = by_text(rows.texts(NAME), |name| {
                let kind = if name.is_some_and(|it| is_wait(it)) { Kind::Wait } else { Kind::Call };
                (kind, self.texts.find(&name.cloned()).unwrap_or(0) as u32)
            });
            let (ends, correlations) = (rows.ints(END), rows.ints(CORRELATION));
            events.reserve(rows.len());
            for_each(&rows, self.hosts, &mut threads, |row, event| {
                let (kind, name) = named.at(row);
                let end_ns = ends[row].map_or(event.start_ns, |end_ns| end_ns.max(event.start_ns));
                let correlation = correlations[row].unwrap_or(NO_ID);
                events.push(Event { kind, name, end_ns, correlation, ..event });
            });
        };
        let parts = self.trace.scan(API_CALLS, &CALL_COLUMNS).split(1);
        timely::read(&self.calls, parts, convert, |calls| {
            visit(&self, Feed { calls, others: others.iter()?, next_other: (0, i64::MIN) })
        })
    }
}

/// A position among the events of the hosts.
pub(super) struct Feed<'a> {
    calls: &'a mut Stream,
    others: Items<'a, Event>,
    /// None of those comes earlier.
    next_other: Time,
}

impl Feed<'_> {
    /// Visits the events that start no later than `work`.
    #[inline(always)]
    pub(super) fn up_to(&mut self, work: &Event, mut visit: impl FnMut(&Event)) -> io::Result<()> {
        let now = work.time();
        if self.next_other <= now {
            self.others_up_to(now, &mut visit)?;
        }
        while let Some(call) = self.calls.next_if(|call| call.time() <= now) {
            visit(call);
        }
        Ok(())
    }

    #[cold]
    fn others_up_to(&mut self, now: Time, visit: &mut dyn FnMut(&Event)) -> io::Result<()> {
        while let Some(other) = self.others.next_if(|it| it.time() <= now)? {
            while let Some(call) = self.calls.next_if(|call| *call < other) {
                visit(call);
            }
            visit(&other);
        }
        self.next_other = self.others.peek().map_or((u32::MAX, i64::MAX), Event::time);
        Ok(())
    }
}

/// Whether the only purpose of a call is to block until the device has come to some point.
fn is_wait(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["synchronize", "clfinish", "clwaitforevents", "signal_wait"].iter().any(|it| name.contains(it))
}

/// Visits each row that has a start, with the event that the first four columns give.
#[inline]
fn for_each(
    rows: &Rows,
    hosts: &Hosts,
    threads: &mut Numbering<(i64, i64)>,
    mut visit: impl FnMut(usize, Event),
) {
    let hosts = hosts.numbers(rows.texts(0));
    let [processes, tids, starts] = [1, 2, 3].map(|column| rows.ints(column));
    let (has_one_thread, mut known) = ((0..3).all(|column| rows.is_constant(column)), None);
    for (row, start_ns) in starts.iter().enumerate() {
        let Some(start_ns) = *start_ns else { continue };
        let (host, owner) = known.filter(|_| has_one_thread).unwrap_or_else(|| {
            let thread = (processes[row].unwrap_or(NO_ID), tids[row].unwrap_or(NO_ID));
            *known.insert((hosts.at(row), threads.number(thread) as u32))
        });
        visit(row, Event { host, start_ns, owner, ..Event::default() });
    }
}
