//! `wavetap completions` and `wavetap man`, both made from the command line's own definition.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;

use crate::exit::Status;

/// Print a shell's script for completing wavetap's commands
#[derive(clap::Args)]
#[command(after_help = "Example: source <(wavetap completions bash)")]
pub(crate) struct CompletionArgs {
    /// The shell
    shell: clap_complete::Shell,
}

/// Print the man page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "Example: wavetap man -o ~/.local/share/man/man1")]
pub(crate) struct ManArgs {
    /// The folder for wavetap.1, wavetap-record.1 and the rest
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub(crate) fn completions(args: CompletionArgs, mut all: clap::Command) -> anyhow::Result<Status> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut all, "wavetap", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Status::FINE)
}

pub(crate) fn man(args: ManArgs, all: clap::Command) -> anyhow::Result<Status> {
    match args.output {
        None => clap_mangen::Man::new(all).render(&mut io::stdout())?,
        Some(folder) => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(all, &folder))
            .with_context(|| format!("cannot write man pages into {}", folder.display()))?,
    }
    Ok(Status::FINE)
}
