//! `wavetap rocprofv3`: records a trace for each job, and exports each of its processes.

pub(crate) mod avail;
mod files;
mod flags;
mod job_file;
mod keys;
mod options;
mod plan;
mod publish;
mod run;
mod summary;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use self::flags::Flag;
use self::job_file::JobFile;
use self::options::Options;
use self::run::Run;
use crate::exit::Status;

/// The hidden flag with which a run's files are written in the background.
const FINISH: &str = "finish-files-in";

/// The command line, still unchecked.
pub(crate) struct Args(ArgMatches);

impl clap::FromArgMatches for Args {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

impl clap::Args for Args {
    fn augment_args(command: Command) -> Command {
        let program =
            Arg::new("COMMAND").num_args(1..).last(true).value_parser(value_parser!(OsString));
        let version = Arg::new("version").short('v').long("version").action(ArgAction::SetTrue);
        command
            .about("Record with the flags of ROCm's rocprofv3, and write its files")
            .after_help("Example: wavetap rocprofv3 --kernel-trace --stats -f csv -- ./app")
            .args_override_self(true)
            .infer_long_args(true)
            .arg(program.help("The command and its arguments"))
            .arg(version.help("Print the version"))
            .arg(Arg::new(FINISH).long(FINISH).hide(true).value_parser(value_parser!(PathBuf)))
            .args(Flag::arguments())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

pub(crate) fn run(Args(matches): Args) -> Result<Status> {
    if let Some(folder) = matches.get_one::<PathBuf>(FINISH) {
        return run::finish(folder);
    }
    if matches.get_flag("version") {
        writeln!(io::stdout(), "wavetap {}, standing in for rocprofv3", env!("CARGO_PKG_VERSION"))?;
        return Ok(Status::FINE);
    }
    let command: Vec<OsString> =
        matches.get_many("COMMAND").into_iter().flatten().cloned().collect();
    let lossy = |text: OsString| text.to_string_lossy().into_owned();
    let variables = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value)));
    let variables = Options::of_variables(variables)?;
    // A mistake in the last job shows before the first has run.
    let runs: Vec<_> = jobs(&matches)?
        .into_iter()
        .map(|(options, pass)| Run::new(options.complete(variables.clone()), pass, &command))
        .collect::<Result<_>>()?;
    let (mut publisher, count) = (None, runs.len());
    for (run, number) in runs.into_iter().zip(1..) {
        let status = run.execute(&mut publisher)?;
        if status != Status::FINE {
            if number < count {
                crate::exit::note(format_args!(
                    "run {number} of {count} failed; the rest are left out"
                ));
            }
            return Ok(status);
        }
    }
    Ok(Status::FINE)
}

/// The options of each run, and the name of its own folder or nothing.
fn jobs(matches: &ArgMatches) -> Result<Vec<(Options, String)>> {
    let (mut common, mut passes) = (Options::default(), Vec::new());
    for flag in Flag::all() {
        for values in
            matches.try_get_occurrences::<String>(flag.name).into_iter().flatten().flatten()
        {
            let options = match flag.name {
                "pmc" => passes.push_mut(Options::default()),
                _ => &mut common,
            };
            options.set(flag, &values.collect::<Vec<_>>(), flag.spelled())?;
        }
    }
    let file = common.take("input").map(|path| JobFile::read(path.as_ref())).transpose()?;
    let has_file = file.is_some();
    let JobFile { mut jobs, folder } =
        file.unwrap_or_else(|| JobFile { jobs: vec![Options::default()], folder: "pass_" });
    let own = passes.len();
    if jobs.iter().any(Options::counts) {
        jobs.splice(..0, passes);
    } else if !passes.is_empty() {
        let each = passes.iter().flat_map(|pass| jobs.iter().map(|job| pass.with(job)));
        jobs = each.collect::<Result<_, _>>()?;
    }
    let has_folders = jobs.len() > 1 || (has_file && jobs[0].has("pmc"));
    let job = |(job, number): (&Options, usize)| {
        let folder = if number <= own { "pass_" } else { folder };
        Ok((
            common.with(job)?,
            if has_folders { format!("{folder}{number}") } else { String::new() },
        ))
    };
    jobs.iter().zip(1..).map(job).collect()
}
