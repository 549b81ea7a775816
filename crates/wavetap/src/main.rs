//! A GPU profiler for AMD, NVIDIA and OpenCL devices.

mod catalogues;
mod cluster;
mod commands;
mod exit;
mod hardware;
mod input;
mod output;
mod recording;
mod report;
mod rocprofv3;
mod sql;
mod view;
mod window;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// A GPU profiler. Put `wavetap record --` before a command to see where its time goes.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// In the order of `--help`, which takes each line from the doc comment on the command's `Args`.
#[derive(Subcommand)]
enum Command {
    Record(Box<commands::record::Args>),
    /// Switch recording on in a running job
    Start(commands::switch::Args),
    /// Switch recording off in a running job, which goes on
    Stop(commands::switch::Args),
    Demo(commands::demo::Args),
    Report(commands::report::Args),
    Diff(commands::diff::Args),
    View(commands::view::Args),
    Check(commands::check::Args),
    Finish(commands::finish::Args),
    Export(commands::export::Args),
    Import(commands::import::Args),
    Merge(commands::merge::Args),
    Query(commands::query::Args),
    Counters(commands::counters::Args),
    Sdk(commands::sdk::Args),
    Devices(commands::devices::Args),
    Doctor(commands::doctor::Args),
    Rocprofv3(rocprofv3::Args),
    Rocprofv3Avail(rocprofv3::avail::Args),
    #[command(hide = true)]
    Collect(commands::collect::Args),
    #[command(hide = true)]
    Parts(commands::parts::Args),
    #[command(hide = true)]
    Analyse,
    Completions(commands::manual::CompletionArgs),
    Man(commands::manual::ManArgs),
}

/// The command line. Under the name of one of ROCm's programs, wavetap is that command.
fn arguments() -> impl Iterator<Item = OsString> {
    let mut arguments = std::env::args_os();
    let program = PathBuf::from(arguments.next().unwrap_or_default());
    let words = match program.file_name() {
        Some(name) if name == "rocprofv3" || name == "rocprofv3-avail" => {
            vec!["wavetap".into(), name.into()]
        }
        _ => vec![program.into()],
    };
    words.into_iter().chain(arguments)
}

fn main() -> ExitCode {
    output::show_progress();
    exit::conclude(match Cli::parse_from(arguments()).command {
        Command::Record(args) => commands::record::run(*args),
        Command::Start(args) => commands::switch::run(args, true),
        Command::Stop(args) => commands::switch::run(args, false),
        Command::Demo(args) => commands::demo::run(args),
        Command::Finish(args) => commands::finish::run(args),
        Command::Report(args) => commands::report::run(args),
        Command::Diff(args) => commands::diff::run(args),
        Command::View(args) => commands::view::run(args),
        Command::Check(args) => commands::check::run(args),
        Command::Export(args) => commands::export::run(args),
        Command::Import(args) => commands::import::run(args),
        Command::Merge(args) => commands::merge::run(args),
        Command::Query(args) => commands::query::run(args),
        Command::Counters(args) => commands::counters::run(args),
        Command::Sdk(args) => commands::sdk::run(args),
        Command::Devices(args) => commands::devices::run(args),
        Command::Collect(args) => commands::collect::run(args),
        Command::Analyse => cluster::work(),
        Command::Parts(args) => commands::parts::run(args),
        Command::Doctor(args) => commands::doctor::run(args),
        Command::Rocprofv3(args) => rocprofv3::run(args),
        Command::Rocprofv3Avail(args) => rocprofv3::avail::run(args),
        Command::Completions(args) => commands::manual::completions(args, Cli::command()),
        Command::Man(args) => commands::manual::man(args, Cli::command()),
    })
}
