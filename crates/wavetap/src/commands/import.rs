//! `wavetap import`.

use std::fs;
use std::path::{Path, PathBuf};

use wavetap_formats::import::import;
use wavetap_trace::collect::Place;
use wavetap_trace::schema::{
    ALLOCATIONS, API_CALLS, COLLECTIVES, COPIES, COUNTERS, DEVICES, KERNELS, LOSSES, MARKERS,
    PC_SAMPLES, SAMPLES,
};
use wavetap_trace::{Error, Trace, layout};

use crate::exit::{Failure, Status, note};

/// Make a trace from the files of PyTorch, rocprofv3, rocpd or rocprof-compute
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wavetap import rank0.pt.trace.json.gz rank1.pt.trace.json.gz -o job.wavetap
  wavetap import rocprofv3-output/ -o run.wavetap
`report`, `query`, `check`, `export` and `counters derive` also take one such file or folder.")]
pub(crate) struct Args {
    /// Files or folders. Formats are recognised by content, gzipped or not
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The new trace's folder
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Replace DIR if it is an earlier trace
    #[arg(long)]
    force: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    let path = &args.output;
    let summary = write_new(path, args.force, |staged| Ok(import(&args.files, staged)?))?;

    summary.notes.iter().for_each(note);
    let trace = Trace::open(path)?;
    let files =
        if summary.files == 1 { "1 file".into() } else { format!("{} files", summary.files) };
    note(format_args!("imported {files} into {}: {}", path.display(), contents(&trace)));
    if trace.rows(LOSSES) > 0 {
        note("this trace is incomplete; `wavetap check` says why");
    }
    Ok(Status::FINE)
}

/// Has `write` make a trace beside `path`. It then appears by rename, so that neither a bad file
/// nor a kill leaves half of one.
pub(super) fn write_new<T>(
    path: &Path,
    force: bool,
    write: impl FnOnce(&Path) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let replaces = check_destination(path, force)?;
    let unwritable = |cause| Error::Unwritable { path: path.into(), cause };
    let beside = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !beside.is_dir() {
        return Err(Error::MissingParent { path: path.into() }.into());
    }
    let staging = tempfile::Builder::new().prefix(".wavetap-").tempdir_in(beside);
    let staging = staging.map_err(unwritable)?;
    let staged = staging.path().join("new");
    let result = write(&staged)?;
    if replaces {
        fs::rename(path, staging.path().join("old")).map_err(unwritable)?;
    }
    fs::rename(staged, path).map_err(unwritable)?;
    Ok(result)
}

/// Whether an earlier trace has to make way. An empty folder does so by itself.
fn check_destination(path: &Path, force: bool) -> anyhow::Result<bool> {
    if !layout::is_trace(path) {
        let is_empty = fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        let is_free = is_empty || path.symlink_metadata().is_err();
        return if is_free { Ok(false) } else { Err(Error::Exists { path: path.into() }.into()) };
    }
    if !force {
        let cause = format!("{} is an earlier trace", path.display());
        Err(Failure::new(cause, "Choose another name with -o, or replace it with --force."))?;
    }
    if Place::all(path).iter().flatten().any(Place::has_collector) {
        Err(Error::StillRecording { path: path.into() })?;
    }
    Ok(true)
}

/// The rows by table, as in `kernels 60, copies 1`.
pub(super) fn contents(trace: &Trace) -> String {
    let tables = [
        KERNELS,
        COPIES,
        API_CALLS,
        MARKERS,
        ALLOCATIONS,
        COLLECTIVES,
        COUNTERS,
        SAMPLES,
        PC_SAMPLES,
        DEVICES,
    ];
    let filled = tables.into_iter().filter(|table| trace.rows(table) > 0);
    let counts: Vec<_> = filled.map(|it| format!("{} {}", it.name, trace.rows(it))).collect();
    if counts.is_empty() { "no events".into() } else { counts.join(", ") }
}
