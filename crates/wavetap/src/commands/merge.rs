//! `wavetap merge`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wavetap_analysis::ranks::Roster;
use wavetap_analysis::{CUT_EVENTS, Verdict, for_each_row};
use wavetap_model::ranks::RankSet;
use wavetap_trace::merge::{Source, merge};
use wavetap_trace::schema::{LOSSES, LossRow, OMISSIONS, OmissionRow, PROCESSES};
use wavetap_trace::{Batch, Error, JournalState, Names, Selection, Trace};

use super::import::contents;
use crate::exit::{Failure, Status, note};
use crate::output::build_trace;
use crate::recording::job::line_up;
use crate::window::WindowArgs;

/// Join traces, cut them by rank or time, and leave few files
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wavetap merge node*.wavetap -o job.wavetap
  wavetap merge job.wavetap --ranks 0,17 --from 60s --to 65s -o small.wavetap")]
pub(crate) struct Args {
    /// Traces, or files or folders that `import` takes
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// The new trace's folder
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Replace DIR if it is an earlier trace, which may be one of those merged
    #[arg(long)]
    force: bool,
    /// Keep only these ranks, such as 0,8-15
    #[arg(long, value_name = "LIST")]
    ranks: Option<RankSet>,
    #[command(flatten)]
    window: WindowArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    build_trace(&args.output, args.force, |staged| {
        let traces = args.traces.iter().map(|path| crate::input::open(path));
        let mut traces = traces.collect::<anyhow::Result<Vec<_>>>()?;
        // Times and ranks mean something only in the whole job, with its clocks lined up.
        let is_cut = args.ranks.is_some() || args.window.is_given();
        let is_ready = |trace: &Trace| trace.journal() == JournalState::Folded;
        if !is_cut || !matches!(&traces[..], [only] if is_ready(only)) {
            let joined = if is_cut { staged.with_extension("whole") } else { staged.into() };
            join(&traces, &args.traces, &joined)?;
            traces = vec![Trace::open(joined)?];
        }
        if is_cut { cut(&mut traces[0], &args, staged) } else { Ok(()) }
    })?;
    let trace = Trace::open(&args.output)?;
    note(format_args!("wrote {}: {}", args.output.display(), contents(&trace)));
    if !Verdict::of(&trace)?.is_complete() {
        note("this trace is incomplete; `wavetap check` says why");
    }
    Ok(Status::FINE)
}

fn join(traces: &[Trace], paths: &[PathBuf], root: &Path) -> anyhow::Result<()> {
    let source = |trace| Source { trace, omitted: [].into(), superseded: [].into() };
    let mut sources: Vec<_> = traces.iter().map(source).collect();
    // By what tells a process from all others: whether it was left out, its source and its number.
    let mut known = BTreeMap::new();
    for (index, trace) in traces.iter().enumerate() {
        let columns = ["host", "pid", "start_ns", "rank", "process", "omitted"];
        for_each_row(trace, PROCESSES, &columns, |row| {
            let identity = (row.text("host"), row.int("pid"), row.int("start_ns"), row.int("rank"));
            let this = (row.int("omitted") == Some(1), index, row.int("process").unwrap_or(0));
            let other = *known.entry(identity.clone()).or_insert(this);
            let (kept, dropped) = (this.min(other), this.max(other));
            if other.1 != index && !dropped.0 {
                let [first, second] = [other.1, index].map(|index| paths[index].display());
                let pid = identity.1.unwrap_or(0);
                let cause = format!("{first} and {second} hold the same process, pid {pid}");
                Err(Failure::new(cause, "Its rows would count twice. Leave one of them out."))?;
            } else if other.1 != index {
                sources[dropped.1].superseded.insert(dropped.2);
                known.insert(identity, kept);
            }
            anyhow::Ok(())
        })?;
    }
    copy(&sources, false, root)?;
    line_up(root, traces.len() > 1)
}

fn cut(trace: &mut Trace, args: &Args, root: &Path) -> anyhow::Result<()> {
    let roster = Roster::of(trace)?;
    let is_kept = |rank: Option<i64>| match &args.ranks {
        Some(chosen) => rank.is_some_and(|rank| chosen.contains(rank)),
        None => true,
    };
    let (kept, omitted): (Vec<_>, Vec<_>) = roster.processes().partition(|it| is_kept(it.1));
    if let Some(chosen) = &args.ranks {
        let recorded = roster.recorded();
        if !kept.iter().any(|(_, rank)| rank.is_some_and(|rank| recorded.contains(rank))) {
            let next_step = match recorded.is_empty() {
                true => "None of its processes has a rank. Leave out --ranks.".into(),
                false => format!("It has {}.", recorded.with_noun()),
            };
            Err(Failure::new(
                format!("the trace does not have {}", chosen.with_noun()),
                next_step,
            ))?;
        }
    }
    let ids = |processes: Vec<(i64, _)>| processes.into_iter().map(|(id, _)| id).collect();
    let processes = args.ranks.is_some().then(|| ids(kept));
    trace.narrow(&Selection { window: args.window.window(trace)?, processes })?;
    let source = Source { trace, omitted: ids(omitted), superseded: [].into() };
    copy(&[source], args.window.is_given(), root)?;
    line_up(root, false)
}

/// Copies the sources, and writes down what they lack and their rows do not say.
fn copy(sources: &[Source], has_window: bool, root: &Path) -> Result<(), Error> {
    let (mut losses, mut omissions) = (Batch::new(LOSSES), Batch::new(OMISSIONS));
    let mut names = Names::default();
    let mut texts = |kind: &str, reason: &str| [kind, reason].map(|it| Some(names.intern(it)));
    for Source { trace, .. } in sources {
        let damage = trace.damage().iter().map(|damage| {
            let kind = damage.table.map_or("records".into(), |it| format!("rows of {}", it.name));
            (kind, format!("in a trace that was merged, {damage}"))
        });
        let is_live = trace.journal() == JournalState::Recording;
        let live = ("the end of the run".into(), "it was merged while being recorded".into());
        for (kind, reason) in damage.chain(is_live.then_some(live)) {
            let [kind, reason] = texts(&kind, &reason);
            losses.push(&LossRow { kind, reason, ..Default::default() });
        }
    }
    if has_window {
        let [kind, reason] = texts(CUT_EVENTS, "`wavetap merge` cut the trace");
        omissions.push(&OmissionRow { kind, reason, ..Default::default() });
    }
    merge(sources, &[losses, omissions], &names, root)
}
