//! Narrows an open trace to some of its rows.
//!
//! The rows are chosen once, from the few columns that decide. What remains is a verdict for each
//! row group, and a bit for each row of the groups that are cut. Scans only apply those.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::ids::Ids;
use super::part::Bounds;
use super::{Rows, columns_of};
use crate::schema::{
    ALLOCATIONS, API_CALLS, CLOCKS, COLLECTIVES, COPIES, COUNTERS, KERNELS, MARKERS, RUNTIME_INITS,
    TABLES, Table,
};
use crate::{Error, Trace};

/// A part of a trace. The default is all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// Values of the column `process`. Rows of no process, such as devices, always stay.
    pub processes: Option<BTreeSet<i64>>,
    /// Chooses among events. Rows that describe the run, such as threads and losses, always stay.
    pub window: Option<Window>,
}

/// Which events to keep. A row that overlaps the window stays whole, with its times as they are.
///
/// Counters follow their kernel, and untimed device work its call. A collective stays with its call
/// or kernel, and also if it was asked for in the window.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Window {
    /// One stretch of the common clock: a row's time with its host's offset from `clocks`.
    Time(Range<i64>),
    /// Stretches for each process, on its host's clock. Device work stays if its call began in
    /// one, whenever it ran. Its own times decide only if that call is not in the trace.
    Launches(BTreeMap<i64, Vec<Range<i64>>>),
}

impl Trace {
    /// Makes [`scan`](Self::scan) and [`rows`](Self::rows) see only `selection`, in place of any
    /// earlier one. After an error, narrow again before reading.
    pub fn narrow(&mut self, selection: &Selection) -> Result<(), Error> {
        self.parts.iter_mut().flatten().for_each(|part| part.widen());
        self.has_window = selection.window.is_some();
        if *selection == Selection::default() {
            return Ok(());
        }
        let mut sieve = Sieve::new(self, selection)?;
        // In the order of the schema, calls come before their work and kernels before counters.
        for table in TABLES {
            let Some(rule) = Rule::of(table, selection) else { continue };
            let columns = columns_of(table, &rule.columns(table));
            for part in self.parts[table.index].iter_mut().filter(|part| part.rows > 0) {
                part.sift(&columns, &mut Sifting { sieve: &mut sieve, table, rule })?;
            }
        }
        Ok(())
    }
}

