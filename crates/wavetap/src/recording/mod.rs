//! Runs a command under the probe, and collects its journal into a trace.

mod census;
mod counters;
mod destination;
mod family;
mod folder;
mod inherited;
pub(crate) mod job;
mod launchers;
mod origins;
mod passes;
mod pressure;
mod probe;
mod program;
mod sampler;
mod schedule;
mod witness;

use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;
use wavetap_analysis::PAUSED_ALLOCATIONS;
use wavetap_journal::{JOURNAL_VARIABLE, PASS_VARIABLE, Reader, Settings};
use wavetap_model::RuntimeInfo;
use wavetap_model::clock::Anchor;
use wavetap_trace::collect::{Collector, Limits, Outcome, RuntimeUp, is_on_network};

pub(crate) use self::census::{Census, Reported};
pub(crate) use self::counters::CounterFlags;
pub(crate) use self::destination::Destination;
pub(crate) use self::family::Family;
use self::launchers::Launcher;
pub(crate) use self::origins::OriginFlags;
pub(crate) use self::pressure::PressureFlags;
pub(crate) use self::probe::{PROBE, Probe};
use self::program::Program;
pub(crate) use self::program::follow_interrupt;
use self::sampler::Sampler;
pub(crate) use self::schedule::{Period, Schedule, Window, duration};
use crate::exit::{Failure, note};

/// How often the journal is read.
pub(crate) const POLL_EVERY: Duration = Duration::from_millis(10);
/// After a failure to write, how long until the next try.
pub(crate) const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How long the program's helpers get to follow it, before they are left to a background collector.
const GRACE: Duration = Duration::from_millis(250);

/// What `wavetap finish` says first if it has to wait.
pub(crate) const STILL_RUNNING: &str =
    "Its processes are still running: collecting until they end.";

/// How to record.
pub(crate) struct Plan {
    pub(crate) settings: Settings,
    pub(crate) delay: Option<Duration>,
    pub(crate) duration: Option<Duration>,
    pub(crate) periods: Vec<Period>,
    /// In place of `periods`, and after `delay`.
    pub(crate) window: Option<Window>,
    pub(crate) journal_bytes: u64,
    pub(crate) limits: Limits,
    pub(crate) journal_dir: Option<PathBuf>,
    pub(crate) verbose: bool,
    pub(crate) membership: Option<job::Membership>,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            delay: None,
            duration: None,
            periods: Vec::new(),
            window: None,
            journal_bytes: wavetap_journal::MAX_BYTES,
            limits: Limits::default(),
            journal_dir: None,
            verbose: false,
            membership: None,
        }
    }
}

/// Checks that each tool's library is there, and makes its path independent of the directory.
pub(crate) fn locate_tools(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let locate = |path: &PathBuf| {
        path.canonicalize().map_err(|cause| {
            let cause = format!("cannot find the tool {}: {cause}", path.display());
            Failure::new(
                cause,
                "Give the path of its shared library, such as target/release/libNAME.so.",
            )
        })
    };
    paths.iter().map(locate).collect()
}

/// Records `command` into a new trace, whose default name begins with `name`.
pub(crate) fn record(
    mut command: Command,
    destination: &Destination,
    name: &str,
    plan: &Plan,
) -> anyhow::Result<(PathBuf, Outcome)> {
    plan.settings.clock.select();
    let since = Anchor::now();
    let probe = Probe::unpack()?;
    let sampler = plan.settings.origins.cpu_sample_hz.map(Sampler::start).transpose()?;
    let (root, recorder) = match &plan.membership {
        Some(membership) => destination.join(name, membership)?,
        None => (destination.create(name)?, 0),
    };
    let launched = launch(&mut command, &root, recorder, &probe, plan, since, sampler);
    let (mut collector, mut program) = launched.inspect_err(|_| match plan.membership {
        Some(_) => wavetap_trace::job::leave(&root, recorder),
        None => _ = std::fs::remove_dir_all(&root),
    })?;

    let mut schedule = match plan.window {
        Some(window) => Schedule::of_window(window, plan.delay, plan.membership.is_some()),
        None => Schedule::new(plan.delay, plan.duration, &plan.periods),
    };
    let outcome = collect(&mut collector, &mut program, plan, &mut schedule);
    let (program, outcome) =
        passes::run_the_rest(&mut command, &mut collector, plan, program, outcome);
    let left = program.filter(Program::has_descendants).map(|program| program.census.reported());
    let finished = match left {
        Some(reported) => finish_in_background(collector, &root, schedule, &reported),
        None => collector.finish().map_err(Into::into),
    };
    // The journal keeps what could not be written, and the caller still wants the outcome.
    finished.unwrap_or_else(|error| note(format_args!("{error:#}")));
    Ok((root, outcome))
}

/// Adds a journal to the trace at `root`.
pub(crate) fn collector(
    root: &Path,
    recorder: u32,
    probe: &Probe,
    plan: &Plan,
    since: Anchor,
) -> anyhow::Result<Collector> {
    let near = is_on_network(root).then(folder::Folder::local);
    let near = near.as_ref().map(|near| near.as_ref().map_or(probe.folder(), |it| &it.path));
    let local = plan.journal_dir.as_deref().or(near);
    Ok(Collector::create(recorder, root, &plan.settings, plan.journal_bytes, local, since)?)
}

