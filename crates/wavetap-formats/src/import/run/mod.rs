//! One run of a profiler. It takes rows in any order and in flat memory, and then writes them with
//! the ranges, the operator and the stack that each piece of work was launched from.
//!
//! That takes two external sorts. Ranges and calls go by time, so that a sweep knows what is open
//! at each call. The origins that it finds then meet kernels and copies by correlation id.
//!
//! In the rows that a run is given, `process` is what [`Run::process`] returned, and `host` and
//! `pid` are left out.

mod counters;
mod item;
mod join;
mod paths;
mod sweep;

use std::collections::BTreeMap;
use std::mem;

use foldhash::HashMap;
use wavetap_analysis::sorter::Sorter;
use wavetap_trace::Row;
use wavetap_trace::schema::{
    AllocationRow, ApiCallRow, CollectiveRow, CopyRow, DeviceRow, KernelRow, LossRow, MarkerRow,
    PcSampleRow, ProcessRow, SampleRow, ThreadRow,
};

use self::counters::Counters;
use self::item::{Item, Kind, Packer};
use self::paths::Paths;
use super::error::SPLIT;
use super::output::Output;
use super::{Error, Result, Text};

const SORT_BUDGET_BYTES: usize = 24 << 20;
/// Of processes, threads and devices, each.
const MAX_ENTITIES: usize = 100_000;

const BACKWARDS: &str = "the imported file gives an end before the start";

/// What a marker is to the work that is launched inside it.
#[derive(Clone, Copy)]
pub(super) enum Role {
    /// A pushed range.
    Range,
    Operator,
    /// A function, which goes into stacks and gets no row.
    Frame,
    /// Nothing: it is an instant, or a range of no thread.
    Loose,
}

/// The columns that say whose a row is.
#[derive(Clone, Copy)]
struct Owner {
    host: Text,
    pid: i64,
    process: i64,
}

pub(super) struct Run<'a> {
    pub(super) out: &'a mut Output,
    pub(super) processes: Vec<ProcessRow>,
    /// What to add to every time, which a file may say after its events.
    pub(super) base_ns: i64,
    /// Work does not say whose it is, so it belongs to the process that made its call.
    pub(super) work_follows_calls: bool,
    /// For work whose call is not there.
    pub(super) runtime: Text,
    /// Calls whose kernels have their grid given in threads.
    pub(super) calls_with_grid_in_threads: Vec<Text>,
    /// By process and tid, with their names.
    threads: HashMap<(i64, i64), Text>,
    devices: HashMap<(Text, i64), DeviceRow>,
    /// By process, kind and reason.
    losses: BTreeMap<(i64, &'static str, String), i64>,
    timeline: Sorter<Item>,
    work: Sorter<Item>,
    counters: Counters,
    packer: Packer,
    paths: Paths,
}

impl<'a> Run<'a> {
    pub(super) fn new(out: &'a mut Output) -> Self {
        Self {
            out,
            processes: Vec::new(),
            base_ns: 0,
            work_follows_calls: false,
            runtime: None,
            calls_with_grid_in_threads: Vec::new(),
            threads: HashMap::default(),
            devices: HashMap::default(),
            losses: BTreeMap::new(),
            timeline: sorter(),
            work: sorter(),
            counters: Counters::new(),
            packer: Packer::default(),
            paths: Paths::default(),
        }
    }

    /// Adds a process, and gives its place in `processes`.
    pub(super) fn process(&mut self, row: ProcessRow) -> Result<i64> {
        within_limit(self.processes.len(), "processes")?;
        self.processes.push(row);
        Ok(self.processes.len() as i64 - 1)
    }

    pub(super) fn thread(&mut self, process: i64, tid: Option<i64>, name: Text) -> Result<()> {
        let Some(tid) = tid else { return Ok(()) };
        let known = self.threads.entry((process, tid)).or_default();
        *known = known.or(name);
        within_limit(self.threads.len() - 1, "threads")
    }

