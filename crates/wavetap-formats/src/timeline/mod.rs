//! Lays out a trace's rows as slices on tracks, for formats that want a beginning and an end for
//! each, in time order and properly nested.
//!
//! A first pass finds the [`Floors`] of the batches, so that the second can draw slices as it goes.
//! Rows come in batches of columns, and whatever depends only on a text is done once for a batch.

mod slices;
mod sources;
mod sweep;
mod times;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::io;

use foldhash::HashMap;
use wavetap_analysis::floors::Floors;
use wavetap_analysis::{Clocks, Text, for_each_row};
use wavetap_trace::schema::PROCESSES;
use wavetap_trace::{Rows, Trace};

use self::slices::{Slice, Slices};
use self::sources::SOURCES;
pub(crate) use self::sources::{Argument, Ints, Role, Source};
use self::sweep::Sweep;
use self::times::Times;
use crate::Error;
use crate::roster::columns;

/// Slices beyond this wait in a temporary file.
pub(crate) const SORT_BUDGET_BYTES: usize = 16 << 20;

/// Stands for the end of the trace, and sorts after any true time.
const END_OF_TRACE: i64 = i64::MAX;

/// Where in its process a row is drawn.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Thread(Option<i64>),
    /// The start/end ranges that a thread began. They are not part of its call stack.
    Ranges(Option<i64>),
    Device {
        device: Option<i64>,
        /// `stream` or `queue`.
        kind: &'static str,
        number: Option<i64>,
    },
}

pub(crate) struct Track {
    pub(crate) host: Text,
    pub(crate) pid: Option<i64>,
    pub(crate) process: i64,
    pub(crate) place: Place,
}

/// A format that a timeline is drawn in. A track has lanes, which the format numbers.
pub(crate) trait Canvas {
    /// What the rows of a batch have in common.
    type Batch<'a>;

    /// Is told of every kernel and copy that has a call's id, before any batch.
    fn expect_work(&mut self, _process: i64, _correlation_id: i64) {}

    fn batch<'a>(&mut self, source: &'static Source, rows: &'a Rows)
    -> io::Result<Self::Batch<'a>>;

    /// All that a row's slice has besides its lane and its times, for [`begin`](Self::begin).
    fn describe(
        &mut self,
        batch: &mut Self::Batch<'_>,
        row: usize,
        is_unfinished: bool,
    ) -> io::Result<&[u8]>;

    /// Declares the next track. For a thread, gives the lane on which slices nest.
    fn track(&mut self, track: Track) -> io::Result<Option<u64>>;

    /// Adds to the track of this number a lane that holds one slice at a time.
    fn lane(&mut self, track: usize) -> io::Result<u64>;

    fn begin(&mut self, lane: u64, time_ns: i64, details: &[u8]) -> io::Result<()>;

    /// Ends the innermost slice that is open on `lane`.
    fn end(&mut self, lane: u64, time_ns: i64) -> io::Result<()>;
}

/// What a slice is called.
pub(crate) fn label(name: Option<&str>, is_unfinished: bool) -> Cow<'_, str> {
    let name = name.unwrap_or("(unnamed)");
    if is_unfinished { format!("{name} (unfinished)").into() } else { name.into() }
}

pub(crate) fn known(number: Option<i64>) -> String {
    number.map_or("?".into(), |number| number.to_string())
}

/// With `by_queue`, work goes on the track of its hardware queue, where that is known.
pub(crate) fn draw(
    trace: &Trace,
    clocks: &Clocks,
    canvas: &mut impl Canvas,
    budget_bytes: usize,
    by_queue: bool,
) -> Result<(), Error> {
    let (floors, last_ns) = survey(trace, clocks, canvas)?;
    let mut timeline = Timeline {
        clocks,
        by_queue,
        tracks: HashMap::default(),
        sweep: Sweep::new(last_ns),
        slices: Slices::new(budget_bytes),
    };
    let parts = SOURCES.iter().flat_map(|source| {
        let parts = trace.scan(source.table, &columns(source.table)).split(1).into_iter();
        parts.map(move |part| part.map(move |rows| (source, rows)))
    });
    for ((source, rows), floor_ns) in floors.read(parts.collect()) {
        timeline.add(source, &rows?, canvas)?;
        if let Some(floor_ns) = floor_ns {
            let Timeline { slices, sweep, .. } = &mut timeline;
            slices.release(floor_ns, |slice, details| sweep.draw(slice, details, canvas))?;
        }
    }
    let Timeline { slices, mut sweep, .. } = timeline;
    slices.drain(|slice, details| sweep.draw(slice, details, canvas))?;
    Ok(sweep.end_until(last_ns, canvas)?)
}

