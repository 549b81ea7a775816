//! `wavetap finish`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use wavetap_trace::Error;
use wavetap_trace::collect::{Collector, Place};

use crate::exit::{Status, note};
use crate::output::escape;
use crate::recording::{
    Census, Family, POLL_EVERY, RETRY_AFTER, Reported, STILL_RUNNING, Schedule, job,
};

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

    /// What `record` has found of processes that are not recorded
    #[arg(long, hide = true, value_parser = |json: &str| serde_json::from_str::<Reported>(json))]
    reported: Option<Reported>,

    /// The one recorder to take over from
    #[arg(long, hide = true)]
    recorder: Option<u32>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    let mut still_recording = None;
    let is_chosen = |place: &Place| args.recorder.is_none_or(|it| it == place.recorder());
    for place in Place::all(&args.trace)?.into_iter().filter(is_chosen) {
        let mut collector = match Collector::resume(place.clone()) {
            Ok(Some(collector)) => collector,
            Ok(None) => continue,
            Err(Error::CorruptJournal { path, cause }) => {
                place.give_up(&cause)?;
                note(format_args!(
                    "the journal in {} cannot be read: {cause}\n\
                     It is set aside, and the trace says that it lacks its rows.",
                    path.display()
                ));
                continue;
            }
            // The journals of the job's other recorders need not wait for it.
            Err(error @ Error::StillRecording { .. }) => {
                still_recording = Some(error);
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        let reported = args.reported.clone().unwrap_or_default();
        let record = std::os::unix::process::parent_id();
        let family = args.schedule.as_ref().map(|_| Family::under(record, &reported.strangers));
        let mut census = Census::new(reported);
        follow(&mut collector, args.schedule.clone(), family.unwrap_or_default(), &mut census);
        census.close(&mut collector);
        if collector.is_orphaned() {
            return Ok(Status::FAILURE);
        }
        collector.finish()?;
    }
    still_recording.map_or(Ok(()), Err)?;
    if args.recorder.is_some() {
        job::conclude(&args.trace, false)?;
    } else if wavetap_trace::job::close(&args.trace) {
        job::line_up(&args.trace, false)?;
    }
    say(&format!("All of {} is in its Parquet files.", args.trace.display()));
    Ok(Status::FINE)
}

/// Nobody may be reading, and the work matters more than the words.
fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{}", escape(line));
}

/// Collects while any process runs. Only `record` passes a schedule.
fn follow(
    collector: &mut Collector,
    schedule: Option<Schedule>,
    mut family: Family,
    census: &mut Census,
) {
    let has_processes = |family: &mut Family, collector: &Collector| {
        family.may_join(&collector.journal_path()) || collector.has_processes()
    };
    // In the middle of an exec, a process shows no environment either.
    let looks = if schedule.is_some() { 5 } else { 1 };
    if !(0..looks).any(|look| {
        std::thread::sleep(POLL_EVERY * look);
        has_processes(&mut family, collector)
    }) {
        return;
    }
    say(STILL_RUNNING);
    let (mut schedule, mut seen_at) = (schedule.unwrap_or_default(), Instant::now());
    while seen_at.elapsed() < QUIET && !collector.is_orphaned() {
        schedule.tick(collector.switch());
        // The disk may have room again before the processes end. If not, finishing says so.
        let has_polled = collector.poll().is_ok();
        if has_polled {
            census.tick(collector, None, |_| family.members().clone());
        }
        std::thread::sleep(if has_polled { collector.rest(POLL_EVERY) } else { RETRY_AFTER });
        collector.take_runtimes();
        if has_processes(&mut family, collector) {
            seen_at = Instant::now();
        }
    }
}
