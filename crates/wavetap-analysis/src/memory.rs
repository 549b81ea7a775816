//! Memory over time, and who held it at the peak and when an allocation failed.
//!
//! The allocations are replayed twice in time order: to find the moments, and to look at them.
//! Memory grows with the allocations that are live at once.

use std::cmp::Reverse;
use std::io::{self, Read, Write};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_trace::Trace;
use wavetap_trace::schema::{ALLOCATIONS, PROCESSES, RECORDING_SPANS};

use crate::explain::without_step_number;
use crate::numbering::Numbering;
use crate::sorter::{Sorted, Sorter, Spill, read_steps, write_steps};
use crate::{Error, PAUSED_ALLOCATIONS, Text, Verdict, for_each_row};

const SORT_BUDGET_BYTES: usize = 32 << 20;
/// The slices of a pool's time.
const SLICES: usize = 64;
/// Allocations from further places count as from an unknown one.
const MAX_ORIGINS: usize = 100_000;

/// What sort of memory a pool holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    /// What the driver gave out on a device, managed memory included.
    Device,
    /// What PyTorch's allocator gave out of that.
    Tensors,
    /// Pinned memory of the host.
    Pinned,
}

/// One sort of memory on one device. The names are those of the JSON report, and stay.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    /// The host.
    pub host: Text,
    /// The device's number on it, if the rows say.
    pub device: Option<i64>,
    /// What it holds.
    pub memory: Sort,
    /// Of its first row.
    pub start_ns: i64,
    /// Of its last row.
    pub end_ns: i64,
    /// How many allocations succeeded.
    pub allocations: u64,
    /// How many failed.
    pub failures: u64,
    /// Frees of what was allocated while recording was off. That memory is in no figure.
    pub unmatched_frees: u64,
    /// The most that was live in each of 64 equal slices of the time.
    pub bytes_over_time: Vec<u64>,
    /// The first time that the most was live.
    pub peak: Moment,
    /// The first failure.
    pub failure: Option<Failure>,
}

/// What was live at some time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    /// On the host's clock.
    pub time_ns: i64,
    /// In all.
    pub bytes: u64,
    /// By origin, the most bytes first.
    pub live: Vec<Holding>,
}

/// An allocation that found no memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// What was asked for, and where.
    pub request: Holding,
    /// What stood in its way.
    #[serde(flatten)]
    pub moment: Moment,
}

/// Allocations that were made in one place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holding {
    /// The place.
    #[serde(flatten)]
    pub origin: Origin,
    /// How many.
    pub count: u64,
    /// Their size together.
    pub bytes: u64,
}

/// The columns of `allocations` that say where, with `N` for a step's number.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the trace format says it")]
pub struct Origin {
    pub marker_path: Text,
    pub operator: Text,
    pub stack: Text,
}

const ALLOCATE: i64 = 0;
const FREE: i64 = 1;
const FAIL: i64 = 2;
/// The process ended, and the driver took back all that it had; or its window ended.
const EXIT: i64 = 3;

/// At one time, the order of the rows holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Change {
    time_ns: i64,
    row: i64,
    operation: i64,
    pool: i64,
    process: i64,
    address: i64,
    bytes: i64,
    origin: i64,
}

impl Change {
    fn fields(&self) -> [i64; 8] {
        let &Self { time_ns, row, operation, pool, process, address, bytes, origin } = self;
        [time_ns, row, operation, pool, process, address, bytes, origin]
    }
}

impl Spill for Change {
    fn write(&self, previous: &Self, out: &mut impl Write) -> io::Result<()> {
        write_steps(out, previous.fields(), self.fields())
    }

    fn read(previous: &Self, input: &mut impl Read) -> io::Result<Self> {
        let fields = read_steps(input, previous.fields())?;
        let [time_ns, row, operation, pool, process, address, bytes, origin] = fields;
        Ok(Self { time_ns, row, operation, pool, process, address, bytes, origin })
    }
}

