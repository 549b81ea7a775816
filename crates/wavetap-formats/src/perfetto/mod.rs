//! Writes a trace as Perfetto's protobuf track events.

mod counters;
mod flows;
mod packets;
mod protobuf;
mod sources;
mod timeline;
mod tracks;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::io::Write;

use wavetap_analysis::sorter::Sorter;
use wavetap_analysis::{Clocks, Row, for_each_row};
use wavetap_trace::Trace;
use wavetap_trace::schema::{Column, Kind, PROCESSES};

use self::flows::Flows;
use self::packets::{Argument, Packets};
use self::protobuf::Message;
use self::sources::{Role, SOURCES, Source};
use self::timeline::{END_OF_TRACE, Slice};
use self::tracks::{Place, Tracks, process_of};
use crate::Error;

/// Slices beyond this wait in a temporary file.
const SORT_BUDGET_BYTES: usize = 32 << 20;

/// Writes `trace` to `out`, which should be buffered.
pub fn export(trace: &Trace, out: impl Write) -> Result<(), Error> {
    export_within(trace, out, SORT_BUDGET_BYTES, false)
}

/// As [`export`], with work on the track of its hardware queue, where that is known.
pub fn export_by_queue(trace: &Trace, out: impl Write) -> Result<(), Error> {
    export_within(trace, out, SORT_BUDGET_BYTES, true)
}

fn export_within(
    trace: &Trace,
    out: impl Write,
    budget_bytes: usize,
    by_queue: bool,
) -> Result<(), Error> {
    let mut export = Export {
        by_queue,
        packets: Packets::new(out)?,
        clocks: Clocks::of(trace)?,
        tracks: Tracks::new(trace)?,
        flows: Flows::default(),
        slices: Sorter::new(budget_bytes),
        details: Message::default(),
        last_ns: 0,
    };
    for_each_row(trace, PROCESSES, &["host", "end_ns"], |row| {
        let offset_ns = export.clocks.offset_ns(&row.text("host"));
        let end_ns = row.int("end_ns").map_or(0, |time| time.saturating_add(offset_ns));
        export.last_ns = export.last_ns.max(end_ns);
        Ok::<_, Error>(())
    })?;
    for source in &SOURCES {
        let columns = source.table.columns;
        let names: Vec<_> = columns.iter().map(|column| column.name).collect();
        let is_argument =
            |it: &&Column| it.name != source.name && !source.placing.contains(&it.name);
        let arguments: Vec<_> = columns.iter().filter(is_argument).collect();
        for_each_row(trace, source.table, &names, |row| export.add(source, &arguments, row))?;
    }
    timeline::write(export.slices, &export.tracks.list, export.last_ns, &mut export.packets)?;
    counters::write(trace, &export.clocks, &mut export.tracks, &mut export.packets)?;
    Ok(export.packets.flush()?)
}

struct Export<W> {
    by_queue: bool,
    packets: Packets<W>,
    clocks: Clocks,
    tracks: Tracks,
    flows: Flows,
    slices: Sorter<Slice>,
    details: Message,
    /// The latest time so far.
    last_ns: i64,
}

impl<W: Write> Export<W> {
    fn add(&mut self, source: &Source, arguments: &[&Column], row: Row) -> Result<(), Error> {
        let marker_kind = if source.role == Role::Marker { row.str("kind") } else { None };
        let (start, end) = match (source.role, marker_kind) {
            (Role::Allocation, _) => ("time_ns", "time_ns"),
            (_, Some("mark")) => ("start_ns", "start_ns"),
            _ => ("start_ns", "end_ns"),
        };
        let is_instant = start == end;
        let name = row.str(source.name).unwrap_or("(unnamed)");
        let times = (self.time(source, row, start)?, self.time(source, row, end)?);
        let unfinished = || Cow::Owned(format!("{name} (unfinished)"));
        let (name, start_ns, end_ns) = match times {
            (Some(start), Some(end)) if start <= end => (name.into(), start, end),
            (Some(start), None) => (unfinished(), start, END_OF_TRACE),
            (Some(time), Some(_)) | (None, Some(time)) => (unfinished(), time, time),
            (None, None) => (unfinished(), END_OF_TRACE, END_OF_TRACE),
        };

        let (place, level) = match (source.role, marker_kind) {
            (Role::Work, _) if self.by_queue && row.int("queue").is_some() => {
                (Place::Queue { device: row.int("device"), queue: row.int("queue") }, 0)
            }
            (Role::Work, _) => {
                (Place::Stream { device: row.int("device"), stream: row.int("stream") }, 0)
            }
            (_, Some("start_end")) => (Place::Ranges(row.int("tid")), 0),
            _ if is_instant => (Place::Thread(row.int("tid")), i64::MAX),
            // Of slices with equal times, ranges enclose calls, and the earlier call the later.
            (Role::Call, _) => {
                (Place::Thread(row.int("tid")), row.int("correlation_id").unwrap_or(0))
            }
            _ => (
                Place::Thread(row.int("tid")),
                row.int("depth").unwrap_or(0).saturating_add(i64::MIN),
            ),
        };
        let track = self.tracks.index(row, place, &mut self.packets)?;

        let launch = |role| (source.role == role).then(|| row.int("correlation_id")).flatten();
        let incoming = launch(Role::Work).map(|id| self.flows.work(process_of(row), id));
        let outgoing = launch(Role::Call).map(|id| self.flows.call(process_of(row), id));
        self.packets.describe(
            self.details.clear(),
            (source.category, &name),
            arguments.iter().filter_map(|column| Some((column.name, argument(row, column)?))),
            incoming.into_iter().chain(outgoing.into_iter().flatten()),
        )?;
        Ok(self.slices.push(Slice {
            start_ns,
            on_device: source.role == Role::Work,
            end_ns: Reverse(end_ns),
            level,
            track,
            details: self.details.bytes().into(),
        })?)
    }

    /// The time in `column` on the common clock.
    fn time(&mut self, source: &Source, row: Row, column: &str) -> Result<Option<i64>, Error> {
        let Some(time_ns) = row.int(column) else { return Ok(None) };
        let time_ns = time_ns.saturating_add(self.clocks.offset_ns(&row.text("host")));
        if time_ns < 0 {
            return Err(Error::NegativeTime { table: source.table.name, time_ns });
        }
        self.last_ns = self.last_ns.max(time_ns);
        Ok(Some(time_ns))
    }
}

fn argument<'a>(row: Row<'a>, column: &Column) -> Option<Argument<'a>> {
    match column.kind {
        Kind::Text => row.str(column.name).map(Argument::Text),
        _ if column.name == "address" => row.int(column.name).map(Argument::Address),
        _ => row.int(column.name).map(Argument::Integer),
    }
}

#[cfg(test)]
mod tests;
