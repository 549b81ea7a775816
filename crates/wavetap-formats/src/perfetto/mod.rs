//! Writes a trace as Perfetto's protobuf track events.
//!
//! Perfetto sorts events by time, and keeps the file's order among equal times. A track's further
//! lanes are tracks of the same name, which the UI draws as more rows of the first.

mod counters;
mod packets;
mod protobuf;
mod relay;
mod tracks;

use std::io::{self, Write};

use wavetap_analysis::Clocks;
use wavetap_trace::{Rows, Texts, Trace};

use self::packets::{Dictionary, Packets};
use self::protobuf::{Message, Pair};
use self::tracks::Tracks;
use crate::Error;
use crate::flows::Flows;
use crate::timeline::{
    self, Argument, Canvas, Ints, Role, SORT_BUDGET_BYTES, Source, Track, label,
};

/// Writes `trace` to `out`.
pub fn export(trace: &Trace, mut out: impl Write) -> Result<(), Error> {
    export_within(trace, &mut out, SORT_BUDGET_BYTES, false)
}

/// As [`export`], with work on the track of its hardware queue, where that is known.
pub fn export_by_queue(trace: &Trace, mut out: impl Write) -> Result<(), Error> {
    export_within(trace, &mut out, SORT_BUDGET_BYTES, true)
}

fn export_within(
    trace: &Trace,
    out: &mut dyn Write,
    budget_bytes: usize,
    by_queue: bool,
) -> Result<(), Error> {
    relay::run(out, |out| {
        let mut export = Export {
            packets: Packets::new(out)?,
            tracks: Tracks::new(trace)?,
            flows: Flows::default(),
            details: Message::default(),
        };
        let clocks = Clocks::of(trace)?;
        timeline::draw(trace, &clocks, &mut export, budget_bytes, by_queue)?;
        counters::write(trace, &clocks, &mut export.tracks, &mut export.packets)?;
        Ok(export.packets.flush()?)
    })
}

struct Export<W> {
    packets: Packets<W>,
    tracks: Tracks,
    flows: Flows,
    details: Message,
}

/// Texts are given by their ids.
struct Batch<'a> {
    role: Role,
    category: u64,
    names: &'a Texts,
    name_ids: Vec<u64>,
    /// The arguments that all rows share, encoded once, and the others.
    constant: Message,
    arguments: Vec<(Pair, Argument<'a>)>,
    processes: Ints<'a>,
    correlation_ids: Ints<'a>,
}

impl<W: Write> Canvas for Export<W> {
    type Batch<'a> = Batch<'a>;

    fn expect_work(&mut self, process: i64, correlation_id: i64) {
        self.flows.work(process, correlation_id);
    }

    fn batch<'a>(&mut self, source: &'static Source, rows: &'a Rows) -> io::Result<Batch<'a>> {
        let (packets, names) = (&mut self.packets, source.names(rows));
        let (mut constant, mut arguments) = (Message::default(), Vec::new());
        let intern = |text: &str| packets.intern(Dictionary::ArgumentTexts, text);
        for (name, values) in source.arguments(rows, intern)? {
            let head = packets.head(name, &values)?;
            match values
                .get(0)
                .filter(|_| source.column(name).is_some_and(|it| rows.is_constant(it)))
            {
                Some(value) => constant.pair(&head, value),
                None => arguments.push((head, values)),
            }
        }
        let name_ids = names.distinct().iter().map(|name| packets.intern(Dictionary::Names, name));
        Ok(Batch {
            role: source.role,
            name_ids: name_ids.collect::<io::Result<_>>()?,
            category: packets.intern(Dictionary::Categories, source.category)?,
            names,
            constant,
            arguments,
            processes: source.ints(rows, "process"),
            correlation_ids: source.ints(rows, "correlation_id"),
        })
    }

    fn describe(
        &mut self,
        batch: &mut Batch,
        row: usize,
        is_unfinished: bool,
    ) -> io::Result<&[u8]> {
        let name = match batch.names.codes()[row] {
            Some(code) if !is_unfinished => batch.name_ids[code as usize],
            _ => self
                .packets
                .intern(Dictionary::Names, &label(batch.names.get(row), is_unfinished))?,
        };
        let details = self.details.clear().title(batch.category, name).join(batch.constant.bytes());
        for (head, values) in &batch.arguments {
            if let Some(value) = values.get(row) {
                details.pair(head, value);
            }
        }
        let process = batch.processes.get(row).unwrap_or(0);
        match (batch.role, batch.correlation_ids.get(row)) {
            (Role::Work, Some(id)) => {
                self.flows.work_again(process, id).into_iter().for_each(|it| details.flow(it))
            }
            (Role::Call, Some(id)) => self.flows.call(process, id).for_each(|it| details.flow(it)),
            _ => {}
        }
        Ok(details.bytes())
    }

    fn track(&mut self, track: Track) -> io::Result<Option<u64>> {
        self.tracks.declare(track, &mut self.packets)
    }

    fn lane(&mut self, track: usize) -> io::Result<u64> {
        self.tracks.lane(track, &mut self.packets)
    }

    fn begin(&mut self, lane: u64, time_ns: i64, details: &[u8]) -> io::Result<()> {
        self.packets.begin(lane, time_ns, details)
    }

    fn end(&mut self, lane: u64, time_ns: i64) -> io::Result<()> {
        self.packets.end(lane, time_ns)
    }
}

#[cfg(test)]
mod tests;
