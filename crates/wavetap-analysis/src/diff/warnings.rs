//! Why a comparison may mislead.

use std::collections::BTreeSet;

use super::Run;
use crate::explain::StepSource;

pub(super) fn of(sides: [&[Run]; 2]) -> Vec<String> {
    let runs = || sides.into_iter().flatten();
    let incomplete = runs().filter(|run| !run.is_complete).map(|run| {
        format!("{} is incomplete, so its totals are too low; `wavetap check` says why.", run.name)
    });
    let is_partial = |run: &&Run| run.coverage.spans > 1 || run.stepped.is_none();
    let paused = runs().filter(|run| run.coverage.paused_ns > 0).filter(is_partial).map(|run| {
        format!("{} has pauses, so its figures depend on how much was recorded.", run.name)
    });
    let mut warnings: Vec<_> = incomplete.chain(paused).collect();
    let mut compare = |what: &str, describe: &dyn Fn(&Run) -> Option<String>| {
        let sides = sides.map(|runs| BTreeSet::from_iter(runs.iter().filter_map(describe)));
        if sides[0].union(&sides[1]).count() > 1 && sides.iter().all(|side| !side.is_empty()) {
            let [before, after] = sides.map(|side| Vec::from_iter(side).join(" or "));
            warnings.push(format!("The runs differ in {what}: {before} before, {after} after."));
        }
    };
    compare("hardware", &|run| {
        let each = run.devices.iter().map(|(name, count)| {
            format!("{count} × {}", name.as_deref().unwrap_or("an unnamed device"))
        });
        Some(Vec::from_iter(each).join(" and ")).filter(|devices| !devices.is_empty())
    });
    for runtime in BTreeSet::from_iter(runs().flat_map(|run| run.versions.keys())) {
        let dotted = |it: &i64| format!("{}.{}.{}", it / 10000, it / 100 % 100, it % 100);
        compare(&format!("the version of {runtime}"), &|run| {
            Some(Vec::from_iter(run.versions.get(runtime)?.iter().map(dotted)).join(" and "))
        });
    }
    compare("counting, which runs kernels one at a time", &|run| {
        Some(if run.has_counters { "counters" } else { "no counters" }.into())
    });
    compare("what a step is", &|run| {
        Some(match run.stepped.as_ref().map(|it| &it.source) {
            Some(StepSource::Markers(name)) => format!("the range \"{name}\""),
            Some(StepSource::Kernels) => "a repeat of the kernels".into(),
            None => "no steps".into(),
        })
    });
    warnings
}
