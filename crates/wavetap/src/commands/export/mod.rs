//! `wavetap export`.

mod counter_stats;
mod rocprof;

use std::path::{Path, PathBuf};

use wavetap_analysis::Verdict;
use wavetap_formats::{Error, chrome, otf2, perfetto, rocpd};

use crate::exit::{Status, note};
use crate::output::{build_file, build_folder, write_file};
use crate::window::WindowArgs;

/// Write a trace in another tool's format
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The trace's folder, or a file or folder that `import` takes
    trace: PathBuf,
    /// The format to write
    #[arg(long, value_enum)]
    format: Format,
    /// The file to write, or for csv, otf2 and counter-stats the folder. Given a folder or a path that
    /// ends in /, chrome writes a file for each rank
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
    /// JSON as torch.profiler writes it, for Holistic Trace Analysis
    Chrome,
    /// An archive of the Open Trace Format 2, for Vampir
    Otf2,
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
        Format::Chrome if names_folder(&args.output) => {
            build_folder(&args.output, matching(r"^rank--?\d+\.json$"), |folder| {
                chrome::export_ranks(&trace, folder).map_err(unwrapped)
            })?
        }
        Format::Chrome => {
            write_file(&args.output, |out| chrome::export(&trace, out).map_err(unwrapped))?
        }
        Format::Otf2 => {
            let is_export = matching(r"^traces(\.otf2|\.def|/\d+\.(def|evt))?$");
            build_folder(&args.output, is_export, |folder| {
                otf2::export(&trace, folder, "traces").map_err(unwrapped)
            })?
        }
        Format::CounterStats => counter_stats::write(&trace, &args.output)?,
        Format::Csv => rocprof::write_csv(&trace, &args.output)?,
        Format::Json => rocprof::write_json(&trace, &args.output)?,
    }
    if !verdict.is_complete() {
        note("the trace is incomplete; `wavetap check` says why");
    }
    Ok(Status::FINE)
}

fn names_folder(path: &Path) -> bool {
    path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

fn matching(pattern: &str) -> impl Fn(&Path) -> bool {
    let pattern = regex_lite::Regex::new(pattern).expect("a pattern of ours");
    move |path| pattern.is_match(&path.to_string_lossy())
}

/// So that a closed pipe is known for one.
fn unwrapped(error: Error) -> anyhow::Error {
    match error {
        Error::Io(error) => error.into(),
        error => error.into(),
    }
}
