//! `wavetap parts`, through which the Python package finds a trace's rows. It is no public
//! interface: the package and the command come in one wheel.

use std::io;
use std::path::PathBuf;

use serde_json::{Map, json};
use wavetap_analysis::Verdict;
use wavetap_trace::schema::{Kind, TABLES};

use crate::exit::Status;
use crate::report::data::Loss;

#[derive(clap::Args)]
pub(crate) struct Args {
    trace: PathBuf,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    let trace = crate::input::open(&args.trace)?;
    let mut tables = Map::new();
    for table in TABLES {
        let columns = table.columns.iter().map(|column| match column.kind {
            Kind::Integer | Kind::Rising => (column.name, "integer"),
            Kind::Real => (column.name, "real"),
            Kind::Text => (column.name, "text"),
        });
        let parts = serde_json::to_value(trace.files(table).collect::<Vec<_>>())?;
        let described = json!({ "columns": columns.collect::<Vec<_>>(), "parts": parts });
        tables.insert(table.name.into(), described);
    }
    let verdict = Verdict::of(&trace)?;
    let losses: Vec<_> = verdict.losses.iter().map(Loss::from).collect();
    let listing = json!({ "complete": verdict.is_complete(), "losses": losses, "tables": tables });
    serde_json::to_writer(io::stdout().lock(), &listing)?;
    // Its temporary parts stay in TMPDIR, which the caller has made and will remove.
    std::mem::forget(trace);
    Ok(Status::FINE)
}