/// What decides on a table's rows, besides their process.
#[derive(Clone, Copy)]
enum Rule {
    ProcessOnly,
    /// The id in this column is among those that were kept.
    Follows(&'static str),
    /// The columns of the start and the end, and one that helps to decide.
    Timed([&'static str; 3]),
}

const PROCESS: usize = 0;
const FOLLOWED: usize = 1;
const HOST: usize = 1;
const START: usize = 2;
const END: usize = 3;
const HELPER: usize = 4;
const DISPATCH: usize = 5;

impl Rule {
    /// `None` if every row stays.
    fn of(table: &Table, selection: &Selection) -> Option<Self> {
        let has = |name| table.columns.iter().any(|column| column.name == name);
        let is = |other: &Table| table.index == other.index;
        Some(match selection.window {
            _ if !has("process") => return None,
            Some(_) if is(COUNTERS) => Self::Follows("dispatch_id"),
            Some(_) if is(COLLECTIVES) => Self::Timed(["time_ns", "time_ns", "correlation_id"]),
            Some(_) if is(MARKERS) => Self::Timed(["start_ns", "end_ns", "kind"]),
            Some(_) if is(API_CALLS) || is(KERNELS) || is(COPIES) => {
                Self::Timed(["start_ns", "end_ns", "correlation_id"])
            }
            Some(_) if has("time_ns") && !is(RUNTIME_INITS) => {
                Self::Timed(["time_ns", if is(ALLOCATIONS) { "end_ns" } else { "time_ns" }, "pid"])
            }
            _ => selection.processes.as_ref().map(|_| Self::ProcessOnly)?,
        })
    }

    fn columns(self, table: &Table) -> Vec<&'static str> {
        match self {
            Self::ProcessOnly => vec!["process"],
            Self::Follows(id) => vec!["process", id],
            Self::Timed([start, end, helper]) => {
                let dispatch = (table.index == KERNELS.index).then_some("dispatch_id");
                ["process", "host", start, end, helper].into_iter().chain(dispatch).collect()
            }
        }
    }
}

/// The selection in the form that rows are tested against, and the ids that were kept so far.
struct Sieve<'a> {
    processes: Option<&'a BTreeSet<i64>>,
    common: Option<Range<i64>>,
    offsets_ns: HashMap<Option<Arc<str>>, i64>,
    /// Disjoint and ascending.
    by_process: HashMap<i64, Vec<Range<i64>>>,
    /// Holds every stretch, on any host's clock.
    hull: Range<i64>,
    /// All calls, if work goes by its launch.
    recorded_calls: Ids,
    /// Calls that began in the window.
    launches: Ids,
    /// The correlation ids of the calls and the work that were kept.
    correlations: Ids,
    dispatches: Ids,
}

impl<'a> Sieve<'a> {
    fn new(trace: &Trace, selection: &'a Selection) -> Result<Self, Error> {
        let mut this = Self {
            processes: selection.processes.as_ref(),
            common: None,
            offsets_ns: HashMap::default(),
            by_process: HashMap::default(),
            hull: i64::MIN..i64::MAX,
            recorded_calls: Ids::default(),
            launches: Ids::default(),
            correlations: Ids::default(),
            dispatches: Ids::default(),
        };
        match &selection.window {
            None => {}
            Some(Window::Time(window)) => {
                for rows in trace.scan(CLOCKS, &["host", "offset_ns"]) {
                    let rows = rows?;
                    for (row, offset_ns) in rows.ints(1).iter().enumerate() {
                        let host = rows.texts(0).get(row).map(Arc::from);
                        this.offsets_ns.insert(host, offset_ns.unwrap_or(0));
                    }
                }
                let offsets_ns = this.offsets_ns.values().chain(&[0]);
                this.hull = hull(offsets_ns.map(|&offset_ns| on_host(window, offset_ns)));
                this.common = Some(window.clone());
            }
            Some(Window::Launches(stretches)) => {
                this.hull = hull(stretches.values().flatten().cloned());
                this.by_process = stretches.iter().map(|(&key, it)| (key, union(it))).collect();
                for rows in trace.scan(API_CALLS, &["process", "correlation_id"]) {
                    let rows = rows?;
                    let calls = rows.ints(0).iter().zip(rows.ints(1));
                    for (process, id) in calls.filter_map(|(process, id)| process.zip(*id)) {
                        this.recorded_calls.insert(process, id);
                    }
                }
            }
        }
        Ok(this)
    }

    /// Whether the window holds any of `start_ns..end_ns`, or `start_ns` if that is empty.
    fn overlaps(&self, process: i64, offset_ns: i64, start_ns: i64, end_ns: i64) -> bool {
        let last_ns = end_ns.saturating_sub(1).max(start_ns);
        if let Some(window) = &self.common {
            let window = on_host(window, offset_ns);
            return !window.is_empty() && start_ns < window.end && window.start <= last_ns;
        }
        let stretches = self.by_process.get(&process).map_or(&[][..], Vec::as_slice);
        let first = stretches.partition_point(|stretch| stretch.end <= start_ns);
        stretches.get(first).is_some_and(|stretch| stretch.start <= last_ns)
    }
}

fn on_host(window: &Range<i64>, offset_ns: i64) -> Range<i64> {
    window.start.saturating_sub(offset_ns)..window.end.saturating_sub(offset_ns)
}

fn hull(stretches: impl Iterator<Item = Range<i64>>) -> Range<i64> {
    stretches.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
}

fn union(stretches: &[Range<i64>]) -> Vec<Range<i64>> {
    let mut stretches: Vec<_> = stretches.iter().filter(|it| !it.is_empty()).cloned().collect();
    stretches.sort_unstable_by_key(|stretch| stretch.start);
    stretches.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    stretches
}

/// The sieve at work on one table.
pub(super) struct Sifting<'a, 'b> {
    sieve: &'a mut Sieve<'b>,
    table: &'static Table,
    rule: Rule,
}

impl Sifting<'_, '_> {
    fn is(&self, table: &Table) -> bool {
        self.table.index == table.index
    }

    fn followed(&self) -> &Ids {
        &self.sieve.dispatches
    }

