//! `wavetap check`.

use std::io::{self, Write};
use std::path::PathBuf;

use wavetap_analysis::Analysis;

use crate::exit::Status;
use crate::report::{terminal, width_of};

/// Say whether a trace is complete, and if not, why (exit status 3)
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The trace's folder, or a file or folder that `import` takes
    trace: PathBuf,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    let analysis = Analysis::of(&crate::input::open(&args.trace)?)?;
    let text = terminal::check(&analysis, &args.trace, width_of(io::stdout()));
    let written = io::stdout().write_all(text.as_bytes());
    if !analysis.verdict.is_complete() {
        // Before the write's own result, since a closed pipe would turn the status into 0.
        return Ok(Status::INCOMPLETE);
    }
    Ok(written.map(|()| Status::FINE)?)
}
