//! The findings that a process's calls show.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use wavetap_trace::Trace;
use wavetap_trace::schema::API_CALLS;

use super::scope::{Scope, literal};
use super::{Finding, Rule};
use crate::Error;
use crate::explain::device::Sum;
use crate::explain::events::by_text;

/// A pattern takes this many occurrences.
const MIN_REPEATS: u64 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Allocates,
    Frees,
}

fn role(name: &str) -> Option<Role> {
    let name = name.to_ascii_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    match () {
        () if has(&["free", "releasememobject", "memrelease", "hostunregister"]) => {
            Some(Role::Frees)
        }
        () if has(&["alloc", "createbuffer", "createimage", "memcreate", "hostregister"]) => {
            Some(Role::Allocates)
        }
        () => None,
    }
}

/// The outermost calls of a device's main process that allocate, free or wait, by name.
#[derive(Default)]
pub(super) struct Calls(BTreeMap<Arc<str>, Sum>);

/// For each scope. They are left empty where too little idle time needs explaining.
pub(super) fn tally(trace: &Trace, scopes: &[Scope]) -> Result<Vec<Calls>, Error> {
    let mut tallies: Vec<_> = scopes.iter().map(|_| Calls::default()).collect();
    let mut by_process = HashMap::<_, Vec<_>>::default();
    for (position, scope) in scopes.iter().enumerate() {
        if scope.wall.idle_ns() >= scope.wall.total_ns() / 20 {
            by_process.entry(scope.timeline.process).or_default().push(position);
        }
    }
    if by_process.is_empty() {
        return Ok(tallies);
    }
    let waits: foldhash::HashSet<_> = scopes.iter().flat_map(|scope| scope.worst_wait).collect();
    let matters = |name: &Arc<str>| waits.contains(name) || role(name).is_some();
    let mut has_any = false;
    for rows in trace.scan(API_CALLS, &["name"]) {
        has_any = rows?.texts(0).distinct().iter().any(matters);
        if has_any {
            break;
        }
    }
    let columns = ["name", "process", "start_ns", "end_ns", "ancestor_id"];
    for rows in has_any.then(|| trace.scan(API_CALLS, &columns)).into_iter().flatten() {
        let rows = rows?;
        let names = rows.texts(0);
        let is_wanted = by_text(names, |name| name.is_some_and(matters));
        for row in (0..rows.len()).filter(|&row| is_wanted.at(row)) {
            let ([Some(process), Some(start_ns), Some(end_ns), ancestor], Some(code)) =
                ([1, 2, 3, 4].map(|column| rows.ints(column)[row]), names.codes()[row])
            else {
                continue;
            };
            let name = &names.distinct()[code as usize];
            for &position in by_process.get(&process).into_iter().flatten() {
                let scope = &scopes[position];
                let counts = ancestor.is_none() || scope.worst_wait.as_ref() == Some(name);
                if counts && start_ns <= end_ns && scope.starts_ns.contains(&start_ns) {
                    tallies[position]
                        .0
                        .entry(name.clone())
                        .or_default()
                        .add(end_ns.abs_diff(start_ns));
                }
            }
        }
    }
    Ok(tallies)
}

impl Calls {
    pub(super) fn synchronisation(&self, scope: &Scope) -> Option<Finding> {
        let calls = self.0.get(scope.worst_wait.as_ref()?)?;
        let sql = sql(scope, &format!("name = {}", literal(scope.worst_wait)));
        let evidence = [("calls", calls.count), ("call_ns", calls.time_ns)];
        let finding = scope.finding(Rule::Synchronisation, scope.wall.sync_ns, &evidence, sql);
        (scope.symptoms.drained.count >= MIN_REPEATS)
            .then(|| Finding { subject: scope.worst_wait.clone(), ..finding })
    }

    pub(super) fn allocation_in_loop(&self, scope: &Scope) -> Option<Finding> {
        let calls = self.0.iter().filter(|(name, _)| role(name).is_some());
        let count = |wanted| {
            calls.clone().filter(|it| role(it.0) == Some(wanted)).map(|it| it.1.count).sum::<u64>()
        };
        if count(Role::Allocates).min(count(Role::Frees)) < MIN_REPEATS {
            return None;
        }
        let mut all = Sum::default();
        calls.clone().for_each(|(_, &sum)| all += sum);
        let names: Vec<_> = calls.clone().map(|(name, _)| literal(&Some(name.clone()))).collect();
        let sql = sql(scope, &format!("name in ({}) and ancestor_id is null", names.join(", ")));
        // A free may wait for the device, which is no loss while that is busy.
        let at_stake_ns = all.time_ns.min(scope.wall.idle_ns());
        let evidence = [("calls", all.count), ("call_ns", all.time_ns)];
        let subject = calls.max_by_key(|(_, sum)| sum.time_ns).map(|(name, _)| name.clone());
        Some(Finding {
            subject,
            ..scope.finding(Rule::AllocationInLoop, at_stake_ns, &evidence, sql)
        })
    }
}

fn sql(scope: &Scope, condition: &str) -> String {
    format!(
        "select count(*) as calls, sum(end_ns - start_ns) as call_ns from api_calls
where {condition} and process = {}
  and {} and end_ns >= start_ns",
        scope.timeline.process,
        scope.in_time()
    )
}
