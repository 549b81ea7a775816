//! Goes through ranges and calls in time order, and knows what is open on each thread.

use std::mem;

use foldhash::HashMap;
use wavetap_trace::Name;
use wavetap_trace::schema::{AllocationRow, ApiCallRow, MarkerRow};

use super::item::{Item, Kind};
use super::join::Origin;
use super::paths::{Node, Paths};
use super::{Owner, Run, sorter};
use crate::import::error::MEND;
use crate::import::{Error, Result};

/// Of ranges, of operators and of frames, each. Python's own limit gives about 2,000 frames.
const MAX_DEPTH: usize = 4096;

/// The start and the end of an event. An end that never came is `i64::MAX`.
type Span = (i64, i64);

/// What is open on a thread, the outermost first.
#[derive(Default)]
struct Stack(Vec<Open>);

struct Open {
    name: Name,
    end_ns: i64,
    /// The path down to here, once something has asked for it.
    path: Option<Node>,
}

impl Stack {
    /// Drops what had ended when `event` began. An instant at the very end is still inside.
    fn advance(&mut self, (start_ns, end_ns): Span) -> &mut Self {
        let is_open = |open: &Open| open.end_ns > start_ns || open.end_ns >= end_ns;
        if let Some(first) = self.0.iter().position(|open| !is_open(open)) {
            // Ranges that overlap instead of nesting outlive their parent, under a new path.
            self.0.retain(is_open);
            self.0[first..].iter_mut().for_each(|open| open.path = None);
        }
        self
    }

    fn path(&mut self, paths: &mut Paths) -> Result<Option<Node>> {
        let known = self.0.iter().rposition(|open| open.path.is_some());
        let mut path = known.and_then(|index| self.0[index].path);
        for open in &mut self.0[known.map_or(0, |index| index + 1)..] {
            path = Some(paths.child(path, open.name)?);
            open.path = path;
        }
        Ok(path)
    }
}

#[derive(Default)]
struct Thread {
    ranges: Stack,
    operators: Stack,
    frames: Stack,
}

#[derive(Default)]
struct Sweep {
    /// By process and tid.
    threads: HashMap<(i64, Option<i64>), Thread>,
    /// By process, the thread that drives a training loop. Without one, the main thread does.
    drivers: HashMap<i64, Option<i64>>,
}

impl Run<'_> {
    /// Writes markers and calls, and hands each call's origin on to the join.
    pub(super) fn sweep(&mut self) -> Result<()> {
        let mut sweep = Sweep::default();
        mem::replace(&mut self.timeline, sorter()).drain(|item| {
            let span = (item.key[0], -item.key[1]);
            match item.kind {
                Kind::Call => self.pass_call(&mut sweep, item.row(), span),
                Kind::Allocation => {
                    let row: AllocationRow = item.row();
                    let origin = self.origin(&mut sweep, (row.process, row.tid), span)?;
                    self.write_allocation(row, Some(&origin))
                }
                _ => self.pass_marker(&mut sweep, item, span),
            }
        })
    }

    fn open_on<'s>(
        &mut self,
        sweep: &'s mut Sweep,
        id: (i64, Option<i64>),
    ) -> Result<&'s mut Thread> {
        let mut is_new = false;
        let thread = sweep.threads.entry(id).or_insert_with(|| {
            is_new = true;
            Thread::default()
        });
        if is_new {
            self.thread(id.0, id.1, None)?;
        }
        Ok(thread)
    }

    fn pass_marker(&mut self, sweep: &mut Sweep, item: &Item, span: Span) -> Result<()> {
        let row: MarkerRow = item.row();
        let id = (row.process, row.tid);
        let thread = self.open_on(sweep, id)?;
        let Stack(stack) = match item.kind {
            Kind::Frame => thread.frames.advance(span),
            Kind::Operator => thread.operators.advance(span),
            _ => thread.ranges.advance(span),
        };
        let depth = stack.len();
        if let Some(name) = row.name.filter(|_| item.kind != Kind::Loose) {
            if depth == MAX_DEPTH {
                let cause = format!("ranges nest more than {MAX_DEPTH} deep at {} ns", span.0);
                return Err(Error::new(cause, MEND));
            }
            stack.push(Open { name, end_ns: span.1, path: None });
            if item.kind == Kind::Range && self.out.text(name).starts_with("ProfilerStep#") {
                sweep.drivers.insert(row.process, row.tid);
            }
        }
        if item.kind == Kind::Frame {
            return Ok(());
        }
        // Where calls are not traced, rocprofv3 gives work the id of the range around its launch.
        if item.kind == Kind::Range && row.correlation_id.is_some() {
            let origin = self.origin(sweep, id, span)?;
            self.remember(&origin, row.correlation_id)?;
        }
        let Owner { host, pid, process } = self.owner(row.process);
        let (start_ns, end_ns) = (row.start_ns + self.base_ns, self.shift(row.end_ns));
        let depth = Some(depth as i64);
        self.out.push(&MarkerRow { host, pid, process, start_ns, end_ns, depth, ..row })
    }

    fn pass_call(&mut self, sweep: &mut Sweep, row: ApiCallRow, span: Span) -> Result<()> {
        let origin = self.origin(sweep, (row.process, row.tid), span)?;
        if row.correlation_id.is_some() {
            let (call, runtime) = (self.paths.single(row.name)?, self.paths.single(row.runtime)?);
            self.remember(&Origin { call, runtime, ..origin }, row.correlation_id)?;
        }
        let Owner { host, pid, process } = self.owner(row.process);
        let (start_ns, end_ns) = (row.start_ns + self.base_ns, self.shift(row.end_ns));
        self.out.push(&ApiCallRow { host, pid, process, start_ns, end_ns, ..row })
    }

    fn origin(&mut self, sweep: &mut Sweep, id: (i64, Option<i64>), span: Span) -> Result<Origin> {
        let (process, tid) = id;
        let thread = self.open_on(sweep, id)?;
        let operator = thread.operators.advance(span).0.last().map(|open| open.name);
        let mut origin = Origin {
            process,
            tid,
            time_ns: span.0,
            ranges: thread.ranges.advance(span).path(&mut self.paths)?,
            operator: self.paths.single(operator)?,
            frames: thread.frames.advance(span).path(&mut self.paths)?,
            ..Origin::default()
        };
        if origin.ranges.is_none() {
            let main = sweep.drivers.get(&process).copied();
            let main = main.unwrap_or(Some(self.owner(process).pid));
            if let Some(main) = sweep.threads.get_mut(&(process, main)) {
                origin.ranges = main.ranges.advance(span).path(&mut self.paths)?;
                origin.is_inferred = origin.ranges.is_some();
            }
        }
        Ok(origin)
    }
}
