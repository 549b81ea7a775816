//! `wavetap diff`.

use std::io::{self, Write};
use std::path::PathBuf;

use wavetap_analysis::diff::{Diff, Run};

use crate::exit::Status;
use crate::output::write_file;
use crate::report::{DEFAULT_WIDTH, diff, width_of};

/// How many names of each kind are shown, unless all are asked for.
const TOP: usize = 10;

/// Show what changed between runs, beyond noise
#[derive(clap::Args)]
#[command(override_usage = "wavetap diff [OPTIONS] <BEFORE> <AFTER>\n       \
                            wavetap diff [OPTIONS] --before <TRACE>... --after <TRACE>...")]
pub(crate) struct Args {
    /// Two traces, or files that `import` takes
    #[arg(num_args = 2, value_names = ["BEFORE", "AFTER"], action = clap::ArgAction::Set)]
    #[arg(required_unless_present_any = ["before", "after"], conflicts_with_all = ["before", "after"])]
    pair: Vec<PathBuf>,
    /// Several runs before the change, whose spread then counts as noise
    #[arg(long, num_args = 1.., value_name = "TRACE", requires = "after")]
    before: Vec<PathBuf>,
    /// The runs after it
    #[arg(long, num_args = 1.., value_name = "TRACE", requires = "before")]
    after: Vec<PathBuf>,
    /// Exit with 4 if something that matters is surely slower by more than this
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_over: Option<f64>,
    /// JSON has every name, in full, with nanoseconds
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show every name, also those that stayed within the noise
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number.filter(|it| (0.0..f64::INFINITY).contains(it)).ok_or("give a percentage, such as 5")
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    let (before, after) = args.pair.split_at_checked(1).unwrap_or((&args.before, &args.after));
    let runs = |paths: &[PathBuf]| -> anyhow::Result<Vec<Run>> {
        let run =
            |path: &PathBuf| Ok(Run::of(&crate::input::open(path)?, path.display().to_string())?);
        paths.iter().map(run).collect()
    };
    let diff = Diff::of([&runs(before)?, &runs(after)?], args.fail_over);

    let top = (!args.all).then_some(TOP);
    let width = if args.output.is_some() { DEFAULT_WIDTH } else { width_of(io::stdout()) };
    let text = match args.format {
        Format::Text => diff::text(&diff, top, width),
        Format::Json => serde_json::to_string_pretty(&diff)? + "\n",
        Format::Markdown => diff::markdown(&diff, top),
    };
    let mut printed = Ok(());
    match &args.output {
        Some(path) => write_file(path, |out| Ok(out.write_all(text.as_bytes())?))?,
        None => printed = io::stdout().write_all(text.as_bytes()),
    }
    // Before the write's own result, since a closed pipe would turn the status into 0.
    if diff.regression { Ok(Status::REGRESSION) } else { Ok(printed.map(|()| Status::FINE)?) }
}
