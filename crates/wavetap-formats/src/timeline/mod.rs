//! Lays out a trace's rows as slices on tracks, for formats that want a beginning and an end for
//! each, in time order and properly nested.
//!
//! Rows come in batches of columns, and whatever depends only on a text is done once for a batch.

mod slices;
mod sources;
mod sweep;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::io;

use foldhash::HashMap;
use wavetap_analysis::{Clocks, Text, for_each_row};
use wavetap_trace::schema::PROCESSES;
use wavetap_trace::{Rows, Trace};

use self::slices::{Slice, Slices};
use self::sources::SOURCES;
pub(crate) use self::sources::{Argument, Ints, Role, Source};
use crate::Error;
use crate::roster::columns;

/// Slices beyond this wait in a temporary file.
pub(crate) const SORT_BUDGET_BYTES: usize = 16 << 20;

/// Stands for the end of the trace until that is known.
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
    let mut timeline = Timeline {
        clocks,
        by_queue,
        tracks: HashMap::default(),
        nesting: Vec::new(),
        slices: Slices::new(budget_bytes),
        last_ns: 0,
    };
    for_each_row(trace, PROCESSES, &["host", "end_ns"], |row| {
        let offset_ns = clocks.offset_ns(&row.text("host"));
        let end_ns = row.int("end_ns").map_or(0, |time| time.saturating_add(offset_ns));
        timeline.last_ns = timeline.last_ns.max(end_ns);
        Ok::<_, Error>(())
    })?;
    for source in &SOURCES {
        for rows in trace.scan(source.table, &columns(source.table)) {
            timeline.add(source, &rows?, canvas)?;
        }
    }
    Ok(sweep::draw(timeline.slices, &timeline.nesting, timeline.last_ns, canvas)?)
}

struct Timeline<'a> {
    clocks: &'a Clocks,
    by_queue: bool,
    /// The number of each track, by process and place.
    tracks: HashMap<(i64, Place), u32>,
    /// For each track, the lane on which slices nest.
    nesting: Vec<Option<u64>>,
    slices: Slices,
    /// The latest time so far.
    last_ns: i64,
}

impl Timeline<'_> {
    fn add(
        &mut self,
        source: &'static Source,
        rows: &Rows,
        canvas: &mut impl Canvas,
    ) -> Result<(), Error> {
        let ints = |name| source.ints(rows, name);
        let texts = |name| source.column(name).map(|column| rows.texts(column));
        let [pids, processes, tids, devices, streams, ids, depths] =
            ["pid", "process", "tid", "device", "stream", "correlation_id", "depth"].map(ints);
        let queues = ints("queue");
        let is_allocation = source.role == Role::Allocation;
        let starts = ints(if is_allocation { "time_ns" } else { "start_ns" });
        let (ends, kinds) = (ints("end_ns"), texts("kind"));
        let hosts = texts("host").expect("every event has a host");
        let offset_of = |host| self.clocks.offset_ns(&host);
        let offsets_ns: Vec<_> =
            hosts.distinct().iter().cloned().map(Some).map(offset_of).collect();
        let hostless_ns = offset_of(None);

        let mut batch = canvas.batch(source, rows)?;
        let mut latest = None;
        for row in 0..rows.len() {
            let kind = kinds.and_then(|kinds| kinds.get(row));
            let is_instant = is_allocation || kind == Some("mark");
            let host = hosts.codes()[row].map(|code| code as usize);
            let offset_ns = host.map_or(hostless_ns, |host| offsets_ns[host]);
            let start = self.time(source, starts.get(row), offset_ns)?;
            let end = if is_instant { start } else { self.time(source, ends.get(row), offset_ns)? };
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
                _ if is_instant => (thread, i64::MAX),
                // Of slices with equal times, ranges enclose calls, and the earlier call the later.
                Role::Call => (thread, ids.get(row).unwrap_or(0)),
                _ => (thread, depths.get(row).unwrap_or(0).saturating_add(i64::MIN)),
            };
            let key @ (process, _) = (processes.get(row).unwrap_or(0), place);
            let track = match latest {
                Some((latest, track)) if latest == key => track,
                _ if let Some(&track) = self.tracks.get(&key) => track,
                _ => {
                    let host = host.map(|host| hosts.distinct()[host].clone());
                    let track = self.nesting.len() as u32;
                    self.nesting.push(canvas.track(Track {
                        host,
                        pid: pids.get(row),
                        process,
                        place,
                    })?);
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

    /// The time on the common clock.
    #[inline]
    fn time(
        &mut self,
        source: &Source,
        time: Option<i64>,
        offset_ns: i64,
    ) -> Result<Option<i64>, Error> {
        let Some(time_ns) = time.map(|time| time.saturating_add(offset_ns)) else {
            return Ok(None);
        };
        if time_ns < 0 {
            return Err(Error::NegativeTime { table: source.table.name, time_ns });
        }
        self.last_ns = self.last_ns.max(time_ns);
        Ok(Some(time_ns))
    }
}
