//! Writes a trace as rocpd, the SQLite database of rocprofv3, in schema 3.
//!
//! All processes share one set of tables. Rows have the ids that rocprofv3 would give them, such
//! as the pid, unless another process took that id first.

mod calls;
mod counters;
mod database;
mod owners;
mod schema;
mod work;

use std::path::Path;

use foldhash::HashMap;
use rusqlite::Result;
use serde::Serialize;
use wavetap_analysis::Row;
use wavetap_trace::Trace;
use wavetap_trace::schema::{ALLOCATIONS, API_CALLS, COPIES, COUNTERS, KERNELS, MARKERS, SAMPLES};

use self::counters::Counters;
use self::database::{Database, insert};
use self::owners::Owners;
use self::work::Symbols;
use crate::roster::{Process, Roster};
use crate::{Error, INCOMPLETE};

/// Writes `trace` to `path`, which must be missing or empty, and is of no use after an error.
pub fn export(trace: &Trace, path: &Path) -> Result<(), Error> {
    let roster = &Roster::of(trace)?;
    let database = Database::create(path)?;
    let mut export = Export {
        counters: Counters::new(trace, &database)?,
        database,
        roster,
        owners: Owners::default(),
        symbols: Symbols::default(),
        tracks: HashMap::default(),
    };
    if !roster.is_complete {
        insert!(export.database, "metadata", tag = INCOMPLETE, value = "true")?;
    }
    for process in roster.processes.values() {
        export.owner(process)?;
    }
    for &(process, tid) in roster.threads.keys() {
        if let Some(process) = roster.processes.get(&process) {
            export.thread(process, Some(tid))?;
        }
    }
    type Add<'a> = fn(&mut Export<'a>, &Process, Row) -> Result<()>;
    let tables: [(_, Add); _] = [
        (API_CALLS, Export::call),
        (MARKERS, Export::marker),
        (KERNELS, Export::kernel),
        (COPIES, Export::copy),
        (ALLOCATIONS, Export::allocation),
        (COUNTERS, Export::counter),
        (SAMPLES, Export::sample),
    ];
    for (table, add) in tables {
        roster
            .each(trace, table, |process, row| Ok::<_, Error>(add(&mut export, process, row)?))?;
    }
    Ok(export.database.finish()?)
}

struct Export<'a> {
    database: Database,
    roster: &'a Roster,
    owners: Owners,
    symbols: Symbols,
    counters: Counters,
    /// By process, thread and name.
    tracks: HashMap<(i64, Option<i64>, i64), i64>,
}

/// What a row's `extdata` holds. rocprofv3 has `message` and `flags`, and the rest is ours.
#[derive(Default, Serialize)]
struct Extra<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flags: Option<i64>,
    /// Where the category does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    runtime: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    domain: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    graph_exec_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    graph_node_id: Option<i64>,
    /// rocpd needs an end, so such a row ends at its start.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unfinished: bool,
}

impl Extra<'_> {
    fn json(&self) -> String {
        serde_json::to_string(self).expect("texts and numbers are JSON")
    }
}

impl Export<'_> {
    /// Adds the event of a row that has a correlation id and an external one.
    fn event(
        &mut self,
        category: &str,
        row: Row,
        parent: Option<i64>,
        extra: &Extra,
    ) -> Result<i64> {
        insert!(
            self.database,
            "event",
            category_id = self.database.string(category)?,
            stack_id = row.int("correlation_id").unwrap_or(0),
            parent_stack_id = parent.unwrap_or(0),
            correlation_id = row.int("external_id").unwrap_or(0),
            extdata = extra.json(),
        )
    }

    /// The track for samples of this name, on a row of `rocpd_info_thread` or on none.
    fn track(&mut self, process: &Process, thread: Option<i64>, name: &str) -> Result<i64> {
        let (owner, name_id) = (self.owner(process)?, self.database.string(name)?);
        let key = (process.id, thread, name_id);
        if let Some(&id) = self.tracks.get(&key) {
            return Ok(id);
        }
        let (nid, pid) = (owner.nid, owner.pid);
        let id =
            insert!(self.database, "track", nid = nid, pid = pid, tid = thread, name_id = name_id)?;
        self.tracks.insert(key, id);
        Ok(id)
    }
}

/// The start and the end, neither of which may be NULL, and whether the row is unfinished.
fn span(process: &Process, row: Row) -> (i64, i64, bool) {
    let (start_ns, end_ns) = process.span(row);
    let start_ns = start_ns.unwrap_or(0);
    (start_ns, end_ns.unwrap_or(start_ns), end_ns.is_none())
}
