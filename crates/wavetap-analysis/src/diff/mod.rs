//! What changed between two sets of runs, beyond noise. `docs/diff.md` defines each figure.

mod estimate;
mod run;
mod warnings;

use std::collections::BTreeSet;

use serde::Serialize;

use self::estimate::Estimate;
pub use self::run::Run;
use self::run::{Figures, KINDS};
use crate::explain::Cause;
use crate::{Kind, Text};

/// Nothing with less of the time than this is a regression.
const REAL_SHARE: f64 = 0.05;

/// Rows near the edge of the compared steps may fall on either side of it.
const COUNT_TOLERANCE: f64 = 0.05;

/// A comparison. The names are those of the JSON, and stay.
#[derive(Debug, Serialize)]
pub struct Diff {
    /// What times are of.
    pub times_per: Per,
    /// What counts are of.
    pub counts_per: Per,
    /// What it was before.
    pub before: Side,
    /// What it is now.
    pub after: Side,
    /// Why the comparison may mislead.
    pub warnings: Vec<String>,
    /// The threshold that was asked for.
    pub fail_over_percent: Option<f64>,
    /// Whether any change is a regression.
    pub regression: bool,
    /// All of the wall time, then each of its causes. Empty unless all runs have device work.
    pub wall: Vec<Change>,
    /// By name, the greatest change first, as are the next three.
    pub kernels: Vec<Change>,
    /// By direction.
    pub copies: Vec<Change>,
    /// By name.
    pub calls: Vec<Change>,
    /// By name.
    pub markers: Vec<Change>,
}

/// What a figure is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    /// The mean step after warm-up.
    Step,
    /// The mean run.
    Run,
}

/// The runs of one side.
#[derive(Debug, Serialize)]
pub struct Side {
    /// How many they are.
    pub runs: usize,
    /// How many of their steps were compared.
    pub steps: Option<usize>,
}

/// What became of one thing's time.
#[derive(Debug, Serialize)]
pub struct Change {
    /// What thing.
    pub name: Text,
    /// Which way it went.
    pub status: Status,
    /// Its time before.
    pub before_ns: f64,
    /// Its time after.
    pub after_ns: f64,
    /// The 95% confidence interval of the difference, unless nothing shows the noise.
    pub interval_ns: Option<[f64; 2]>,
    /// The difference against the time before, unless that is none.
    pub change_percent: Option<f64>,
    /// The interval likewise.
    pub interval_percent: Option<[f64; 2]>,
    /// How often it came before and after. Causes have no count.
    pub counts: Option<[f64; 2]>,
    /// Whether those differ.
    pub count_changed: bool,
    /// It is slower beyond the threshold and the noise, and matters.
    pub regression: bool,
}

/// Which way a time went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The whole interval is above zero.
    Slower,
    /// The whole interval is below zero.
    Faster,
    /// The interval holds zero.
    WithinNoise,
    /// There is no interval.
    Unknown,
    /// No run had it before.
    Appeared,
    /// No run has it after.
    Vanished,
}

impl Diff {
    /// Each side has at least one run.
    pub fn of(sides: [&[Run]; 2], fail_over_percent: Option<f64>) -> Self {
        let [before, after]: [Option<Vec<_>>; 2] =
            sides.map(|runs| runs.iter().map(|run| run.stepped.as_ref()).collect());
        let stepped = before.zip(after).map(<[_; 2]>::from);
        let whole = sides.map(|runs| Vec::from_iter(runs.iter().map(|run| &run.whole)));
        let timed = match &stepped {
            Some(sides) => sides.each_ref().map(|runs| runs.iter().map(|it| &it.figures).collect()),
            None => whole.clone(),
        };
        // Whole runs' counts are exact, and comparable if the runs are equally long.
        let lengths: BTreeSet<_> =
            stepped.iter().flatten().flatten().map(|it| it.all_steps).collect();
        let counts_per = if lengths.len() > 1 { Per::Step } else { Per::Run };
        let comparison = Comparison { timed, whole, counts_per };

        let mut wall = comparison.wall();
        let mut named = KINDS.map(|kind| comparison.named(kind));
        if let Some(percent) = fail_over_percent {
            comparison.judge(percent, wall.first_mut(), &mut named);
        }
        let regression = wall.iter().chain(named.iter().flatten()).any(|it| it.regression);
        let [before, after] = [0, 1].map(|side| Side {
            runs: sides[side].len(),
            steps: stepped.as_ref().map(|it| it[side].iter().map(|run| run.compared_steps).sum()),
        });
        let [kernels, copies, calls, markers] = named;
        Self {
            times_per: if stepped.is_some() { Per::Step } else { Per::Run },
            counts_per,
            before,
            after,
            warnings: warnings::of(sides),
            fail_over_percent,
            regression,
            wall,
            kernels,
            copies,
            calls,
            markers,
        }
    }

