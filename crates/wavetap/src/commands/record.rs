//! `wavetap record`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use wavetap_analysis::Verdict;
use wavetap_journal::{CaptureRange, MAX_BYTES, Settings};
use wavetap_model::clock::Source;
use wavetap_trace::Trace;
use wavetap_trace::collect::Outcome;

use crate::exit::{Failure, Status, note};
use crate::recording::job::{self, Ending, JobFlags};
use crate::recording::{
    self, CounterFlags, Destination, OriginFlags, Plan, PressureFlags, Window, duration,
};
use crate::report;

/// Record a command and all its descendants, and say where the time went
#[derive(clap::Args)]
#[command(after_help = "Example: wavetap record -- python train.py")]
pub(crate) struct Args {
    #[command(flatten)]
    destination: Destination,

    /// Exit with 3 if the command succeeded but the trace is incomplete
    #[arg(long)]
    strict: bool,

    /// Which calls to record
    #[arg(long, value_enum, default_value_t = Api::Work)]
    api: Api,

    /// Also run the tool in this shared library; may be repeated
    #[arg(long = "tool", value_name = "LIB")]
    tools: Vec<PathBuf>,

    /// Report each runtime as it comes up
    #[arg(short, long)]
    verbose: bool,

    /// Begin recording after this long, such as 10m or 1.5s
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = WHEN, group = "begin")]
    #[arg(conflicts_with = "rerun")]
    delay: Option<Duration>,

    /// Stop recording after this long; the command goes on
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = WHEN)]
    #[arg(conflicts_with = "rerun")]
    duration: Option<Duration>,

    /// Record in windows, at less cost: 1s/60s is one second in every sixty
    #[arg(long, value_name = "LENGTH/PERIOD", value_parser = window, help_heading = WHEN)]
    #[arg(conflicts_with_all = ["duration", "start_paused", "capture_range", "rerun"])]
    window: Option<Window>,

    /// Record nothing until `wavetap start`
    #[arg(long, help_heading = WHEN, group = "begin")]
    start_paused: bool,

    /// Record only what the program marks: cudaProfilerApi, roctx or marker:NAME
    #[arg(long, value_name = "RANGE", value_parser = capture_range, help_heading = WHEN)]
    #[arg(group = "begin", conflicts_with = "duration")]
    capture_range: Option<CaptureRange>,

    /// The most that the journal may hold while the collector lags; then records are dropped
    #[arg(long, value_name = "MIB", default_value_t = MAX_BYTES >> 20, help_heading = JOURNAL)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_BYTES >> 20))]
    journal_size: u64,

    /// Keep the journal in this local folder, and ship it to the trace every second [default: only
    /// if the trace is on a network file system]
    #[arg(long, value_name = "DIR", help_heading = JOURNAL)]
    journal_dir: Option<PathBuf>,

    /// Take times from clock_gettime, even where the time-stamp counter looks sound
    #[arg(long, help_heading = JOURNAL)]
    no_tsc: bool,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    #[command(flatten)]
    origins: OriginFlags,

    #[command(flatten)]
    pressure: PressureFlags,

    #[command(flatten)]
    job: JobFlags,

    #[command(flatten)]
    counters: CounterFlags,
}

const WHEN: &str = "When to record";
const JOURNAL: &str = "Journal and clock";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Api {
    /// Those that launch, copy, allocate or wait
    Work,
    /// Every one, at up to twice the cost
    All,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    if let Some(folder) = args.journal_dir.as_ref().filter(|folder| !folder.is_dir()) {
        let cause = format!("there is no folder {}", folder.display());
        Err(Failure::new(cause, "Create it, or name another with --journal-dir."))?;
    }
    let membership = args.job.membership();
    let begins_later = args.delay.is_some() || args.window.is_some() && membership.is_some();
    let plan = Plan {
        settings: Settings {
            clock: if args.no_tsc { Source::ClockGettime } else { Source::current() },
            all_calls: args.api == Api::All,
            start_paused: args.start_paused || begins_later || args.capture_range.is_some(),
            capture_range: args.capture_range,
            pauses_allocations: args.window.is_some(),
            lossless: args.pressure.lossless,
            tools: recording::locate_tools(&args.tools)?,
            counting: args.counters.settings(&mut command)?,
            origins: args.origins.settings(),
            ranks: args.job.ranks.clone(),
            ..Settings::default()
        },
        delay: args.delay,
        duration: args.duration,
        periods: Vec::new(),
        window: args.window,
        journal_bytes: args.pressure.journal_bytes().min(args.journal_size << 20),
        limits: args.pressure.limits(),
        journal_dir: args.journal_dir,
        verbose: args.verbose,
        membership,
    };
    let (path, outcome) =
        recording::record(command, &args.destination, &name_of(&args.command), &plan)?;

    let conclude = || {
        let ending = plan.membership.as_ref().map(|_| job::conclude(&path, args.strict));
        match ending.transpose()?.unwrap_or(Ending::Last) {
            Ending::Last => {
                args.origins.note_what_was_not_found(&path);
                args.job.note_what_was_not_found(&path);
                summarize(&path)
            }
            Ending::Early => Ok(true),
            Ending::Unfinished => {
                let trace = path.display();
                note(format_args!(
                    "another rank left its journal in {trace}; `wavetap check` says more"
                ));
                Ok(false)
            }
        }
    };
    // Whatever goes wrong from here, the program's own status is what the caller wants.
    let is_complete = conclude().unwrap_or_else(|error| {
        note(format_args!("{error:#}"));
        false
    });
    recording::follow_interrupt();
    Ok(match outcome {
        Outcome::Exited(0) if args.strict && !is_complete => Status::INCOMPLETE,
        _ => outcome.into(),
    })
}

/// Gives whether the trace is complete.
fn summarize(path: &Path) -> anyhow::Result<bool> {
    let trace = Trace::open(path)?;
    let summary = report::summary(&trace, path, report::width_of(io::stderr()))?;
    let _ = write!(io::stderr(), "\n{summary}");
    Ok(Verdict::of(&trace)?.is_complete())
}

/// What to call the trace: after the script if there is one, else after the program.
fn name_of(command: &[OsString]) -> String {
    let mut paths = command.iter().map(Path::new);
    let script = paths.clone().find(|path| path.extension().is_some_and(|it| it == "py"));
    let stem = script.or(paths.next()).and_then(Path::file_stem);
    stem.map_or("trace".into(), |stem| stem.to_string_lossy().chars().take(48).collect())
}

fn window(text: &str) -> Result<Window, String> {
    let (length, every) = text.split_once('/').ok_or("write two times, such as 1s/60s")?;
    let (length, every) = (duration(length.trim())?, duration(every.trim())?);
    if length < Window::SHORTEST || length.saturating_add(Window::SHORTEST) > every {
        return Err("a window and the pause after it must each last 100ms or more".into());
    }
    Ok(Window { length, every })
}

fn capture_range(text: &str) -> Result<CaptureRange, String> {
    match (text, text.strip_prefix("marker:")) {
        ("cudaProfilerApi", _) => Ok(CaptureRange::CudaProfilerApi),
        ("roctx", _) => Ok(CaptureRange::Roctx),
        (_, Some(name)) if !name.is_empty() => Ok(CaptureRange::Marker(name.into())),
        _ => Err("write cudaProfilerApi, roctx or marker:NAME".into()),
    }
}
