//! The flags that ask for counters, and what can be checked of them before the program starts.

use std::time::Duration;

use anyhow::Result;
use wavetap_counters::split_request;
use wavetap_journal::Counting;

use crate::catalogues::Sources;
use crate::exit::Failure;

const MAX_SAMPLE_HZ: f64 = 1e6;

/// What to count.
#[derive(clap::Args)]
#[command(next_help_heading = "Counters")]
pub(crate) struct CounterFlags {
    /// Count these for each kernel: names, NAME=EXPRESSION, or the presets memory, compute,
    /// occupancy and roofline, with commas between; may be repeated
    #[arg(long, value_name = "LIST", value_parser = list)]
    counters: Vec<List>,

    /// Count only kernels whose demangled name has this text, or matches regex:PATTERN
    #[arg(short, long, value_name = "TEXT", value_parser = pattern, requires = "counters")]
    kernel_name: Option<String>,

    /// Count only kernels launched inside a range whose name has this text, or matches
    /// regex:PATTERN
    #[arg(long, value_name = "TEXT", value_parser = pattern, requires = "counters")]
    marker: Option<String>,

    /// Leave out this many matching launches of each process first
    #[arg(long, value_name = "N", default_value_t = 0, requires = "counters")]
    launch_skip: u64,

    /// Count at most this many launches of each process
    #[arg(long, value_name = "N", requires = "counters")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    launch_count: Option<u64>,

    /// Run the command once for each pass [default: a kernel's launches take turns]
    #[arg(long, requires = "counters")]
    rerun: bool,

    /// Sample these on each device over time; the list is as for --counters
    #[arg(long, value_name = "LIST", value_parser = list)]
    sample_counters: Vec<List>,

    /// How many samples to take in a second
    #[arg(long, value_name = "HZ", default_value = "1000", value_parser = interval)]
    #[arg(requires = "sample_counters")]
    sample_rate: Duration,

    #[command(flatten)]
    sources: Sources,

    /// Leave it to the program's devices to know the counters, as for a library's own runtime
    #[arg(long)]
    no_counter_check: bool,
}

/// To clap, a bare `Vec` would be several values.
#[derive(Clone)]
struct List(Vec<String>);

fn list(text: &str) -> Result<List, String> {
    let items = Some(split_request(text)).filter(|items| !items.is_empty());
    items.map(List).ok_or("name a counter or a preset; see `wavetap counters list`".into())
}

/// Gives a regular expression in either case.
fn pattern(text: &str) -> Result<String, String> {
    let pattern = text.strip_prefix("regex:").map_or_else(|| regex_lite::escape(text), Into::into);
    regex_lite::Regex::new(&pattern).map(|_| pattern).map_err(|cause| cause.to_string())
}

fn interval(hertz: &str) -> Result<Duration, String> {
    let hertz = hertz.parse().ok().filter(|hertz| (0.001..=MAX_SAMPLE_HZ).contains(hertz));
    let interval = hertz.map(|hertz: f64| Duration::from_secs_f64(hertz.recip()));
    interval.ok_or(format!("write a number from 0.001 to {MAX_SAMPLE_HZ}"))
}

impl CounterFlags {
    /// Checks the request, and tells `command` where AMD's definitions are.
    pub(crate) fn settings(self, command: &mut std::process::Command) -> Result<Counting> {
        let joined = |lists: Vec<List>| lists.into_iter().flat_map(|list| list.0).collect();
        let (counters, samples): (Vec<_>, Vec<_>) =
            (joined(self.counters), joined(self.sample_counters));
        // The program may change its directory.
        let locate = |path: &std::path::PathBuf| {
            path.canonicalize().map_err(|cause| {
                let cause = format!("cannot find the definitions {}: {cause}", path.display());
                Failure::usage(cause, "Check the path.")
            })
        };
        if let Some(path) = &self.sources.definitions {
            command.env("ROCPROFILER_METRICS_PATH", locate(path)?);
        }
        let extra_counters =
            self.sources.extra_counters.iter().map(locate).collect::<Result<_, _>>()?;
        if !self.no_counter_check {
            self.sources.check(&[&counters, &samples])?;
        }
        Ok(Counting {
            counters,
            samples,
            sample_interval: self.sample_rate,
            extra_counters,
            kernel_name: self.kernel_name,
            marker: self.marker,
            launch_skip: self.launch_skip,
            launch_count: self.launch_count,
            rerun: self.rerun,
            ..Counting::default()
        })
    }
}

/// The flags that keep some launches from being counted, if any are given.
pub(super) fn filters(counting: &Counting) -> Option<String> {
    let flags = [
        counting.kernel_name.as_ref().map(|pattern| format!("--kernel-name {pattern}")),
        counting.marker.as_ref().map(|pattern| format!("--marker {pattern}")),
        (counting.launch_skip > 0).then(|| format!("--launch-skip {}", counting.launch_skip)),
        counting.launch_count.map(|count| format!("--launch-count {count}")),
    ];
    let flags: Vec<_> = flags.into_iter().flatten().collect();
    (!flags.is_empty()).then(|| flags.join(" "))
}