impl Pool {
    /// By host, device and sort.
    pub fn all(trace: &Trace) -> Result<Vec<Self>, Error> {
        let (mut pools, origins, changes) = read(trace)?;
        let mut peak_rows = vec![None; pools.len()];
        let mut slices = vec![(0, 0); pools.len()];
        replay(&changes, pools.len(), |change, at, heap| {
            let pool = &mut pools[at];
            let span_ns = u128::from(pool.end_ns.abs_diff(pool.start_ns)) + 1;
            let slice =
                u128::from(change.time_ns.abs_diff(pool.start_ns)) * SLICES as u128 / span_ns;
            // What was live stays so until this change.
            let (last_slice, before) =
                std::mem::replace(&mut slices[at], (slice as usize, heap.bytes));
            for bytes in pool.bytes_over_time.iter_mut().take(slice as usize + 1).skip(last_slice) {
                *bytes = before.max(*bytes);
            }
            if let Some(bytes) = pool.bytes_over_time.get_mut(slice as usize) {
                *bytes = heap.bytes.max(*bytes);
            }
            if heap.bytes > pool.peak.bytes {
                (pool.peak.bytes, peak_rows[at]) = (heap.bytes, Some(change.row));
            }
            pool.allocations += u64::from(change.operation == ALLOCATE);
            pool.failures += u64::from(change.operation == FAIL);
            pool.unmatched_frees = heap.unmatched_frees;
        })?;
        for (pool, (last_slice, bytes)) in pools.iter_mut().zip(slices) {
            pool.bytes_over_time.iter_mut().skip(last_slice + 1).for_each(|slice| *slice = bytes);
        }
        replay(&changes, pools.len(), |change, at, heap| {
            let pool = &mut pools[at];
            if peak_rows[at] == Some(change.row) {
                pool.peak = heap.moment(change.time_ns, &origins);
            } else if change.operation == FAIL && pool.failure.is_none() {
                let origin = origins[change.origin as usize].clone();
                let request = Holding { origin, count: 1, bytes: change.bytes as u64 };
                pool.failure =
                    Some(Failure { request, moment: heap.moment(change.time_ns, &origins) });
            }
        })?;
        pools.sort_by_key(|pool| {
            (pool.host.clone(), pool.memory == Sort::Pinned, pool.device, pool.memory)
        });
        Ok(pools)
    }
}

/// The changes, and the pools and origins that they refer to by index.
type Ledger = (Vec<Pool>, Vec<Origin>, Sorted<Change>);

fn read(trace: &Trace) -> Result<Ledger, Error> {
    let (mut pools, mut ids) = (Vec::<Pool>::new(), Numbering::default());
    let (mut origins, mut sorter, mut rows) =
        (Numbering::default(), Sorter::new(SORT_BUDGET_BYTES), 0);
    origins.number(Origin::default());
    let columns = [
        "host",
        "process",
        "runtime",
        "device",
        "operation",
        "memory",
        "address",
        "bytes",
        "time_ns",
        "marker",
        "marker_path",
        "operator",
        "stack",
    ];
    for_each_row(trace, ALLOCATIONS, &columns, |row| {
        let (operation, Some(time_ns)) = (row.str("operation"), row.int("time_ns")) else {
            return Ok(());
        };
        let operation = match operation {
            Some("allocate" | "map") => ALLOCATE,
            Some("free" | "unmap") => FREE,
            Some("fail") => FAIL,
            _ => return Ok(()),
        };
        let (memory, device) = match (row.str("memory"), row.str("runtime")) {
            (Some("pageable"), _) => return Ok(()),
            (Some("pinned"), _) => (Sort::Pinned, None),
            (_, Some("torch")) => (Sort::Tensors, row.int("device")),
            _ => (Sort::Device, row.int("device")),
        };
        let pool = ids.number((row.text("host"), device, memory));
        if pool == pools.len() {
            pools.push(Pool {
                host: row.text("host"),
                device,
                memory,
                start_ns: time_ns,
                end_ns: time_ns,
                allocations: 0,
                failures: 0,
                unmatched_frees: 0,
                bytes_over_time: vec![0; SLICES],
                peak: Moment { time_ns, ..Moment::default() },
                failure: None,
            });
        }
        let Pool { start_ns, end_ns, .. } = &mut pools[pool];
        (*start_ns, *end_ns) = (time_ns.min(*start_ns), time_ns.max(*end_ns));

        let mut origin = 0;
        if operation != FREE {
            let path = row.str("marker_path").or(row.str("marker"));
            let path = path.map(|path| {
                path.lines().map(without_step_number).collect::<Vec<_>>().join("\n").into()
            });
            let place = Origin {
                marker_path: path,
                operator: row.text("operator"),
                stack: row.text("stack"),
            };
            let has_room = origins.values.len() < MAX_ORIGINS;
            origin =
                if has_room { origins.number(place) } else { origins.find(&place).unwrap_or(0) }
                    as i64;
        }
        let [process, address, bytes] =
            ["process", "address", "bytes"].map(|it| row.int(it).unwrap_or(0));
        let (pool, bytes) = (pool as i64, bytes.max(0));
        rows += 1;
        let change =
            Change { time_ns, row: rows, operation, pool, process, address, bytes, origin };
        Ok::<_, Error>(sorter.push(change)?)
    })?;
    // A free in a pause would go unseen, and its block look like a leak.
    let spans = Verdict::of(trace)?.omits(PAUSED_ALLOCATIONS).then_some(RECORDING_SPANS);
    for table in [PROCESSES].into_iter().chain(spans) {
        for_each_row(trace, table, &["process", "end_ns"], |row| {
            if let (Some(process), Some(time_ns)) = (row.int("process"), row.int("end_ns")) {
                sorter.push(Change {
                    time_ns,
                    row: i64::MAX,
                    operation: EXIT,
                    process,
                    ..Change::default()
                })?;
            }
            Ok::<_, Error>(())
        })?;
    }
    Ok((pools, origins.values, sorter.finish()?))
}

