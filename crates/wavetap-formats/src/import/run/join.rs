//! Gives each piece of work the origin of the call that caused it.

use std::mem;

use foldhash::HashMap;
use wavetap_trace::schema::{
    AllocationRow, CollectiveRow, CopyRow, KernelRow, PcSampleRow, SampleRow,
};

use super::item::{Item, Kind};
use super::paths::Node;
use super::{Owner, Run, set_grid_in_threads, sorter};
use crate::import::{Result, Text};

/// Calls share an id where one is made inside another, or where a file joins several processes.
const MAX_CALLS_WITH_ONE_ID: usize = 256;

/// Where a call was made.
#[derive(Default)]
pub(super) struct Origin {
    pub(super) process: i64,
    pub(super) tid: Option<i64>,
    pub(super) time_ns: i64,
    /// The ranges are another thread's.
    pub(super) is_inferred: bool,
    pub(super) ranges: Option<Node>,
    pub(super) operator: Option<Node>,
    pub(super) frames: Option<Node>,
    pub(super) call: Option<Node>,
    pub(super) runtime: Option<Node>,
}

impl Origin {
    fn of(item: &Item) -> Self {
        let mut cell = item.cells();
        let (process, tid, is_inferred) = (cell().unwrap_or(0), cell(), cell().is_some());
        let [ranges, operator, frames, call, runtime] =
            [(); 5].map(|()| cell().map(|node| node as Node));
        let time_ns = item.key[3];
        Self { process, tid, time_ns, is_inferred, ranges, operator, frames, call, runtime }
    }
}

/// `$row` with its owner, and with whatever `$origin` knows and it does not.
macro_rules! attributed {
    ($run:ident, $row:ident, $origin:ident) => {{
        let mut row = $row;
        if let Some(origin) = $origin {
            (row.process, row.tid) = (origin.process, row.tid.or(origin.tid));
            row.runtime = row.runtime.or($run.paths.innermost(origin.runtime));
            row.operator = $run.paths.innermost(origin.operator);
            row.stack = $run.paths.stack(origin.frames, $run.out)?.or(row.stack);
            if origin.ranges.is_some() {
                row.marker = $run.paths.innermost(origin.ranges);
                row.marker_path = $run.paths.text(origin.ranges, $run.out)?;
                row.attribution =
                    $run.out.name(if origin.is_inferred { "inferred" } else { "" })?;
            }
        }
        row.runtime = row.runtime.or($run.runtime);
        row.marker_path = row.marker_path.or(row.marker);
        $run.thread(row.process, row.tid, None)?;
        Owner { host: row.host, pid: row.pid, process: row.process } = $run.owner(row.process);
        row
    }};
}

#[derive(Default)]
struct Join {
    /// The scope and the correlation id that `origins` are of.
    call: [i64; 2],
    /// By time.
    origins: Vec<Origin>,
    /// The process and the dispatch id of the latest kernel.
    latest: Option<(i64, i64)>,
    /// For files that do not number their dispatches.
    dispatches: i64,
    /// By process and communicator.
    collectives: HashMap<(i64, Text), i64>,
}

impl Join {
    /// The last call before the work began. Clocks are not exact, so there may be none.
    fn origin(&self, tid: Option<i64>, start_ns: Option<i64>) -> Option<&Origin> {
        let same_thread = |it: &&Origin| tid.is_none() || it.tid.is_none() || it.tid == tid;
        let mut origins = self.origins.iter().filter(same_thread);
        origins.clone().rfind(|it| Some(it.time_ns) <= start_ns).or_else(|| origins.next())
    }
}

