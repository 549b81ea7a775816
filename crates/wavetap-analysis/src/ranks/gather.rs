//! Reads what the comparison of ranks needs, from any subset of a job's processes.
//!
//! A library launches a collective's kernel after it was asked, on the same thread, and a thread's
//! correlation ids rise. So in order of thread and id, each collective is followed by its kernel.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wavetap_trace::schema::{COLLECTIVES, KERNELS, MARKERS};
use wavetap_trace::{Names, Trace};

use super::Roster;
use super::meeting::{Communicator, Meeting, Request, Stay};
use crate::explain::is_communication;
use crate::sorter::{Sorter, Spill, read_steps, write_steps};
use crate::{Error, for_each_row};

const SORT_BYTES: usize = 64 << 20;

/// PyTorch names its ranges for Gloo's collectives with this and the operation. They do not say
/// which group they are of, so all are taken for one communicator of this name.
pub(super) const GLOO: &str = "gloo";

/// The kernels of one process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Work {
    pub(super) kernels: u64,
    pub(super) compute_ns: u64,
    pub(super) communication_ns: u64,
}

/// What some processes did. It grows with the number of collectives times that of the hosts in
/// each, and not with kernels or with the ranks of a host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gathered {
    pub(super) roster: Roster,
    /// By process.
    pub(super) work: BTreeMap<i64, Work>,
    pub(super) communicators: BTreeMap<Arc<str>, Communicator>,
    /// By operation: the count and the bytes of the rows that cannot be matched with other ranks'.
    pub(super) unmatched: BTreeMap<Arc<str>, (u64, Option<i64>)>,
    /// Some of the run is hidden, so a rank's last collective here need not be its last.
    pub(super) is_cut: bool,
}

/// A collective, a range of Gloo or a communication kernel, on its way through the sorter.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Item([i64; 11]);

const PROCESS: usize = 0;
const THREAD: usize = 1;
/// The correlation id, or a range's start.
const ORDER: usize = 2;
const IS_KERNEL: usize = 3;
const SEQUENCE: usize = 4;
const COMMUNICATOR: usize = 5;
const OPERATION: usize = 6;
const BYTES: usize = 7;
const SIZE: usize = 8;
const START: usize = 9;
const END: usize = 10;
const NULL: i64 = i64::MIN;
/// In place of a thread: Gloo's ranges are in order of time, whichever thread ran them.
const RANGES: i64 = -1;

impl Item {
    fn of<const N: usize>(fields: [(usize, Option<i64>); N]) -> Self {
        let mut item = Self([NULL; _]);
        fields.into_iter().for_each(|(field, value)| item.0[field] = value.unwrap_or(NULL));
        item
    }

    fn get(&self, field: usize) -> Option<i64> {
        Some(self.0[field]).filter(|&value| value != NULL)
    }

    fn stay(&self, is_fused: bool) -> Option<Stay> {
        let start_ns = self.get(START)?;
        let duration_ns = self.get(END)?.checked_sub(start_ns)?.try_into().ok()?;
        Some(Stay { start_ns, duration_ns, is_fused })
    }
}

impl Spill for Item {
    fn write(&self, previous: &Self, out: &mut impl Write) -> io::Result<()> {
        write_steps(out, previous.0, self.0)
    }

    fn read(previous: &Self, input: &mut impl Read) -> io::Result<Self> {
        read_steps(input, previous.0).map(Self)
    }
}

impl Gathered {
    /// Reads nothing but `processes` unless the trace has ranks or collectives.
    pub fn of(trace: &Trace) -> Result<Self, Error> {
        let roster = Roster::of(trace)?;
        let has_ranks = roster.processes().any(|(_, rank)| rank.is_some());
        let mut reading = Reading {
            gathered: Self { roster, is_cut: trace.has_window(), ..Self::default() },
            names: Names::default(),
            sorter: Sorter::new(SORT_BYTES),
            is_by_thread: false,
        };
        if has_ranks || trace.rows(COLLECTIVES) > 0 {
            reading.collectives(trace)?;
            reading.kernels(trace)?;
            reading.ranges(trace)?;
        }
        Ok(reading.pair()?)
    }

