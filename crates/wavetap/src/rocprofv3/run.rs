//! One run of the program.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result};
use wavetap_journal::Only;
use wavetap_trace::collect::Outcome;

use super::files::{Files, Place, shown};
use super::keys::Launch;
use super::options::Options;
use super::publish::Publisher;
use super::summary::Summaries;
use super::{FINISH, avail};
use crate::catalogues::Sources;
use crate::exit::{Failure, Status, note};
use crate::recording::{self, Destination, Plan, Probe};

/// What a run's working folder holds.
const TRACE: &str = "run.wavetap";
const FILES: &str = "files.json";
const EXTRA_COUNTERS: &str = "extra_counters.yaml";

pub(super) struct Run {
    options: Options,
    place: Place,
    launch: Launch,
    plan: Plan,
    sources: Sources,
    words: Vec<OsString>,
}

impl Run {
    /// Checks all that can be checked without running anything.
    pub(super) fn new(options: Options, pass: String, command: &[OsString]) -> Result<Self> {
        let plan = options.plan()?;
        Summaries::of(&options)?;
        options.ranges("profile-mpi-ranks")?;
        let locate = |name: &str, below: &str| {
            let path = options.text(name)?;
            let wrong = |cause| options.wrong(name, path, format!("{cause}. Check the path."));
            Some(
                Path::new(path)
                    .canonicalize()
                    .map(|it| it.join(below).components().collect())
                    .map_err(wrong),
            )
        };
        let sources = Sources {
            definitions: locate("rocm-root", "share/rocprofiler-sdk").transpose()?,
            extra_counters: locate("extra-counters", "").transpose()?.into_iter().collect(),
        };
        sources.check_extra()?;
        if command.is_empty() && !options.is_on("list-avail") {
            Err(Failure::usage("there is no command to run", "Put it after --."))?;
        }
        let (place, launch) = (Place::of(&options, &pass), Launch::now(&options));
        Ok(Self { options, place, launch, plan, sources, words: command.into() })
    }

    /// `publisher` lasts through all runs.
    pub(super) fn execute(mut self, publisher: &mut Option<Publisher>) -> Result<Status> {
        if matches!(self.options.text("log-level"), Some("env" | "config")) {
            note(format_args!("options: {}", self.options.to_json()));
        }
        if self.options.is_on("echo") {
            let words: Vec<_> = self.words.iter().map(|word| word.to_string_lossy()).collect();
            writeln!(io::stdout(), "{}", shlex::try_join(words.iter().map(AsRef::as_ref))?)?;
            return Ok(Status::FINE);
        }
        if self.options.is_on("list-avail") {
            return self.list();
        }
        let (mut command, ranks) = (self.command(), self.options.ranges("profile-mpi-ranks")?);
        if let Some(rank) = self.launch.rank.filter(|_| !ranks.is_empty())
            && !ranks.iter().any(|range| range.contains(&(rank as u64)))
        {
            let status =
                command.status().with_context(|| format!("cannot run {:?}", self.words[0]))?;
            return Ok(Status(
                status.code().or(status.signal().map(|it| 128 + it)).unwrap_or(1) as u8
            ));
        }
        if self.options.only() == Only::default() {
            note("no tracing options were enabled\nAdd one, such as --kernel-trace or --pmc.");
        }

        if self.options.is_on("kokkos-trace") {
            command.env("KOKKOS_TOOLS_LIBS", Probe::unpack()?.path());
        }

        let base = self.place.base();
        let fresh =
            Publisher::new(&base).map_err(unwritable(&base, "Give -d a writable folder."))?;
        let publisher = publisher.get_or_insert(fresh);
        let parent =
            env::var_os("ROCPROF_TMPDIR").filter(|it| !it.is_empty()).map_or(base, PathBuf::from);
        let work = fs::create_dir_all(&parent)
            .and_then(|()| tempfile::Builder::new().prefix(".wavetap-").tempdir_in(&parent))
            .map_err(unwritable(&parent, "Set ROCPROF_TMPDIR to a writable folder."))?;
        if let Ok(yaml) = env::var("ROCPROF_EXTRA_COUNTERS_CONTENTS")
            && self.sources.extra_counters.is_empty()
        {
            self.sources.extra_counters.push(work.path().join(EXTRA_COUNTERS));
            fs::write(&self.sources.extra_counters[0], yaml)?;
            self.sources.check_extra().context("ROCPROF_EXTRA_COUNTERS_CONTENTS is wrong")?;
        }
        self.plan.settings.counting.extra_counters = self.sources.extra_counters;

        let destination = Destination::at(work.path().join(TRACE));
        let (_, outcome) = recording::record(command, &destination, "", &self.plan)?;
        let Self { options, place, launch, .. } = self;
        let mut files = Files {
            options,
            place,
            launch,
            publisher: publisher.clone(),
            done: Default::default(),
        };
        let work = work.keep();
        let written = match files.write(&work.join(TRACE)) {
            Ok(true) => finish_in_background(&files, &work),
            written => written.and_then(|_| Ok(fs::remove_dir_all(&work)?)),
        };
        *publisher = files.publisher;
        if let Err(error) = &written {
            let trace = shown(&work.join(TRACE));
            note(format_args!(
                "{error:#}\nNothing is lost: give {} to `wavetap export`.",
                trace.display()
            ));
        }
        Ok(match outcome {
            Outcome::Exited(0) if written.is_err() => Status::FAILURE,
            _ => outcome.into(),
        })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        if self.options.has("preload") {
            let mut list = OsString::from(self.options.texts("preload").join(":"));
            if let Some(others) = env::var_os("LD_PRELOAD") {
                list.extend([":".into(), others]);
            }
            command.env("LD_PRELOAD", list);
        }
        command.envs(self.sources.definitions.iter().map(|it| ("ROCPROFILER_METRICS_PATH", it)));
        command
    }

    fn list(&self) -> Result<Status> {
        let text = avail::all_counters(&self.sources)?;
        if !self.options.has("output-file") && !self.options.has("output-directory") {
            io::stdout().write_all(text.as_bytes())?;
            return Ok(Status::FINE);
        }
        let (base, process) = (self.place.base(), self.launch.process());
        let mut publisher =
            Publisher::new(&base).map_err(unwritable(&base, "Give -d a writable folder."))?;
        let stage = self.place.stage(&self.launch, &process, &[])?;
        fs::write(stage.path("list_avail.txt"), text)?;
        for path in publisher.publish(&stage, process.pid)? {
            note(format_args!("wrote {}", shown(&path).display()));
        }
        Ok(Status::FINE)
    }
}

fn unwritable(folder: &Path, next_step: &str) -> impl FnOnce(io::Error) -> Failure {
    move |cause| Failure::new(format!("cannot write in {}: {cause}", folder.display()), next_step)
}

/// The program has left processes running, and our caller must go on.
fn finish_in_background(files: &Files, work: &Path) -> Result<()> {
    fs::write(work.join(FILES), serde_json::to_vec(files)?)?;
    let mut successor = Command::new(env::current_exe()?);
    successor
        .arg0("wavetap")
        .arg("rocprofv3")
        .arg(format!("--{FINISH}"))
        .arg(work)
        .process_group(0);
    successor.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    successor.spawn().map(drop).context("cannot start the writer of the remaining files")
}

/// The other end of [`finish_in_background`].
pub(super) fn finish(work: &Path) -> Result<Status> {
    let mut files: Files = serde_json::from_slice(&fs::read(work.join(FILES))?)?;
    files.write_the_rest(&work.join(TRACE))?;
    fs::remove_dir_all(work)?;
    Ok(Status::FINE)
}