impl Run<'_> {
    pub(super) fn remember(&mut self, origin: &Origin, correlation_id: Option<i64>) -> Result<()> {
        let &Origin { process, tid, is_inferred, ranges, operator, frames, call, runtime, .. } =
            origin;
        let nodes = [ranges, operator, frames, call, runtime].map(|node| node.map(i64::from));
        for cell in [Some(process), tid, is_inferred.then_some(1)].into_iter().chain(nodes) {
            self.packer.cell(cell);
        }
        let key = self.work_key(Kind::Origin, (process, correlation_id), Some(origin.time_ns));
        Ok(self.work.push(self.packer.finish(key, Kind::Origin))?)
    }

    /// Writes the work.
    pub(super) fn join(&mut self) -> Result<()> {
        let mut join = Join::default();
        mem::replace(&mut self.work, sorter()).drain(|item| {
            if join.call != item.key[..2] {
                join.call = [item.key[0], item.key[1]];
                join.origins.clear();
            }
            match item.kind {
                Kind::Origin => {
                    if item.key[1] != 0 && join.origins.len() < MAX_CALLS_WITH_ONE_ID {
                        join.origins.push(Origin::of(item));
                    }
                    Ok(())
                }
                Kind::Kernel | Kind::Counted => self.write_kernel(&mut join, item),
                Kind::Copy => {
                    let row: CopyRow = item.row();
                    let origin = join.origin(row.tid, row.start_ns);
                    let (start_ns, end_ns) = (self.shift(row.start_ns), self.shift(row.end_ns));
                    let row = CopyRow { start_ns, end_ns, ..attributed!(self, row, origin) };
                    self.out.push(&row)
                }
                Kind::Allocation => {
                    self.write_allocation(item.row(), join.origin(None, Some(item.key[3])))
                }
                Kind::Collective => self.write_collective(&mut join, item),
                Kind::Sample => {
                    let row: SampleRow = item.row();
                    let Owner { host, pid, process } = self.owner(row.process);
                    self.note_counter(host, row.device, row.counter, row.position);
                    self.out.push(&SampleRow { host, pid, process, ..row })
                }
                _ => {
                    let row: PcSampleRow = item.row();
                    let Owner { host, pid, process } = self.owner(row.process);
                    self.out.push(&PcSampleRow { host, pid, process, ..row })
                }
            }
        })
    }

    fn write_kernel(&mut self, join: &mut Join, item: &Item) -> Result<()> {
        let mut row: KernelRow = item.row();
        let dispatch = row.dispatch_id.map(|id| (row.process, id));
        if mem::replace(&mut join.latest, dispatch) == dispatch && item.kind == Kind::Counted {
            return Ok(());
        }
        if item.kind == Kind::Counted && row.start_ns.is_some() {
            self.distrust(row.process, "kernel times", row.start_ns, &mut row.end_ns);
        }
        if dispatch.is_some_and(|dispatch| self.counters.dispatches.contains(&dispatch)) {
            row.serialised = Some(1);
        }
        join.dispatches += 1;
        row.dispatch_id = row.dispatch_id.or(Some(join.dispatches));
        let origin = join.origin(row.tid, row.start_ns);
        let call = origin.and_then(|origin| self.paths.innermost(origin.call));
        if self.calls_with_grid_in_threads.contains(&call) {
            let threads = [row.grid_x, row.grid_y, row.grid_z];
            set_grid_in_threads(&mut row, threads);
        }
        let (start_ns, end_ns) = (self.shift(row.start_ns), self.shift(row.end_ns));
        let row = KernelRow { start_ns, end_ns, ..attributed!(self, row, origin) };
        self.out.push(&row)
    }

    pub(super) fn write_allocation(
        &mut self,
        row: AllocationRow,
        origin: Option<&Origin>,
    ) -> Result<()> {
        let (time_ns, end_ns) = (row.time_ns + self.base_ns, self.shift(row.end_ns));
        let row = AllocationRow { time_ns, end_ns, ..attributed!(self, row, origin) };
        self.out.push(&row)
    }

    fn write_collective(&mut self, join: &mut Join, item: &Item) -> Result<()> {
        let mut row: CollectiveRow = item.row();
        let process = join.origin(None, Some(item.key[3])).map_or(row.process, |it| it.process);
        if row.operation.is_some_and(|it| matches!(&**self.out.text(it), "send" | "receive")) {
            row.sequence = None;
        } else {
            let count = join.collectives.entry((process, row.communicator)).or_default();
            *count += 1;
            row.sequence = row.sequence.or(Some(*count));
        }
        let Owner { host, pid, process } = self.owner(process);
        self.out.push(&CollectiveRow { host, pid, process, ..row })
    }
}
