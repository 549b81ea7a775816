//! `wavetap import`.

use std::path::PathBuf;

use wavetap_formats::import::import;
use wavetap_trace::Trace;
use wavetap_trace::schema::{
    ALLOCATIONS, API_CALLS, COLLECTIVES, COPIES, COUNTERS, DEVICES, KERNELS, LOSSES, MARKERS,
    PC_SAMPLES, SAMPLES,
};

use crate::exit::{Status, note};
use crate::output::build_trace;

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
    let summary = build_trace(path, args.force, |staged| Ok(import(&args.files, staged)?))?;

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