    /// Adds a device, unless its host has one of that number.
    pub(super) fn device(&mut self, row: DeviceRow) -> Result<()> {
        self.devices.entry((row.host, row.device)).or_insert(row);
        within_limit(self.devices.len() - 1, "devices")
    }

    pub(super) fn lose(&mut self, process: i64, kind: &'static str, reason: &str, count: i64) {
        *self.losses.entry((process, kind, reason.into())).or_default() += count;
    }

    /// Notes that the file was exported from an incomplete trace.
    pub(super) fn inherit_loss(&mut self) -> Result<()> {
        let kind = self.out.name("records")?;
        let reason = self.out.name("the imported file was exported from an incomplete trace")?;
        self.out.push(&LossRow { kind, reason, ..Default::default() })
    }

    /// Of markers with the same times, the one with the lower `order` encloses the other.
    pub(super) fn marker(&mut self, role: Role, order: Option<i64>, row: &MarkerRow) -> Result<()> {
        let kind = match role {
            Role::Range => Kind::Range,
            Role::Operator => Kind::Operator,
            Role::Frame => Kind::Frame,
            Role::Loose => Kind::Loose,
        };
        if row.end_ns.is_none_or(|end_ns| end_ns >= row.start_ns) {
            self.at_time(kind, (row.start_ns, row.end_ns), order, row)?;
        } else if kind != Kind::Frame {
            self.lose(row.process, "markers", BACKWARDS, 1);
        }
        Ok(())
    }

    pub(super) fn call(&mut self, row: &ApiCallRow) -> Result<()> {
        if row.end_ns.is_some_and(|end_ns| end_ns < row.start_ns) {
            self.lose(row.process, "calls", BACKWARDS, 1);
            return Ok(());
        }
        self.at_time(Kind::Call, (row.start_ns, row.end_ns), row.correlation_id, row)
    }

    pub(super) fn kernel(&mut self, mut row: KernelRow) -> Result<()> {
        self.distrust(row.process, "kernel times", row.start_ns, &mut row.end_ns);
        let order = row.dispatch_id.or(row.start_ns);
        self.after_call(Kind::Kernel, (row.process, row.correlation_id), order, &row)
    }

    /// A kernel as the record of one of its counters describes it. It may come any number of times.
    pub(super) fn counted_kernel(&mut self, row: &KernelRow) -> Result<()> {
        self.after_call(Kind::Counted, (row.process, row.correlation_id), row.dispatch_id, row)
    }

    pub(super) fn copy(&mut self, mut row: CopyRow) -> Result<()> {
        self.distrust(row.process, "copy times", row.start_ns, &mut row.end_ns);
        self.after_call(Kind::Copy, (row.process, row.correlation_id), row.start_ns, &row)
    }

    pub(super) fn allocation(&mut self, row: &AllocationRow) -> Result<()> {
        let (call, time_ns) = ((row.process, row.correlation_id), Some(row.time_ns));
        match row.tid {
            Some(_) => self.at_time(Kind::Allocation, (row.time_ns, time_ns), None, row),
            None => self.after_call(Kind::Allocation, call, time_ns, row),
        }
    }

    pub(super) fn collective(&mut self, row: &CollectiveRow, time_ns: i64) -> Result<()> {
        self.after_call(Kind::Collective, (row.process, row.correlation_id), Some(time_ns), row)
    }

    pub(super) fn sample(&mut self, row: &SampleRow) -> Result<()> {
        self.after_call(Kind::Sample, (row.process, None), Some(row.time_ns), row)
    }

    pub(super) fn pc_sample(&mut self, row: &PcSampleRow) -> Result<()> {
        self.after_call(Kind::PcSample, (row.process, None), Some(row.time_ns), row)
    }

    /// As in a recording, work that cannot be timed stays, and is a loss.
    fn distrust(&mut self, of: i64, kind: &'static str, start: Option<i64>, end: &mut Option<i64>) {
        if start.is_none() || *end < start {
            *end = None;
            self.lose(of, kind, "the imported file gives no time, or an end before the start", 1);
        }
    }

