//! Chooses, for each process, the marker range that stands for one iteration.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use wavetap_trace::Trace;
use wavetap_trace::schema::MARKERS;

use super::events::by_text;
use super::work::{Lane, Load};
use crate::Error;
use crate::numbering::Numbering;

const STEP_WORDS: [&str; 6] = ["step", "iter", "iteration", "batch", "frame", "request"];
/// What `torch.profiler` puts around each step. Even one of them is a step.
const PROFILER_STEP: &str = "ProfilerStep#N";
/// Past this many names, only those that say that they are steps are looked at.
const MAX_NAMES: usize = 1000;

/// The ranges of a process that share a name, but for a step's number.
#[derive(Clone, Debug)]
pub(super) struct Family {
    pub(super) name: Arc<str>,
    pub(super) end_ns: i64,
    start_ns: i64,
    host: u32,
    count: u64,
    total_ns: u128,
}

/// By process.
#[derive(Debug, Default)]
pub(super) struct StepMarkers(pub(super) HashMap<i64, Family>);

/// `name` with `N` for the number of a step, as in `ProfilerStep#N`.
pub(crate) fn without_step_number(name: &str) -> Cow<'_, str> {
    let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
    if stem.len() < name.len() && says_step(stem) { format!("{stem}N").into() } else { name.into() }
}

/// Whether the last word is one for an iteration. PyTorch's `Optimizer.step#SGD.step` is a part of one.
fn says_step(name: &str) -> bool {
    let stem = name.strip_suffix('N').unwrap_or(name);
    let stem = stem.trim_end_matches(|it: char| !it.is_alphabetic()).to_ascii_lowercase();
    !name.starts_with("Optimizer.") && STEP_WORDS.iter().any(|word| stem.ends_with(word))
}

impl Family {
    /// The greatest wins. `None` if these ranges are not what repeats around the `work`.
    fn merit(&self, work: &Load) -> Option<(bool, u128, &str)> {
        let span_ns = u128::from(self.end_ns.abs_diff(self.start_ns));
        let is_named = says_step(&self.name);
        let repeats = match () {
            () if &*self.name == PROFILER_STEP => true,
            () if is_named => self.count >= 2,
            () => self.count >= 3 && 4 * self.total_ns >= 3 * span_ns,
        };
        let meets_work = self.start_ns < work.end_ns && work.start_ns < self.end_ns;
        let has_work = work.count >= self.count / 2;
        (repeats && meets_work && has_work).then_some((is_named, self.total_ns, &self.name))
    }
}

impl StepMarkers {
    pub(super) fn of(trace: &Trace, lanes: &[Lane], loads: &[Load]) -> Result<Self, Error> {
        let mut work = HashMap::<i64, (u32, Load)>::default();
        for (lane, load) in lanes.iter().zip(loads) {
            let (_, all) =
                work.entry(lane.process).or_insert((lane.host, Load { count: 0, ..*load }));
            all.add(*load);
        }
        let mut families = HashMap::<(i64, usize), Family>::default();
        for_each_range(trace, |process, (number, name), start_ns, end_ns| {
            let Some(&(host, _)) = work.get(&process) else { return Ok(()) };
            let family = families.entry((process, number)).or_insert_with(|| Family {
                name: name.clone(),
                start_ns,
                end_ns,
                host,
                count: 0,
                total_ns: 0,
            });
            family.count += 1;
            family.total_ns += u128::from(end_ns.abs_diff(start_ns));
            (family.start_ns, family.end_ns) =
                (family.start_ns.min(start_ns), family.end_ns.max(end_ns));
            Ok(())
        })?;
        let mut chosen = HashMap::<i64, Family>::default();
        for ((process, _), family) in families {
            let (_, work) = &work[&process];
            if family.merit(work) > chosen.get(&process).and_then(|best| best.merit(work)) {
                chosen.insert(process, family);
            }
        }
        Ok(Self(chosen))
    }

    /// Visits the host, process, start and end of each chosen range.
    pub(super) fn for_each(
        &self,
        trace: &Trace,
        mut visit: impl FnMut(u32, i64, i64, i64) -> io::Result<()>,
    ) -> Result<(), Error> {
        if self.0.is_empty() {
            return Ok(());
        }
        for_each_range(trace, |process, (_, name), start_ns, end_ns| match self.0.get(&process) {
            Some(family) if family.name == *name => visit(family.host, process, start_ns, end_ns),
            _ => Ok(()),
        })
    }
}

/// Visits the finished ranges that the program itself named: process, family, start and end.
fn for_each_range(
    trace: &Trace,
    mut visit: impl FnMut(i64, (usize, &Arc<str>), i64, i64) -> io::Result<()>,
) -> Result<(), Error> {
    let mut names = Numbering::<Arc<str>>::default();
    for rows in trace.scan(MARKERS, &["process", "start_ns", "end_ns", "name", "domain"]) {
        let rows = rows?;
        let is_own = by_text(rows.texts(4), |domain| {
            !matches!(domain.map(|it| &**it), Some("operator" | "gc" | "NCCL"))
        });
        let texts = rows.texts(3);
        let mut numbers = vec![None; texts.distinct().len()];
        for row in (0..rows.len()).filter(|&row| is_own.at(row)) {
            let ([Some(process), Some(start_ns), Some(end_ns)], Some(code)) =
                ([0, 1, 2].map(|column| rows.ints(column)[row]), texts.codes()[row])
            else {
                continue;
            };
            let number = *numbers[code as usize].get_or_insert_with(|| {
                let name = Arc::from(without_step_number(&texts.distinct()[code as usize]));
                let limit = if says_step(&name) { 2 * MAX_NAMES } else { MAX_NAMES };
                if names.values.len() < limit {
                    Some(names.number(name))
                } else {
                    names.find(&name)
                }
            });
            if let Some(number) = number.filter(|_| start_ns < end_ns) {
                visit(process, (number, &names.values[number]), start_ns, end_ns)?;
            }
        }
    }
    Ok(())
}
