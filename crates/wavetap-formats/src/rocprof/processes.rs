//! The processes that records belong to, each known by its place in a list.

use foldhash::HashMap;
use wavetap_analysis::{Clocks, Row, Text, for_each_row};
use wavetap_trace::schema::PROCESSES;
use wavetap_trace::{Error, Trace};

use super::kernels::Symbols;
use crate::roster::columns;

/// A row of `processes`.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "docs/trace-format.md describes each column")]
pub struct Process {
    pub process: i64,
    pub host: Text,
    pub pid: i64,
    pub parent_pid: Option<i64>,
    pub rank: Option<i64>,
    pub command: Text,
    pub start_ns: Option<i64>,
    pub end_ns: Option<i64>,
}

/// The processes, in the order in which they were met.
pub(super) struct Processes {
    pub(super) all: Vec<Process>,
    /// For each, what to add to its times.
    pub(super) offsets_ns: Vec<i64>,
    pub(super) symbols: Vec<Symbols>,
    places: HashMap<i64, usize>,
    clocks: Clocks,
}

impl Processes {
    pub(super) fn read(trace: &Trace) -> Result<Self, Error> {
        let mut processes = Self {
            all: Vec::new(),
            offsets_ns: Vec::new(),
            symbols: Vec::new(),
            places: HashMap::default(),
            clocks: Clocks::of(trace)?,
        };
        for_each_row(trace, PROCESSES, &columns(PROCESSES), |row| {
            let place = processes.of(row);
            let process = &mut processes.all[place];
            (process.parent_pid, process.rank) = (row.int("parent_pid"), row.int("rank"));
            (process.start_ns, process.end_ns) = (row.int("start_ns"), row.int("end_ns"));
            process.command = row.text("command");
            Ok::<_, Error>(())
        })?;
        Ok(processes)
    }

    /// The place of the row's process, which a damaged trace may not list.
    pub(super) fn of(&mut self, row: Row) -> usize {
        let process = row.int("process").unwrap_or(0);
        *self.places.entry(process).or_insert_with(|| {
            let (host, pid) = (row.text("host"), row.int("pid").unwrap_or(0));
            self.offsets_ns.push(self.clocks.offset_ns(&host));
            self.symbols.push(Symbols::default());
            self.all.push(Process { process, host, pid, ..Process::default() });
            self.all.len() - 1
        })
    }
}