fn launch(
    command: &mut Command,
    root: &Path,
    recorder: u32,
    probe: &Probe,
    plan: &Plan,
    since: Anchor,
    sampler: Option<Sampler>,
) -> anyhow::Result<(Collector, Program)> {
    let mut collector = collector(root, recorder, probe, plan, since)?;
    collector.limit(plan.limits)?;
    if let Some(filters) = counters::filters(&plan.settings.counting) {
        collector.omit("the counters of some kernels", &format!("they did not pass {filters}"));
    }
    if plan.settings.pauses_allocations {
        collector.omit(PAUSED_ALLOCATIONS, "--window records nothing there");
    }
    probe.inject(command, &collector.journal_path());
    command.env_remove(PASS_VARIABLE);
    sampler.into_iter().for_each(|sampler| collector.sample_with(Box::new(sampler)));
    let words = [command.get_program()].into_iter().chain(command.get_args());
    if let Some(launcher) = Launcher::of(&Vec::from_iter(words.map(|it| it.to_string_lossy()))) {
        note(launcher.warning());
        if launcher.is_remote {
            collector.lose("processes", &launcher.loss());
        }
    }
    collector.expect_program();
    match Program::start(command) {
        Ok(program) => {
            collector.program_started(program.pid());
            // A process writes to one journal, so a recording around this one will lack the program.
            let outer = std::env::var_os(JOURNAL_VARIABLE);
            if let Some(Ok(outer)) = outer.map(|path| Reader::open(path.as_ref())) {
                outer.count_absent_process();
            }
            Ok((collector, program))
        }
        Err(cause) => {
            // Removes a journal that lies outside the trace.
            let _ = collector.finish();
            Err(cannot_run(command, &cause).into())
        }
    }
}

fn cannot_run(command: &Command, cause: &io::Error) -> Failure {
    let program = command.get_program().display();
    let next_step = match cause.kind() {
        ErrorKind::NotFound if Path::new(command.get_program()).is_file() => {
            format!(
                "To run the file in this folder, write ./{program}. If you did, check its #! line."
            )
        }
        ErrorKind::NotFound => {
            "Check the name and PATH. The command goes after --, unquoted.".into()
        }
        _ => "Check that it is an executable file, or put its interpreter before it.".into(),
    };
    Failure::new(format!("cannot run {program}: {cause}"), next_step)
}

/// Collects until the program and its descendants have ended, or the latter outstay their grace.
fn collect(
    collector: &mut Collector,
    program: &mut Program,
    plan: &Plan,
    schedule: &mut Schedule,
) -> Outcome {
    let (mut failed_at, mut has_failed, mut ended_at) = (None::<Instant>, false, None);
    loop {
        schedule.tick(collector.switch());
        program.wait(collector.rest(POLL_EVERY));
        if let (Some(outcome), None) = (program.outcome(), ended_at) {
            collector.program_ended(outcome);
            ended_at = Some(Instant::now());
        }
        if failed_at.is_none_or(|at| at.elapsed() >= RETRY_AFTER) {
            let failure = collector.poll().err();
            if let (Some(error), false) = (&failure, has_failed) {
                has_failed = true;
                note(format_args!("{error}\nThe program goes on, and wavetap keeps trying."));
            }
            if collector.lacks_room() && !std::mem::replace(&mut has_failed, true) {
                note(match plan.settings.lossless {
                    true => {
                        "the disk is full\nWith --lossless, the program waits until there is room."
                    }
                    false => {
                        "the disk is full\nThe program goes on, and what does not fit is counted."
                    }
                });
            }
            failed_at = failure.map(|_| Instant::now());
            if failed_at.is_none() {
                program.take_census(collector);
            }
        }
        collector.take_runtimes().iter().filter(|_| plan.verbose).for_each(log);
        if let (Some(outcome), Some(at)) = (program.outcome(), ended_at)
            && (!program.has_descendants() || at.elapsed() >= GRACE)
        {
            if !program.has_descendants() {
                program.census.close(collector);
            }
            return outcome;
        }
    }
}

fn log(RuntimeUp { pid, runtime, version, instance }: &RuntimeUp) {
    let built_in = RuntimeInfo::BUILT_IN.iter().find(|info| info.name.as_str() == runtime);
    let name = built_in.map_or(format!("{runtime} runtime"), |it| it.pretty_name.as_str().into());
    let (major, minor, patch) = (version / 10000, version / 100 % 100, version % 100);
    note(format_args!("pid {pid}: {name} {major}.{minor}.{patch} is up (instance {instance})"));
}

/// The program has ended, so our caller must go on, but what it left running is still recorded.
fn finish_in_background(
    collector: Collector,
    root: &Path,
    schedule: Schedule,
    reported: &Reported,
) -> anyhow::Result<()> {
    let recorder = collector.recorder();
    collector.hand_over()?;
    let mut finish = Command::new(std::env::current_exe()?);
    finish
        .arg0("wavetap")
        .arg("finish")
        .arg(root.canonicalize()?)
        .current_dir("/")
        .process_group(0);
    finish.arg("--schedule").arg(serde_json::to_string(&schedule)?);
    finish.arg("--reported").arg(serde_json::to_string(reported)?);
    finish.arg("--recorder").arg(recorder.to_string());
    finish.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut successor = finish.spawn().context("cannot start `wavetap finish`")?;
    // Its first line says that it has the journal, or has finished it.
    let mut line = String::new();
    if let Some(stdout) = successor.stdout.take() {
        io::BufRead::read_line(&mut io::BufReader::new(stdout), &mut line)?;
    }
    // A child need not be the program's: a shell gives us the `tee` of `2> >(tee log)`.
    if line.trim_end() == STILL_RUNNING {
        note(
            "the program left processes running; they are recorded in the background until they end",
        );
    }
    Ok(())
}
