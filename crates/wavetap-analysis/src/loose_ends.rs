//! What was under way when a trace ends: where each thread was, and what the devices still owed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_trace::schema::{API_CALLS, KERNELS, MARKERS, PROCESSES, THREADS};
use wavetap_trace::{Error, Ids, Trace};

use crate::measures::join;
use crate::row::{Text, collect, for_each_row};
use crate::{Group, Kind};

/// Of a thread's open rows, this many of the latest are kept.
const MAX_DEPTH: usize = 64;

/// What never came to an end.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LooseEnds {
    /// Those inside a call first, then by process and thread.
    pub threads: Vec<OpenThread>,
    /// The most frequent first.
    pub unseen: Vec<Unseen>,
}

/// A thread with calls or ranges that have no end.
#[derive(Debug, Default, Serialize, Deserialize)]
#[expect(missing_docs, reason = "fields mean what the trace's columns mean")]
pub struct OpenThread {
    pub host: Text,
    pub pid: Option<i64>,
    pub process: Option<i64>,
    pub tid: Option<i64>,
    pub name: Text,
    /// The outermost first; never empty.
    pub rows: Vec<OpenRow>,
    /// From the start of the innermost to the end of the process, if that is known.
    pub stuck_ns: Option<u64>,
}

/// A call or range without an end.
#[derive(Debug, Serialize, Deserialize)]
pub struct OpenRow {
    /// A call or a marker.
    pub kind: Kind,
    /// Its name.
    pub name: Text,
    /// On its host's clock.
    pub start_ns: Option<i64>,
}

/// Calls that named the kernel they launched, and have no row in `kernels`.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unseen {
    /// The kernel.
    pub name: Text,
    /// How many launches.
    pub count: u64,
}

impl LooseEnds {
    /// `groups` are by kind. A complete trace with nothing unfinished is not read again.
    pub(crate) fn of(
        trace: &Trace,
        groups: &[Vec<Group>],
        may_be_unseen: bool,
    ) -> Result<Self, Error> {
        let has_open = |&kind: &Kind| groups[kind as usize].iter().any(|it| it.unfinished > 0);
        let kinds: Vec<_> = [Kind::Marker, Kind::Call].into_iter().filter(has_open).collect();
        Ok(Self {
            threads: if kinds.is_empty() { Vec::new() } else { open_threads(trace, &kinds)? },
            unseen: if may_be_unseen { unseen(trace)? } else { Vec::new() },
        })
    }

    /// Takes in those of other processes.
    pub(crate) fn merge(&mut self, other: Self) {
        self.threads.extend(other.threads);
        self.threads.sort_by_key(OpenThread::order);
        self.unseen.extend(other.unseen);
        join(&mut self.unseen, |it| it.name.clone(), |sum, more| sum.count += more.count);
        self.unseen.sort_by_key(|unseen| Reverse(unseen.count));
    }
}

impl OpenThread {
    fn order(&self) -> impl Ord + use<> {
        (self.rows.last().is_none_or(|row| row.kind != Kind::Call), self.process, self.tid)
    }
}

fn open_threads(trace: &Trace, kinds: &[Kind]) -> Result<Vec<OpenThread>, Error> {
    let mut threads = BTreeMap::<_, OpenThread>::new();
    for &kind in kinds {
        let (table, sort) =
            if kind == Kind::Call { (API_CALLS, "name") } else { (MARKERS, "kind") };
        let columns = ["end_ns", "start_ns", "name", "process", "tid", "pid", "host", sort];
        for_each_row(trace, table, &columns, |row| {
            if row.int("end_ns").is_none() && (kind == Kind::Call || row.str(sort) != Some("mark"))
            {
                let (pid, tid) = (row.int("pid"), row.int("tid"));
                let new = || OpenThread { host: row.text("host"), pid, tid, ..Default::default() };
                let rows = &mut threads.entry((row.int("process"), tid)).or_insert_with(new).rows;
                let start_ns = row.int("start_ns");
                let place = rows.partition_point(|outer| outer.start_ns <= start_ns);
                rows.insert(place, OpenRow { kind, name: row.text("name"), start_ns });
                rows.drain(..rows.len().saturating_sub(MAX_DEPTH));
            }
            Ok::<_, Error>(())
        })?;
    }
    for_each_row(trace, THREADS, &["process", "tid", "name"], |row| {
        if let Some(thread) = threads.get_mut(&(row.int("process"), row.int("tid"))) {
            thread.name = row.text("name");
        }
        Ok::<_, Error>(())
    })?;
    let ends = collect(trace, PROCESSES, &["process", "end_ns"], |row| {
        (row.int("process"), row.int("end_ns"))
    })?;
    let ends: HashMap<_, _> = ends.into_iter().collect();

    let timed = threads.into_iter().map(|((process, _), thread)| {
        let stuck_ns = || (*ends.get(&process)?)?.checked_sub(thread.rows.last()?.start_ns?);
        OpenThread { process, stuck_ns: stuck_ns().and_then(|ns| ns.try_into().ok()), ..thread }
    });
    let mut threads: Vec<_> = timed.collect();
    threads.sort_by_key(OpenThread::order);
    Ok(threads)
}

fn unseen(trace: &Trace) -> Result<Vec<Unseen>, Error> {
    let mut seen = Ids::default();
    for rows in trace.scan(KERNELS, &["process", "correlation_id"]) {
        let rows = rows?;
        let ids = rows.ints(0).iter().zip(rows.ints(1));
        for (process, id) in ids.filter_map(|(process, id)| process.zip(*id)) {
            seen.insert(process, id);
        }
    }
    let mut counts = BTreeMap::<Text, u64>::new();
    for_each_row(trace, API_CALLS, &["kernel", "process", "correlation_id"], |row| {
        let is_seen = |process| seen.contains(process, row.int("correlation_id"));
        if row.str("kernel").is_some() && !row.int("process").is_some_and(is_seen) {
            *counts.entry(row.text("kernel")).or_default() += 1;
        }
        Ok::<_, Error>(())
    })?;
    let mut unseen: Vec<_> =
        counts.into_iter().map(|(name, count)| Unseen { name, count }).collect();
    unseen.sort_by_key(|unseen| Reverse(unseen.count));
    Ok(unseen)
}
