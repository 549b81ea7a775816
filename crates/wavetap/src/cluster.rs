//! `report --cluster`, and the hidden `wavetap analyse` that each of Dask's workers runs.
//!
//! This side splits the trace by host and merges the results. The Python package only carries
//! tasks and results, which it does not understand, through the scheduler.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use wavetap_analysis::explain::Explanation;
use wavetap_analysis::{Analysis, Measures, Verdict};
use wavetap_trace::{JournalState, Share, Trace};

use crate::exit::{Failure, Status};

/// Each share reads the small tables of all hosts, so there are not as many as hosts.
const MAX_SHARES: usize = 256;
/// Names the interpreter that has the package.
const PYTHON_VARIABLE: &str = "WAVETAP_PYTHON";
/// With this status, the package has printed a cause and a next step.
const EXPLAINED: i32 = 10;
const VERSION: &str = env!("CARGO_PKG_VERSION");
const LOCALLY: &str = "Leave out --cluster to have it read on this machine.";

/// Follows the version in a task's file.
#[derive(Serialize, Deserialize)]
struct Task {
    share: Share,
    seeks_unseen: bool,
}

/// Has the workers of the scheduler at `address` read the trace at `path`.
pub(crate) fn analyse(path: &Path, address: &str) -> anyhow::Result<(Analysis, Explanation)> {
    let trace = Trace::outline(path)?;
    if trace.journal() != JournalState::Folded {
        let cause = "the trace still has a journal, which workers do not read";
        Err(Failure::new(
            cause,
            format!("Run `wavetap finish` once the job has ended. {LOCALLY}"),
        ))?;
    }
    if let Some(damage) = trace.damage().first() {
        let next_step = "Restore it, or leave out --cluster for a report of what is left.";
        Err(Failure::new(format!("the trace is not whole: {damage}"), next_step))?;
    }
    let verdict = Verdict::of(&trace)?;
    let seeks_unseen = Measures::seeks_unseen(&trace, &verdict);

    let folder = tempfile::Builder::new().prefix("wavetap-").tempdir()?;
    let mut files = Vec::new();
    for share in trace.shares(&std::path::absolute(path)?, MAX_SHARES)? {
        let (file, mut task) = (folder.path().join(files.len().to_string()), Vec::new());
        ciborium::into_writer(VERSION, &mut task)?;
        ciborium::into_writer(&Task { share, seeks_unseen }, &mut task)?;
        fs::write(&file, task)?;
        files.push(file);
    }
    carry(folder.path(), address)?;

    let (mut measures, mut explanation) = (Measures::default(), Explanation::default());
    for file in files {
        let (more, explained) = ciborium::from_reader(BufReader::new(File::open(file)?))
            .context("a worker's result cannot be read")?;
        measures.merge(more);
        explanation.merge(explained);
    }
    if !measures.cover(&trace) {
        let cause = "the trace cannot be split by host: some rows are of no process in `processes`";
        Err(Failure::new(cause, LOCALLY))?;
    }
    Ok((Analysis::from_measures(&trace, verdict, measures)?, explanation))
}

/// Has each task in `folder` replaced by its result.
fn carry(folder: &Path, address: &str) -> anyhow::Result<()> {
    let beside = || Some(std::env::current_exe().ok()?.with_file_name("python3"));
    let python = std::env::var_os(PYTHON_VARIABLE).map(PathBuf::from);
    let python = python.or(beside().filter(|it| it.exists())).unwrap_or("python3".into());
    let mut command = Command::new(&python);
    // In the working directory, a folder `wavetap` or a file `dask.py` would be imported.
    let script = "import sys; sys.path[:] = filter(None, sys.path); \
                  from wavetap._cluster import main; main()";
    command.args(["-c", script, address]).arg(folder).stdin(Stdio::null());
    let said = match command.output() {
        Ok(done) if done.status.success() => return Ok(()),
        Ok(done) if done.status.code() == Some(EXPLAINED) => {
            anyhow::bail!("{}", String::from_utf8_lossy(&done.stdout).trim_end())
        }
        Ok(done) => String::from_utf8_lossy(&done.stderr).lines().last().unwrap_or("").into(),
        Err(cause) => cause.to_string(),
    };
    Err(Failure::new(
        format!("--cluster needs wavetap's Python package, and {} said: {said}", python.display()),
        format!(
            "Run pip install 'wavetap[cluster]', or set {PYTHON_VARIABLE} to a Python with it."
        ),
    ))?
}

/// Reads a task from standard input, and writes its result to standard output.
pub(crate) fn work() -> anyhow::Result<Status> {
    let mut input = io::stdin().lock();
    let version: String = ciborium::from_reader(&mut input)?;
    if version != VERSION {
        let cause = format!("it has wavetap {VERSION}, and the report is made by {version}");
        Err(Failure::new(cause, "Install the same release on all machines."))?;
    }
    let Task { share, seeks_unseen } = ciborium::from_reader(input)?;
    let trace = share.open()?;
    let result = Measures::explained(&trace, seeks_unseen)?;
    let mut out = BufWriter::new(io::stdout().lock());
    ciborium::into_writer(&result, &mut out)?;
    out.flush()?;
    Ok(Status::FINE)
}