/// The first pass. Also gives the latest time in the trace.
fn survey(
    trace: &Trace,
    clocks: &Clocks,
    canvas: &mut impl Canvas,
) -> Result<(Floors<i64>, i64), Error> {
    let (mut floors, mut last_ns) = (Floors::default(), 0);
    for_each_row(trace, PROCESSES, &["host", "end_ns"], |row| {
        let offset_ns = clocks.offset_ns(&row.text("host"));
        last_ns = last_ns.max(row.int("end_ns").map_or(0, |time| time.saturating_add(offset_ns)));
        Ok::<_, Error>(())
    })?;
    for source in &SOURCES {
        let mut columns = source.timing().to_vec();
        columns.extend(if source.role == Role::Work {
            &["process", "correlation_id"][..]
        } else {
            &[]
        });
        for part in trace.scan(source.table, &columns).split(1) {
            let mut least = Vec::new();
            for rows in part {
                let (rows, mut least_ns) = (rows?, END_OF_TRACE);
                let times = Times::new(source, &rows, [0, 1, 2, 3], clocks);
                for row in 0..rows.len() {
                    let (start, end) = times.of(row);
                    for time_ns in start.into_iter().chain(end) {
                        if time_ns < 0 {
                            return Err(Error::NegativeTime { table: source.table.name, time_ns });
                        }
                        (least_ns, last_ns) = (least_ns.min(time_ns), last_ns.max(time_ns));
                    }
                }
                least.push(Some(least_ns));
                if source.role == Role::Work {
                    let ids = rows.ints(4).iter().zip(rows.ints(5));
                    let ids = ids.filter_map(|(process, id)| Some((process.unwrap_or(0), (*id)?)));
                    ids.for_each(|(process, id)| canvas.expect_work(process, id));
                }
            }
            floors.add_part(&least);
        }
    }
    Ok((floors, last_ns))
}

struct Timeline<'a> {
    clocks: &'a Clocks,
    by_queue: bool,
    /// The number of each track, by process and place.
    tracks: HashMap<(i64, Place), u32>,
    sweep: Sweep,
    slices: Slices,
}

impl Timeline<'_> {
    fn add(
        &mut self,
        source: &'static Source,
        rows: &Rows,
        canvas: &mut impl Canvas,
    ) -> Result<(), Error> {
        let ints = |name| source.ints(rows, name);
        let [pids, processes, tids, devices, streams, ids, depths] =
            ["pid", "process", "tid", "device", "stream", "correlation_id", "depth"].map(ints);
        let queues = ints("queue");
        let timing = source.timing().map(|name| source.column(name).expect("it is the table's"));
        let times = Times::new(source, rows, timing, self.clocks);

        let mut batch = canvas.batch(source, rows)?;
        let mut latest = None;
        for row in 0..rows.len() {
            let (kind, (start, end)) = (times.kind(row), times.of(row));
            let (is_unfinished, start_ns, end_ns) = match (start, end) {
                (Some(start), Some(end)) if start <= end => (false, start, end),
                (Some(start), None) => (true, start, END_OF_TRACE),
                (Some(time), Some(_)) | (None, Some(time)) => (true, time, time),
                (None, None) => (true, END_OF_TRACE, END_OF_TRACE),
            };

            let thread = Place::Thread(tids.get(row));
            let (place, level) = match source.role {
                Role::Work => {
                    let (kind, number) = match queues.get(row).filter(|_| self.by_queue) {
                        None => ("stream", streams.get(row)),
                        queue => ("queue", queue),
                    };
                    (Place::Device { device: devices.get(row), kind, number }, 0)
                }
                _ if kind == Some("start_end") => (Place::Ranges(tids.get(row)), 0),
                _ if times.is_instant(row) => (thread, i64::MAX),
                // Of slices with equal times, ranges enclose calls, and the earlier call the later.
                Role::Call => (thread, ids.get(row).unwrap_or(0)),
                _ => (thread, depths.get(row).unwrap_or(0).saturating_add(i64::MIN)),
            };
            let key @ (process, _) = (processes.get(row).unwrap_or(0), place);
            let track = match latest {
                Some((latest, track)) if latest == key => track,
                _ if let Some(&track) = self.tracks.get(&key) => track,
                _ => {
                    let (host, pid) = (times.host(row), pids.get(row));
                    let track =
                        self.sweep.add(canvas.track(Track { host, pid, process, place })?);
                    self.tracks.insert(key, track);
                    track
                }
            };
            latest = Some((key, track));

            let on_device = source.role == Role::Work;
            let slice = Slice { start_ns, on_device, end_ns: Reverse(end_ns), level, track };
            self.slices.push(slice, canvas.describe(&mut batch, row, is_unfinished)?)?;
        }
        Ok(())
    }
}