    /// Adds what other processes of the same trace did. The order of merges does not matter.
    pub fn merge(&mut self, other: Self) {
        self.roster.merge(other.roster);
        self.work.extend(other.work);
        for (name, communicator) in other.communicators {
            self.communicators.entry(name).or_default().merge(communicator);
        }
        for (operation, (count, bytes)) in other.unmatched {
            self.count_unmatched(operation, count, bytes);
        }
        self.is_cut |= other.is_cut;
    }

    fn count_unmatched(&mut self, operation: Arc<str>, count: u64, bytes: Option<i64>) {
        let total = self.unmatched.entry(operation).or_insert((0, Some(0)));
        *total = (total.0 + count, total.1.zip(bytes).map(|(sum, it)| sum.saturating_add(it)));
    }
}

struct Reading {
    gathered: Gathered,
    names: Names,
    sorter: Sorter<Item>,
    /// Imported collectives have no thread, and share their kernel's correlation id instead.
    is_by_thread: bool,
}

impl Reading {
    fn collectives(&mut self, trace: &Trace) -> Result<(), Error> {
        let columns = [
            "process",
            "tid",
            "correlation_id",
            "sequence",
            "communicator",
            "operation",
            "bytes",
            "ranks",
        ];
        for_each_row(trace, COLLECTIVES, &columns, |row| {
            let mut name = |text| self.names.intern(text).index() as i64;
            self.is_by_thread |= row.int("tid").is_some();
            Ok(self.sorter.push(Item::of([
                (PROCESS, row.int("process")),
                (THREAD, row.int("tid")),
                (ORDER, row.int("correlation_id")),
                (SEQUENCE, row.int("sequence")),
                (COMMUNICATOR, row.str("communicator").map(&mut name)),
                (OPERATION, Some(name(row.str("operation").unwrap_or_default()))),
                (BYTES, row.int("bytes")),
                (SIZE, row.int("ranks")),
            ]))?)
        })
    }

    fn kernels(&mut self, trace: &Trace) -> Result<(), Error> {
        let columns = ["name", "process", "start_ns", "end_ns", "tid", "correlation_id", "graph"];
        let (has_collectives, mut has_threadless) = (trace.rows(COLLECTIVES) > 0, false);
        for rows in trace.scan(COLLECTIVES, &["tid"]) {
            has_threadless |= rows?.ints(0).contains(&None);
        }
        for rows in trace.scan(KERNELS, &columns) {
            let rows = rows?;
            let names = rows.texts(0);
            let talks: Vec<_> = names.distinct().iter().map(|it| is_communication(it)).collect();
            let mut first = 0;
            for run in rows.ints(1).chunk_by(|a, b| a == b) {
                let work = self.gathered.work.entry(run[0].unwrap_or(0)).or_default();
                work.kernels += run.len() as u64;
                for row in first..first + run.len() {
                    let (start_ns, end_ns) = (rows.ints(2)[row], rows.ints(3)[row]);
                    let duration_ns = start_ns.zip(end_ns).filter(|(start, end)| start <= end);
                    let duration_ns = duration_ns.map_or(0, |(start, end)| end.abs_diff(start));
                    if !names.codes()[row].is_some_and(|code| talks[code as usize]) {
                        work.compute_ns = work.compute_ns.saturating_add(duration_ns);
                        continue;
                    }
                    work.communication_ns = work.communication_ns.saturating_add(duration_ns);
                    // A graph's kernels were asked for at its capture, which tells of no replay.
                    let tid = rows.ints(4)[row].filter(|_| rows.ints(6)[row].is_none());
                    let threads =
                        [(self.is_by_thread && tid.is_some(), tid), (has_threadless, None)];
                    for (_, tid) in threads.into_iter().filter(|it| has_collectives && it.0) {
                        self.sorter.push(Item::of([
                            (PROCESS, run[0]),
                            (THREAD, tid),
                            (ORDER, rows.ints(5)[row]),
                            (IS_KERNEL, Some(1)),
                            (START, start_ns),
                            (END, end_ns),
                        ]))?;
                    }
                }
                first += run.len();
            }
        }
        Ok(())
    }

