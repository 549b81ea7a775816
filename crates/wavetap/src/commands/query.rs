//! `wavetap query`: runs one SQL statement and prints its rows as they come.

use std::io::{self, BufWriter};
use std::path::PathBuf;

use anyhow::Result;
use rusqlite::Row;
use rusqlite::types::ValueRef;

use crate::exit::Status;
use crate::input::Caveat;
use crate::output::rows::{Format, Printer};
use crate::sql;

/// Run read-only SQL on a trace
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wavetap query run.wavetap 'select name, count(*) from kernels group by name'
  wavetap query run.wavetap 'select name from sqlite_schema'
  wavetap query run.wavetap 'pragma table_info(kernels)'")]
pub(crate) struct Args {
    /// The trace's folder, or a file or folder that `import` takes
    trace: PathBuf,
    /// One statement, in SQLite's dialect
    sql: String,
    /// How to print the rows
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

pub(crate) fn run(args: Args) -> Result<Status> {
    let trace = crate::input::open(&args.trace)?;
    let caveat = Caveat::of(&trace)?;
    let database = sql::connect(trace)?;
    let mut statement = sql::prepare(&database, &args.sql)?;
    let names: Vec<String> = statement.column_names().map(Into::into).collect();
    let mut rows = statement.raw_query();
    let explain = |error| sql::explain(error, &args.sql);

    // Most failures come before the first row, and should leave stdout empty.
    let mut next = rows.next().map_err(explain)?;
    if io::IsTerminal::is_terminal(&io::stdout()) {
        crate::output::hide_progress();
    }
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let is_number = |value| matches!(value, ValueRef::Integer(_) | ValueRef::Real(_));
    let numeric = next.into_iter().flat_map(values).map(is_number).chain(std::iter::repeat(false));
    let mut printer =
        Printer::start(args.format, names.into_iter().zip(numeric).collect(), &mut out)?;
    while let Some(row) = next {
        printer.print(values(row))?;
        next = rows.next().map_err(explain)?;
    }
    printer.finish()?;
    Ok(caveat.tell())
}

fn values<'a>(row: &'a Row) -> impl Iterator<Item = ValueRef<'a>> {
    (0..row.as_ref().column_count()).map(|index| row.get_ref_unwrap(index))
}