/// What is live in a pool.
#[derive(Clone, Default)]
struct Heap {
    /// By process and address: the bytes and the origin.
    live: HashMap<i64, HashMap<i64, (u64, i64)>>,
    bytes: u64,
    unmatched_frees: u64,
}

impl Heap {
    fn moment(&self, time_ns: i64, origins: &[Origin]) -> Moment {
        let mut held = HashMap::default();
        for &(bytes, origin) in self.live.values().flat_map(HashMap::values) {
            let holding = held.entry(origin).or_insert_with(|| Holding {
                origin: origins[origin as usize].clone(),
                count: 0,
                bytes: 0,
            });
            (holding.count, holding.bytes) =
                (holding.count + 1, holding.bytes.saturating_add(bytes));
        }
        let mut live: Vec<_> = held.into_values().collect();
        live.sort_by(|a, b| (Reverse(a.bytes), &a.origin).cmp(&(Reverse(b.bytes), &b.origin)));
        Moment { time_ns, bytes: self.bytes, live }
    }

    fn release(&mut self, freed: impl IntoIterator<Item = (u64, i64)>) {
        self.bytes =
            freed.into_iter().fold(self.bytes, |left, (bytes, _)| left.saturating_sub(bytes));
    }
}

/// Visits each change with the number of a pool that it touched, and that pool after it.
fn replay(
    changes: &Sorted<Change>,
    pools: usize,
    mut visit: impl FnMut(&Change, usize, &Heap),
) -> io::Result<()> {
    let mut heaps = vec![Heap::default(); pools];
    let mut changes = changes.iter()?;
    while let Some(change) = changes.next_if(|_| true)? {
        if change.operation == EXIT {
            for (at, heap) in heaps.iter_mut().enumerate() {
                if let Some(live) = heap.live.remove(&change.process) {
                    heap.release(live.into_values());
                    visit(&change, at, heap);
                }
            }
            continue;
        }
        let heap = &mut heaps[change.pool as usize];
        let live = heap.live.entry(change.process).or_default();
        // An address that is given out twice was freed unseen in between.
        let freed = match change.operation {
            ALLOCATE => live.insert(change.address, (change.bytes as u64, change.origin)),
            FREE => live.remove(&change.address),
            _ => None,
        };
        heap.unmatched_frees += u64::from(change.operation == FREE && freed.is_none());
        heap.release(freed);
        if change.operation == ALLOCATE {
            heap.bytes = heap.bytes.saturating_add(change.bytes as u64);
        }
        visit(&change, change.pool as usize, heap);
    }
    Ok(())
}
