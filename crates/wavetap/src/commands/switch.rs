//! `wavetap start` and `wavetap stop`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wavetap_model::ranks::RankSet;
use wavetap_trace::collect::Place;
use wavetap_trace::job::{Job, Request};

use crate::exit::{Failure, Status};

/// How long the processes get to follow.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder of the trace that is being recorded
    trace: PathBuf,
}

/// Returns once every process of the job has switched.
pub(crate) fn run(args: Args, on: bool) -> anyhow::Result<Status> {
    if Job::of(&args.trace).is_some() && !Place::all(&args.trace)?.is_empty() {
        return switch_job(&args.trace, on);
    }
    let mut journals = Vec::new();
    for place in Place::all(&args.trace)? {
        journals.extend(place.control()?.filter(|it| it.has_collector() || it.has_processes()));
    }
    if journals.is_empty() {
        Err(Failure::new(
            format!("no job on this machine is recording into {}", args.trace.display()),
            "Begin one with `wavetap record --start-paused -o TRACE -- COMMAND`.",
        ))?;
    }
    journals.iter().for_each(|journal| journal.switch().set(on));

    let asked_at = Instant::now();
    loop {
        match journals.iter().map(|journal| journal.switch().laggards()).sum() {
            0_usize => return Ok(Status::FINE),
            count if asked_at.elapsed() >= PATIENCE => Err(Failure::new(
                format!("{count} of the job's processes did not switch within 10 seconds"),
                "They may be stopped or in a debugger, and will switch when they run again.",
            ))?,
            _ => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

/// Each collector passes the request on to its own processes, and confirms it in the trace.
fn switch_job(trace: &Path, on: bool) -> anyhow::Result<Status> {
    let request = Request::post(trace, on)?;
    let (asked_at, mut orphans) = (Instant::now(), Vec::new());
    let mut waiting = Place::all(trace)?;
    loop {
        let present: Vec<_> = Place::all(trace)?.iter().map(Place::recorder).collect();
        waiting.retain(|place| {
            present.binary_search(&place.recorder()).is_ok()
                && place.followed().is_none_or(|followed| followed.serial < request.serial)
        });
        // A killed collector passes nothing on, but on this machine its journal is in reach.
        waiting.retain(|place| {
            let journal = place.clone().control().ok().flatten().filter(|it| !it.has_collector());
            let orphan = journal.inspect(|journal| journal.switch().set(on));
            orphan.map(|orphan| orphans.push((place.recorder(), orphan))).is_none()
        });
        let lagging = orphans.iter().filter(|it| it.1.switch().laggards() > 0).map(|it| it.0);
        let late: RankSet =
            waiting.iter().map(Place::recorder).chain(lagging).map(i64::from).collect();
        if late.is_empty() {
            return Ok(Status::FINE);
        } else if asked_at.elapsed() >= PATIENCE {
            Err(Failure::new(
                format!("these recorders of the job did not switch within 10 seconds: {late}"),
                "All others have. If these are only stopped, they will when they run again.",
            ))?;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