    fn ranges(&mut self, trace: &Trace) -> Result<(), Error> {
        let operation_of = |name: &str| {
            let operation = name.strip_prefix(GLOO)?.strip_prefix(':')?;
            (!operation.starts_with("send") && !operation.starts_with("recv"))
                .then(|| Arc::<str>::from(operation))
        };
        let gloo = Some(self.names.intern(GLOO).index() as i64);
        for rows in trace.scan(MARKERS, &["name", "process", "start_ns", "end_ns"]) {
            let rows = rows?;
            let operations = rows.texts(0).distinct().iter().map(|name| operation_of(name));
            let operations: Vec<_> =
                operations.map(|it| Some(self.names.intern(&it?).index() as i64)).collect();
            for (row, code) in rows.texts(0).codes().iter().enumerate() {
                if let operation @ Some(_) = code.and_then(|code| operations[code as usize]) {
                    self.sorter.push(Item::of([
                        (PROCESS, rows.ints(1)[row]),
                        (THREAD, Some(RANGES)),
                        (ORDER, rows.ints(2)[row]),
                        (COMMUNICATOR, gloo),
                        (OPERATION, operation),
                        (START, rows.ints(2)[row]),
                        (END, rows.ints(3)[row]),
                    ]))?;
                }
            }
        }
        Ok(())
    }

    fn pair(self) -> io::Result<Gathered> {
        let mut pairing =
            Pairing { gathered: self.gathered, texts: self.names.texts(), waiting: Vec::new() };
        let (mut previous, mut ranges) = (Item::default(), 0);
        self.sorter.drain(|item| {
            let same = if item.get(THREAD).is_some() { ..ORDER } else { ..IS_KERNEL };
            if item.0[same] != previous.0[same] {
                pairing.settle(None);
                ranges = 0;
            }
            previous = *item;
            if item.get(IS_KERNEL).is_some() {
                pairing.settle(Some(item));
            } else if item.get(THREAD) == Some(RANGES) {
                ranges += 1;
                pairing.attend(item, Some(ranges), item.stay(false));
            } else if item.get(SIZE) == Some(1) {
                // Alone, a rank only copies.
                pairing.attend(item, item.get(SEQUENCE), None);
            } else {
                pairing.wait(item);
            }
            io::Result::Ok(())
        })?;
        pairing.settle(None);
        Ok(pairing.gathered)
    }
}

struct Pairing<'a> {
    gathered: Gathered,
    texts: &'a [Arc<str>],
    /// The collectives of the present thread since its last kernel.
    waiting: Vec<Item>,
}

impl Pairing<'_> {
    fn wait(&mut self, item: &Item) {
        // NCCL's groups are far smaller, so these have no kernels in the trace.
        if self.waiting.len() >= 1 << 16 {
            self.settle(None);
        }
        self.waiting.push(*item);
    }

    /// A kernel that follows several collectives surely served the last, unless they are of several
    /// communicators, which have a kernel each in an order that is not known.
    fn settle(&mut self, kernel: Option<&Item>) {
        let mut waiting = std::mem::take(&mut self.waiting);
        let is_one_group =
            waiting.windows(2).all(|it| it[0].0[COMMUNICATOR] == it[1].0[COMMUNICATOR]);
        let stay = kernel.filter(|_| is_one_group).and_then(|it| it.stay(waiting.len() > 1));
        for (index, item) in waiting.iter().enumerate() {
            self.attend(item, item.get(SEQUENCE), stay.filter(|_| index + 1 == waiting.len()));
        }
        waiting.clear();
        self.waiting = waiting;
    }

    fn attend(&mut self, item: &Item, sequence: Option<i64>, stay: Option<Stay>) {
        let text = |field| item.get(field).map(|index| self.texts[index as usize].clone());
        let (operation, bytes) = (text(OPERATION).unwrap_or_default(), item.get(BYTES));
        let Some((name, sequence)) = text(COMMUNICATOR).zip(sequence) else {
            return self.gathered.count_unmatched(operation, 1, bytes);
        };
        let process = item.get(PROCESS).unwrap_or(0);
        let host = self.gathered.roster.processes.get(&process).and_then(|it| it.host.clone());
        let meeting =
            Meeting::of(Request { operation, bytes }, process, &host.unwrap_or_default(), stay);
        let communicator = self.gathered.communicators.entry(name).or_default();
        communicator.size = communicator.size.max(item.get(SIZE));
        communicator.attend(process, sequence, meeting);
    }
}
