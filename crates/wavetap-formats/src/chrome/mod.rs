//! Writes a trace as Chrome's JSON, in the words of `torch.profiler`, which is what Holistic Trace
//! Analysis reads. Readers sort events themselves, so rows go out as they come.

mod document;
mod host;
mod json;
mod work;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use wavetap_analysis::Row;
use wavetap_trace::Trace;
use wavetap_trace::schema::{
    ALLOCATIONS, API_CALLS, COLLECTIVES, COPIES, KERNELS, MARKERS, SAMPLES,
};

use self::document::Document;
use self::json::Event;
use self::work::Collectives;
use crate::flows::Flows;
use crate::roster::{Process, Roster};
use crate::timeline::label;
use crate::{Error, extent_ns};

/// Writes all of `trace` to `out`, which should be buffered.
pub fn export(trace: &Trace, out: impl Write) -> Result<(), Error> {
    let roster = &Roster::of(trace)?;
    let mut export = Export::new(trace, roster)?;
    let processes: Vec<_> = roster.processes.values().collect();
    let mut ranks = processes.iter().filter_map(|process| process.rank);
    let rank = ranks.next().filter(|&first| ranks.all(|rank| rank == first));
    export.documents.push(Document::new(out, roster, &processes, rank, export.base_ns)?);
    export.write(trace)
}

/// Writes `rank-N.json` for each rank into `folder`, which has no such file. The processes that
/// have no rank share the lowest number that is free.
pub fn export_ranks(trace: &Trace, folder: &Path) -> Result<(), Error> {
    let roster = &Roster::of(trace)?;
    let mut export = Export::new(trace, roster)?;
    let is_free = |&rank: &i64| roster.processes.values().all(|it| it.rank != Some(rank));
    let spare = (0..).find(is_free).unwrap_or_default();
    let mut ranks = BTreeMap::<_, Vec<_>>::new();
    for process in roster.processes.values() {
        ranks.entry(process.rank.unwrap_or(spare)).or_default().push(process);
    }
    if ranks.is_empty() {
        ranks.insert(spare, Vec::new());
    }
    // Holistic Trace Analysis fails on a file with no events, such as a launcher's.
    let mut is_idle = ranks.len() > 1;
    for table in [KERNELS, COPIES, API_CALLS, MARKERS, ALLOCATIONS, SAMPLES] {
        for rows in trace.scan(table, &["process"]) {
            let has_rank = |id| roster.processes.get(id).is_some_and(|it| it.rank.is_some());
            is_idle = is_idle && rows?.ints(0).iter().flatten().all(has_rank);
        }
    }
    if is_idle {
        ranks.remove(&spare);
    }
    for (rank, processes) in ranks {
        let out =
            BufWriter::with_capacity(32 << 10, Appender(folder.join(format!("rank-{rank}.json"))));
        export.document_of.extend(processes.iter().map(|it| (it.id, export.documents.len())));
        export.documents.push(Document::new(out, roster, &processes, Some(rank), export.base_ns)?);
    }
    export.write(trace)
}

/// A file that is open only while it is written, so that there may be any number.
struct Appender(PathBuf);

impl Write for Appender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        File::options().append(true).create(true).open(&self.0)?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Export<'a, W> {
    roster: &'a Roster,
    documents: Vec<Document<W>>,
    /// By process. The first document has all others.
    document_of: HashMap<i64, usize>,
    /// Times are written from here on, since readers take them as floats.
    base_ns: i64,
    last_ns: i64,
    flows: Flows,
    collectives: Collectives,
    /// How many ranges were written as a beginning and an end.
    ranges: u64,
    event: Event,
}

/// Where and when a row is drawn.
#[derive(Clone, Copy)]
struct Spot {
    document: usize,
    pid: i64,
    tid: i64,
    start_ns: u64,
    duration_ns: u64,
    is_unfinished: bool,
}

impl<'a, W: Write> Export<'a, W> {
    fn new(trace: &Trace, roster: &'a Roster) -> Result<Self, Error> {
        let (first_ns, last_ns) = extent_ns(trace)?.map_or((0, 0), |it| it.into_inner());
        Ok(Self {
            roster,
            documents: Vec::new(),
            document_of: HashMap::default(),
            base_ns: first_ns.saturating_sub(first_ns.rem_euclid(1_000_000_000)),
            last_ns,
            flows: Flows::default(),
            collectives: Collectives::default(),
            ranges: 0,
            event: Event::default(),
        })
    }

    fn write(mut self, trace: &Trace) -> Result<(), Error> {
        type Add<T> = fn(&mut T, &Process, Row) -> io::Result<()>;
        // Work comes before calls, which need to know what they launched.
        let tables: [(_, Add<Self>); _] = [
            (MARKERS, Self::marker),
            (COLLECTIVES, Self::collective),
            (KERNELS, Self::kernel),
            (COPIES, Self::copy),
            (API_CALLS, Self::call),
            (ALLOCATIONS, Self::allocation),
            (SAMPLES, Self::sample),
        ];
        for (table, add) in tables {
            self.roster.each(trace, table, |it, row| Ok::<_, Error>(add(&mut self, it, row)?))?;
        }
        Ok(self.documents.into_iter().try_for_each(Document::finish)?)
    }

    fn document(&self, process: &Process) -> usize {
        self.document_of.get(&process.id).copied().unwrap_or(0)
    }

    /// An unfinished row runs to the end of the trace, and one with no time is an instant there.
    fn spot(
        &self,
        document: usize,
        [pid, tid]: [i64; 2],
        span: (Option<i64>, Option<i64>),
    ) -> Spot {
        let [start_ns, end_ns] = [span.0, span.1].map(|time| time.unwrap_or(self.last_ns));
        let (start_ns, duration_ns) = (start_ns.abs_diff(self.base_ns), end_ns.abs_diff(start_ns));
        Spot { document, pid, tid, start_ns, duration_ns, is_unfinished: span.1.is_none() }
    }

    /// Starts an event.
    fn point(&mut self, spot: Spot, phase: &str, category: &str, name: Option<&str>) -> &mut Event {
        let event = self.event.start(phase, &label(name, spot.is_unfinished)).set("cat", category);
        event.set("pid", spot.pid).set("tid", spot.tid).time("ts", spot.start_ns)
    }

    /// Starts an event with a duration, and its arguments.
    fn slice(&mut self, spot: Spot, category: &str, name: Option<&str>, row: Row) -> &mut Event {
        let event = self.point(spot, "X", category, name).time("dur", spot.duration_ns);
        event.arguments().known("External id", row.int("external_id"))
    }

    /// Writes an arrow's start, of phase `s`, or its finish, `f`.
    fn arrow(&mut self, spot: Spot, phase: &str, id: u64) -> io::Result<()> {
        let event = self.point(Spot { is_unfinished: false, ..spot }, phase, "ac2g", Some("ac2g"));
        event.set("id", format_args!("{id:#x}")).known("bp", (phase == "f").then_some("e"));
        self.send(spot)
    }

    fn send(&mut self, spot: Spot) -> io::Result<()> {
        self.documents[spot.document].add(&mut self.event)
    }
}
