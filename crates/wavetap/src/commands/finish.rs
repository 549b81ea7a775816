//! `wavetap finish`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use wavetap_trace::collect::{Collector, Place};

use crate::exit::Status;
use crate::output::escape;
use crate::recording::{POLL_EVERY, STILL_RUNNING, Schedule};

/// A process is absent for a moment while it execs, so the last one must stay away this long.
const QUIET: Duration = Duration::from_millis(500);

/// Fold the journal that a killed collector left into Parquet, for other readers
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The trace's folder
    trace: PathBuf,

    /// What is left of `record`'s --delay and --duration
    #[arg(long, hide = true, value_parser = |json: &str| serde_json::from_str::<Schedule>(json))]
    schedule: Option<Schedule>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    // Nobody may be reading, and the work matters more than the words.
    let say = |line: &str| _ = writeln!(io::stdout(), "{}", escape(line));
    for place in Place::all(&args.trace)? {
        let Some(mut collector) = Collector::resume(place)? else { continue };
        if collector.has_processes() {
            say(STILL_RUNNING);
            let mut schedule = args.schedule.clone().unwrap_or_default();
            let mut seen_at = Instant::now();
            while seen_at.elapsed() < QUIET {
                if collector.is_orphaned() {
                    return Ok(Status::FAILURE);
                }
                schedule.tick(collector.switch());
                collector.poll()?;
                collector.take_runtimes();
                std::thread::sleep(POLL_EVERY);
                if collector.has_processes() {
                    seen_at = Instant::now();
                }
            }
        }
        collector.finish()?;
    }
    say(&format!("All of {} is in its Parquet files.", args.trace.display()));
    Ok(Status::FINE)
}