    /// By start, and the outer before the inner.
    fn at_time(
        &mut self,
        kind: Kind,
        (start_ns, end_ns): (i64, Option<i64>),
        order: Option<i64>,
        row: &impl Row,
    ) -> Result<()> {
        let key = [start_ns, -end_ns.unwrap_or(i64::MAX), kind as i64, order.unwrap_or(0)];
        Ok(self.timeline.push(self.packer.row(key, kind, row))?)
    }

    fn after_call(
        &mut self,
        kind: Kind,
        call: (i64, Option<i64>),
        order: Option<i64>,
        row: &impl Row,
    ) -> Result<()> {
        let key = self.work_key(kind, call, order);
        Ok(self.work.push(self.packer.row(key, kind, row))?)
    }

    /// By call, and its origins before its work.
    fn work_key(&self, kind: Kind, call: (i64, Option<i64>), order: Option<i64>) -> [i64; 4] {
        let scope = if self.work_follows_calls { 0 } else { call.0 };
        [scope, call.1.unwrap_or(0), (kind != Kind::Origin).into(), order.unwrap_or(0)]
    }

    fn owner(&self, process: i64) -> Owner {
        let ProcessRow { host, pid, process, .. } = self.processes[process as usize];
        Owner { host, pid, process }
    }

    fn shift(&self, time_ns: Option<i64>) -> Option<i64> {
        Some(time_ns? + self.base_ns)
    }

    /// Writes the run. If it names no host and cannot be of an earlier run's, that is `label`.
    pub(super) fn finish(mut self, label: &str) -> Result<()> {
        let hostless: Vec<_> = self.devices.values().filter(|it| it.host.is_none()).collect();
        let unnamed = self.out.unnamed_host(&hostless, label)?;
        for row in self.devices.values() {
            self.out.device(DeviceRow { host: row.host.or(unnamed), ..row.clone() });
        }
        for row in &mut self.processes {
            self.out.processes += 1;
            (row.host, row.process) = (row.host.or(unnamed), self.out.processes);
            self.out.push(row)?;
        }

        self.sweep()?;
        self.join()?;
        self.write_counters()?;

        for ((process, tid), name) in self.threads.iter().collect::<BTreeMap<_, _>>() {
            let Owner { host, pid, process } = self.owner(*process);
            self.out.push(&ThreadRow { host, pid, process, tid: *tid, name: *name })?;
        }
        for ((process, kind, reason), count) in mem::take(&mut self.losses) {
            let Owner { host, pid, process } = self.owner(process);
            let (kind, reason) = (self.out.name(kind)?, self.out.name(&reason)?);
            let (pid, process, count) =
                (Some(pid).filter(|&it| it != 0), Some(process), Some(count));
            self.out.push(&LossRow { host, pid, process, kind, count, reason })?;
        }
        Ok(())
    }
}

fn sorter() -> Sorter<Item> {
    Sorter::new(SORT_BUDGET_BYTES)
}

/// Succeeds if there is room for one more than `count`.
pub(super) fn within_limit(count: usize, what: &str) -> Result<()> {
    if count < MAX_ENTITIES {
        return Ok(());
    }
    Err(Error::new(format!("there are more than {MAX_ENTITIES} {what}"), SPLIT))
}

/// Sets a kernel's grid, which AMD gives in threads, from that and its block.
pub(super) fn set_grid_in_threads(row: &mut KernelRow, threads: [Option<i64>; 3]) {
    let sizes = [0, 1, 2].map(|axis| {
        let block = [row.block_x, row.block_y, row.block_z][axis].filter(|&size| size > 0);
        threads[axis].zip(block).map(|(threads, block)| (threads / block, threads % block > 0))
    });
    [row.grid_x, row.grid_y, row.grid_z] =
        sizes.map(|size| size.map(|(whole, has_part)| whole + i64::from(has_part)));
    if (0..3).any(|axis| sizes[axis].map_or(threads[axis].is_some(), |(_, has_part)| has_part)) {
        [row.threads_x, row.threads_y, row.threads_z] = threads;
    }
}
