//! `wavetap report`.

use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use wavetap_analysis::Analysis;
use wavetap_analysis::explain::Explanation;
use wavetap_analysis::memory::Pool;

use crate::cluster;
use crate::exit::{Failure, Status};
use crate::output::write_file;
use crate::report::{DEFAULT_TOP, DEFAULT_WIDTH, data, html, memory, terminal, width_of};

/// Show where the time went
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The trace's folder, or a file or folder that `import` takes
    trace: PathBuf,
    /// JSON and CSV have every row, with full names and nanoseconds
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[arg(long, value_name = "N", help = format!("Rows in each table of the text [default: {DEFAULT_TOP}]"))]
    top: Option<NonZeroUsize>,
    /// Show every row of each table
    #[arg(long, conflicts_with = "top")]
    all: bool,
    /// Show memory over time, and what was live at the peak and at a failed allocation
    #[arg(long)]
    memory: bool,
    /// Have the workers of this Dask scheduler read the trace; needs wavetap[cluster]
    #[arg(long, value_name = "ADDRESS", conflicts_with = "memory")]
    cluster: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    /// One page with pictures, which works offline
    Html,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    if args.top.is_some() && args.format != Format::Text {
        let next_step = "Leave it out: JSON and CSV have every row, the greatest total first.";
        return Err(Failure::usage("--top applies only to --format text", next_step).into());
    }
    if args.memory && !matches!(args.format, Format::Text | Format::Json) {
        let next_step = "For the rows themselves, query the table `allocations`.";
        return Err(Failure::usage("--memory has only --format text and json", next_step).into());
    }
    if args.cluster.is_some() && args.format == Format::Html {
        let next_step = "Leave it out, or cut the trace with `wavetap merge` first.";
        return Err(Failure::usage("--cluster has no --format html", next_step).into());
    }
    let top = if args.all { usize::MAX } else { args.top.map_or(DEFAULT_TOP, usize::from) };
    let write = |out: &mut dyn Write, width| {
        let (analysis, explanation) = match &args.cluster {
            Some(address) => cluster::analyse(&args.trace, address)?,
            None => {
                let trace = crate::input::open(&args.trace)?;
                match args.format {
                    Format::Text if args.memory => {
                        let (analysis, pools) = (Analysis::of(&trace)?, Pool::all(&trace)?);
                        let text = memory::text(&analysis, &pools, &args.trace, width, top);
                        return Ok(out.write_all(text.as_bytes())?);
                    }
                    _ if args.memory => {
                        return memory::json(&Analysis::of(&trace)?, &Pool::all(&trace)?, out);
                    }
                    Format::Html => return html::write(&trace, &args.trace, out),
                    Format::Csv => (Analysis::of(&trace)?, Explanation::default()),
                    Format::Text | Format::Json => Analysis::explained(&trace)?,
                }
            }
        };
        match args.format {
            Format::Json => data::json(&analysis, &explanation, out),
            Format::Csv => data::csv(&analysis, out),
            _ => {
                let text = terminal::report(&analysis, &explanation, &args.trace, width, top);
                Ok(out.write_all(text.as_bytes())?)
            }
        }
    };
    if let Some(path) = &args.output {
        write_file(path, |out| write(out, DEFAULT_WIDTH))?;
    } else {
        let mut out = BufWriter::new(io::stdout().lock());
        write(&mut out, width_of(io::stdout()))?;
        out.flush()?;
    }
    Ok(Status::FINE)
}
