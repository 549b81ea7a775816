//! The findings that the order of a device's work shows.

use super::scope::Scope;
use super::{Finding, Rule};
use crate::explain::device::LAUNCH_PACE_NS;
use crate::explain::events::TINY_COPY_BYTES;

/// A pattern takes this many occurrences.
const MIN_GAPS: u64 = 20;
const MIN_TINY_COPIES: u64 = 20;
const MIN_STEPS: u64 = 3;
const MIN_LAUNCHES_A_STEP: u64 = 5;

const CROSSES: &str = "direction in ('host_to_device', 'device_to_host')";

/// A gap in which recording went on is none.
const WITHOUT_PAUSES: &str = ",
work as (select start_ns, end_ns, direction, bytes, own, iif(exists (select 1 from recording_spans s
    where s.host is w.host and s.start_ns between w.start_ns - gap + 1 and w.start_ns), 0, gap) as gap
  from spliced w)";

/// The table `work`: kernels and copies, each with the `gap` in front of it, and whether it has
/// a launch of its `own`. Copies have `bytes`, and kernels have no `direction`.
fn with_gaps(scope: &Scope) -> String {
    let (name, without_pauses) = match scope.has_pauses {
        true => ("spliced", WITHOUT_PAUSES),
        false => ("work", ""),
    };
    format!(
        "with {name} as (select *, start_ns - max(end_ns) over earlier as gap,
    coalesce(correlation_id <> lag(correlation_id) over earlier, 1) as own
  from (select host, device, correlation_id, start_ns, end_ns, null as direction, 0 as bytes
    from kernels union all select host, device, correlation_id, start_ns, end_ns,
    coalesce(direction, ''), bytes from copies)
  where {} and end_ns >= start_ns
  window earlier as (order by start_ns, end_ns
    rows between unbounded preceding and 1 preceding)){without_pauses}",
        scope.on_device()
    )
}

pub(super) fn launch_bound(scope: &Scope) -> Option<Finding> {
    let (kernels, gaps) = (scope.symptoms.kernels, scope.symptoms.kernel_gaps);
    let sql = format!(
        "{}
select count(*) as kernels, sum(end_ns - start_ns) as kernel_ns,
  sum(own and gap > 0) as gaps, sum(gap * (own and gap > 0)) as gap_ns
from work where direction is null and {}",
        with_gaps(scope),
        scope.in_time()
    );
    let evidence = [
        ("kernels", kernels.count),
        ("kernel_ns", kernels.time_ns),
        ("gaps", gaps.count),
        ("gap_ns", gaps.time_ns),
    ];
    // Slow launches are normal while code is being loaded, and for a graph, which is one a step.
    let steps = scope.timeline.steps.as_ref().filter(|it| it.count >= MIN_STEPS);
    let has_many = steps.is_some_and(|steps| gaps.count >= MIN_LAUNCHES_A_STEP * steps.count);
    let slow_ns = if has_many { scope.symptoms.slow_launches_ns } else { 0 };
    let at_stake_ns = (scope.symptoms.starved_ns + slow_ns).min(scope.wall.launch_ns);
    (gaps.count >= MIN_GAPS).then(|| scope.finding(Rule::LaunchBound, at_stake_ns, &evidence, sql))
}

/// `explained_ns` of the host's work is the subject of another finding.
pub(super) fn host_work(scope: &Scope, explained_ns: u64) -> Option<Finding> {
    let (steps, gaps) = (scope.timeline.steps.as_ref()?, scope.symptoms.long_gaps);
    let sql = format!(
        "{}
select count(*) as gaps, sum(gap) as gap_ns from work
where gap > {LAUNCH_PACE_NS} and {}",
        with_gaps(scope),
        scope.in_time()
    );
    // One long stall is an outlier among the steps. This is about what they all have.
    let stalled =
        steps.steady().iter().filter(|step| step.wall.host_ns >= step.wall.total_ns() / 10);
    let is_usual = steps.count >= MIN_STEPS && 2 * stalled.count() > steps.steady().len();
    let at_stake_ns = scope.wall.host_ns.saturating_sub(explained_ns);
    let finding = scope.finding(
        Rule::HostWork,
        at_stake_ns,
        &[("gaps", gaps.count), ("gap_ns", gaps.time_ns)],
        sql,
    );
    let subject = scope.timeline.idle_functions.first().and_then(|it| it.function.clone());
    is_usual.then_some(Finding { subject, ..finding })
}

pub(super) fn tiny_copies(scope: &Scope) -> Option<Finding> {
    let (copies, gap_ns) = (scope.symptoms.tiny_copies, scope.symptoms.before_tiny_copies_ns);
    let sql = format!(
        "{}
select count(*) as copies, sum(end_ns - start_ns) as copy_ns,
  sum(iif(gap between 1 and {LAUNCH_PACE_NS}, gap, 0)) as gap_ns
from work where {CROSSES} and bytes < {TINY_COPY_BYTES}
  and {}",
        with_gaps(scope),
        scope.in_time()
    );
    let evidence = [("copies", copies.count), ("copy_ns", copies.time_ns), ("gap_ns", gap_ns)];
    // Copies that kernels hide cost nothing.
    let at_stake_ns = copies.time_ns.min(scope.wall.copy_ns).saturating_add(gap_ns);
    // One in each direction is the least that a step can do with.
    let needed = scope.timeline.steps.as_ref().map_or(0, |steps| 2 * steps.count);
    let is_many = copies.count >= MIN_TINY_COPIES && copies.count > needed;
    is_many.then(|| scope.finding(Rule::TinyCopies, at_stake_ns, &evidence, sql))
}

pub(super) fn pageable_copies(scope: &Scope) -> Option<Finding> {
    let copies = scope.symptoms.pageable_copies;
    let sql = format!(
        "select count(*) as copies, sum(end_ns - start_ns) as copy_ns from copies
where {CROSSES} and bytes >= {TINY_COPY_BYTES}
  and 'pageable' in (source_memory, destination_memory) and end_ns >= start_ns
  and {} and {}",
        scope.on_device(),
        scope.in_time()
    );
    let evidence = [("copies", copies.count), ("copy_ns", copies.time_ns)];
    // Pinning memory for a single upload and download costs more than it saves.
    let at_stake_ns = copies.time_ns.min(scope.wall.copy_ns);
    (copies.count > 2).then(|| scope.finding(Rule::PageableCopies, at_stake_ns, &evidence, sql))
}