    /// The changes by name, for each kind.
    pub fn named(&self) -> impl Iterator<Item = (Kind, &[Change])> {
        KINDS.into_iter().zip([&*self.kernels, &self.copies, &self.calls, &self.markers])
    }
}

/// The figures of each side's runs.
struct Comparison<'a> {
    timed: [Vec<&'a Figures>; 2],
    whole: [Vec<&'a Figures>; 2],
    counts_per: Per,
}

impl Comparison<'_> {
    fn change(&self, name: Text, time: impl Fn(&Figures) -> Estimate) -> Change {
        let sides = self.timed.each_ref().map(|it| Vec::from_iter(it.iter().map(|it| time(it))));
        let ([before_ns, after_ns], half_ns) = estimate::compare([&sides[0], &sides[1]]);
        let change_ns = after_ns - before_ns;
        let interval_ns = half_ns.map(|half_ns| [change_ns - half_ns, change_ns + half_ns]);
        let percent = (before_ns > 0.0).then_some(|ns: f64| 100.0 * ns / before_ns);
        // Half a nanosecond is below the clock, and above any error of rounding.
        let status = match interval_ns {
            None => Status::Unknown,
            Some([low, _]) if low > 0.5 => Status::Slower,
            Some([_, high]) if high < -0.5 => Status::Faster,
            Some(_) => Status::WithinNoise,
        };
        Change {
            name,
            status,
            before_ns,
            after_ns,
            interval_ns,
            change_percent: percent.map(|percent| percent(change_ns)),
            interval_percent: interval_ns.zip(percent).map(|(ends, percent)| ends.map(percent)),
            counts: None,
            count_changed: false,
            regression: false,
        }
    }

    fn wall(&self) -> Vec<Change> {
        if self.timed.iter().flatten().any(|run| run.wall.is_empty()) {
            return Vec::new();
        }
        let names = ["wall time"].into_iter().chain(Cause::ALL.map(Cause::label)).enumerate();
        names.map(|(at, name)| self.change(Some(name.into()), |run| run.wall[at])).collect()
    }

    fn named(&self, kind: Kind) -> Vec<Change> {
        let keys = self.whole.iter().flatten().flat_map(|run| run.names.keys());
        let names: BTreeSet<_> = keys.filter(|key| key.0 == kind).map(|key| &key.1).collect();
        let mut changes: Vec<_> = names.into_iter().map(|name| self.of_name(kind, name)).collect();
        let size = |change: &Change| (change.after_ns - change.before_ns).abs();
        changes.sort_by(|a, b| size(b).total_cmp(&size(a)));
        changes
    }

    fn of_name(&self, kind: Kind, name: &Text) -> Change {
        let key = (kind, name.clone());
        let figures = |run: &Figures| *run.names.get(&key).unwrap_or(&(Estimate::ABSENT, 0.0));
        let mut change = self.change(name.clone(), |run| figures(run).0);
        let (counted, tolerance) = match self.counts_per {
            Per::Step => (&self.timed, COUNT_TOLERANCE),
            Per::Run => (&self.whole, 0.0),
        };
        let [before, after] = counted.each_ref().map(|runs| mean(runs, |run| figures(run).1));
        change.counts = Some([before, after]);
        change.count_changed = (after - before).abs() > tolerance * before;
        match self.whole.each_ref().map(|runs| runs.iter().any(|it| it.names.contains_key(&key))) {
            [false, _] => change.status = Status::Appeared,
            [_, false] => change.status = Status::Vanished,
            _ => {}
        }
        change
    }

    /// Causes are never regressions, since idle time moves between them at no cost.
    fn judge(&self, percent: f64, mut wall: Option<&mut Change>, named: &mut [Vec<Change>; 4]) {
        let is_beyond = |it: &Change| it.interval_percent.is_some_and(|[low, _]| low > percent);
        let growth_ns = |it: &Change| it.after_ns - it.before_ns;
        wall.iter_mut().for_each(|wall| wall.regression = is_beyond(wall));
        let real_ns = REAL_SHARE * mean(&self.timed[1], |run| run.span_ns);
        for (kind, changes) in KINDS.into_iter().zip(named) {
            for change in changes.iter_mut().filter(|it| it.after_ns >= real_ns && is_beyond(it)) {
                // The host's time costs nothing while the device is what the program waits for.
                let is_felt = |wall: &&mut Change| {
                    wall.status != Status::WithinNoise && 2.0 * growth_ns(wall) >= growth_ns(change)
                };
                change.regression =
                    matches!(kind, Kind::Kernel | Kind::Copy) || wall.as_ref().is_none_or(is_felt);
            }
        }
    }
}

fn mean(runs: &[&Figures], figure: impl Fn(&Figures) -> f64) -> f64 {
    runs.iter().map(|run| figure(run)).sum::<f64>() / runs.len() as f64
}