    /// Whether a row group with these statistics can be left unread. A column has none if it has
    /// NULLs.
    pub(super) fn rules_out(&self, bounds: &[Bounds]) -> bool {
        let Sieve { processes, hull, common, .. } = &*self.sieve;
        if let Some((processes, (least, greatest))) = processes.zip(bounds[PROCESS])
            && processes.range(least..=greatest).next().is_none()
        {
            return true;
        }
        match self.rule {
            Rule::ProcessOnly => false,
            Rule::Follows(_) => self.followed().bounds.is_none_or(|kept| {
                bounds[FOLLOWED].is_some_and(|ids| ids.1 < kept.0 || kept.1 < ids.0)
            }),
            Rule::Timed(_) if self.is(COLLECTIVES) => false,
            Rule::Timed(_) if common.is_none() && (self.is(KERNELS) || self.is(COPIES)) => false,
            Rule::Timed(_) => bounds[START].is_some_and(|(first_ns, last_ns)| {
                first_ns >= hull.end || bounds[END].is_some_and(|it| it.1.max(last_ns) < hull.start)
            }),
        }
    }

    /// Whether each of `rows` stays.
    pub(super) fn choose(&mut self, rows: &Rows) -> Vec<bool> {
        let offset_of = |host| self.sieve.offsets_ns.get(&host).copied().unwrap_or(0);
        let hosts = matches!(self.rule, Rule::Timed(_)).then(|| rows.texts(HOST).distinct());
        let offsets_ns: Vec<_> =
            hosts.into_iter().flatten().map(|host| offset_of(Some(host.clone()))).collect();
        let hostless_ns = offset_of(None);
        let chosen = rows.ints(PROCESS).iter().enumerate().map(|(row, &process)| {
            if self.sieve.processes.zip(process).is_some_and(|(all, it)| !all.contains(&it)) {
                return false;
            }
            let process = process.unwrap_or(0);
            match self.rule {
                Rule::ProcessOnly => true,
                Rule::Follows(_) => self.followed().contains(process, rows.ints(FOLLOWED)[row]),
                Rule::Timed(_) => {
                    let host = rows.texts(HOST).codes()[row];
                    let offset_ns = host.map_or(hostless_ns, |code| offsets_ns[code as usize]);
                    self.choose_timed(rows, row, process, offset_ns)
                }
            }
        });
        chosen.collect()
    }

    fn choose_timed(&mut self, rows: &Rows, row: usize, process: i64, offset_ns: i64) -> bool {
        if self.is(COLLECTIVES) {
            let is_inside = |at_ns| self.sieve.overlaps(process, offset_ns, at_ns, at_ns);
            return self.sieve.correlations.contains(process, rows.ints(HELPER)[row])
                || rows.ints(START)[row].is_some_and(is_inside);
        }
        let (is_call, is_work) = (self.is(API_CALLS), self.is(KERNELS) || self.is(COPIES));
        let lasts = is_call || self.is(MARKERS) && rows.texts(HELPER).get(row) != Some("mark");
        let (start_ns, end_ns) = (rows.ints(START)[row], rows.ints(END)[row]);
        let span_ns = start_ns
            .or(end_ns)
            .map(|start_ns| (start_ns, end_ns.unwrap_or(if lasts { i64::MAX } else { start_ns })));
        let dispatch = self.is(KERNELS).then(|| rows.ints(DISPATCH)[row]).flatten();
        let id = (is_call || is_work).then(|| rows.ints(HELPER)[row]).flatten();
        let sieve = &mut *self.sieve;
        let stays = match span_ns {
            Some((start_ns, end_ns))
                if !(is_work && sieve.recorded_calls.contains(process, id)) =>
            {
                sieve.overlaps(process, offset_ns, start_ns, end_ns)
            }
            _ => sieve.launches.contains(process, id),
        };
        if let (true, Some(id)) = (stays, id) {
            sieve.correlations.insert(process, id);
            if is_call && start_ns.is_some_and(|at| sieve.overlaps(process, offset_ns, at, at)) {
                sieve.launches.insert(process, id);
            }
        }
        if let (true, Some(dispatch)) = (stays, dispatch) {
            sieve.dispatches.insert(process, dispatch);
        }
        stays
    }
}
