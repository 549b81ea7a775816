//! `wavetap export`.

use std::io::{self, Write};
use std::path::PathBuf;

use wavetap_analysis::Verdict;
use wavetap_formats::{Error, perfetto, rocpd};

use crate::exit::Status;
use crate::output::{build_file, write_file};
use crate::report::stores;
use crate::window::WindowArgs;

/// Write a trace in another tool's format
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The trace's folder, or a file or folder that `import` takes
    trace: PathBuf,
    /// The format to write
    #[arg(long, value_enum)]
    format: Format,
    /// The file to write; for counter-stats, the folder
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    #[command(flatten)]
    window: WindowArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A timeline for ui.perfetto.dev
    Perfetto,
    /// The SQLite database of rocprofv3, in schema 3
    Rocpd,
    /// A text and a JSON file of statistics for each device and counter
    CounterStats,
    /// rocprofv3's CSV files for each process, with their statistics, in a folder
    Csv,
    /// rocprofv3's JSON
    Json,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    let mut trace = crate::input::open(&args.trace)?;
    let verdict = Verdict::of(&trace)?;
    args.window.narrow(&mut trace)?;
    match args.format {
        Format::Perfetto => {
            write_file(&args.output, |out| perfetto::export(&trace, out).map_err(unwrapped))?
        }
        Format::Rocpd => build_file(&args.output, |path| Ok(rocpd::export(&trace, path)?))?,
        Format::CounterStats => stores::export(&trace, &args.output)?,
        Format::Csv => crate::output::rocprof::write_csv(&trace, &args.output)?,
        Format::Json => crate::output::rocprof::write_json(&trace, &args.output)?,
    }
    if !verdict.is_complete() {
        writeln!(io::stderr(), "wavetap: the trace is incomplete; `wavetap check` says why")?;
    }
    Ok(Status::FINE)
}

/// So that a closed pipe is known for one.
fn unwrapped(error: Error) -> anyhow::Error {
    match error {
        Error::Io(error) => error.into(),
        error => error.into(),
    }
}
