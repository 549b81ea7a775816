//! A device's steps: warm-up, spread and outliers.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Breakdown;
use super::device::Symptoms;
use crate::Statistics;

/// So many steps are listed, and tell what is usual. Later ones enter every other figure.
const MAX_LISTED: usize = 1000;
const MAX_OUTLIERS: usize = 10;

/// How steps were told apart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "from", content = "marker")]
pub enum StepSource {
    /// By ranges of this name, with `N` for a number.
    Markers(Arc<str>),
    /// By the repeating order of kernels and copies.
    Kernels,
}

/// One iteration, as the device saw it. It ends where the next begins, or at a pause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// From 0, warm-up included.
    pub index: u64,
    /// On the host's clock.
    pub start_ns: i64,
    /// On the host's clock.
    pub end_ns: i64,
    /// The kernels and copies that began in it.
    pub work: u64,
    /// Its time.
    pub wall: Breakdown,
}

/// The steps of a device. The names are those of the JSON report, and stay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steps {
    /// How they were told apart.
    #[serde(flatten)]
    pub source: StepSource,
    /// How many slow ones came first. They are in `list`, and in no figure below.
    pub warm_up: u64,
    /// The time of those.
    pub warm_up_ns: u64,
    /// How many followed; at least one.
    pub count: u64,
    /// The start of the first after warm-up.
    pub start_ns: i64,
    /// The end of the last.
    pub end_ns: i64,
    /// The sum over the steps.
    pub wall: Breakdown,
    /// Their kernels and copies.
    pub work: u64,
    /// Of their times, as are the next five.
    pub stddev_ns: Option<f64>,
    /// The shortest.
    pub min_ns: u64,
    /// The first quartile.
    pub p25_ns: u64,
    /// The median.
    pub p50_ns: u64,
    /// The third quartile.
    pub p75_ns: u64,
    /// The longest.
    pub max_ns: u64,
    /// How many took far longer than the median.
    pub outlier_count: u64,
    /// The ten longest of those, the longest first.
    pub outliers: Vec<Step>,
    /// The first 1,000 steps, warm-up included.
    pub list: Vec<Step>,
}

impl Steps {
    /// The listed steps that are not warm-up.
    pub fn steady(&self) -> &[Step] {
        &self.list[self.warm_up as usize..]
    }
}

/// Takes in steps in order.
#[derive(Debug, Default)]
pub(super) struct StepLog {
    list: Vec<Step>,
    /// For each of `list`, until warm-up is known.
    waiting: Vec<Symptoms>,
    steady: Option<Steady>,
    count: u64,
}

#[derive(Debug, Default)]
struct Steady {
    warm_up: usize,
    outlier_over_ns: u64,
    times: Statistics,
    sum: Step,
    symptoms: Symptoms,
    outlier_count: u64,
    outliers: Vec<Step>,
}

impl StepLog {
    pub(super) fn count(&self) -> u64 {
        self.count
    }

    pub(super) fn add(&mut self, step: Step, symptoms: Symptoms) {
        let step = Step { index: self.count, ..step };
        self.count += 1;
        if self.list.len() < MAX_LISTED {
            self.list.push(step);
            self.waiting.push(symptoms);
        } else {
            self.settle().add(step, symptoms);
        }
    }

    /// With the symptoms of the steps after warm-up.
    pub(super) fn finish(mut self, source: StepSource) -> Option<(Steps, Symptoms)> {
        if self.list.is_empty() {
            return None;
        }
        let steady = std::mem::take(self.settle());
        let (warm_up, rest) = self.list.split_at(steady.warm_up);
        let steps = Steps {
            source,
            warm_up: warm_up.len() as u64,
            warm_up_ns: warm_up.iter().map(|step| step.wall.total_ns()).sum(),
            count: steady.times.count(),
            start_ns: rest[0].start_ns,
            end_ns: steady.sum.end_ns,
            wall: steady.sum.wall,
            work: steady.sum.work,
            stddev_ns: steady.times.stddev_ns(),
            min_ns: steady.times.min_ns()?,
            p25_ns: steady.times.percentile_ns(25)?,
            p50_ns: steady.times.percentile_ns(50)?,
            p75_ns: steady.times.percentile_ns(75)?,
            max_ns: steady.times.max_ns()?,
            outlier_count: steady.outlier_count,
            outliers: steady.outliers,
            list: self.list,
        };
        Some((steps, steady.symptoms))
    }

    fn settle(&mut self) -> &mut Steady {
        self.steady.get_or_insert_with(|| {
            let times: Vec<_> = self.list.iter().map(|step| step.wall.total_ns()).collect();
            let half = times.len() / 2;
            let usual_ns = median(times[half..].to_vec());
            let deviation_ns =
                median(times[half..].iter().map(|it| it.abs_diff(usual_ns)).collect());
            // Five median deviations are 3.4 standard ones of a normal distribution.
            let margin_ns = deviation_ns.saturating_mul(5).max(usual_ns / 5);
            let outlier_over_ns = usual_ns.saturating_add(margin_ns);
            let is_slow = |time_ns: &&u64| **time_ns > outlier_over_ns;
            // The first step is cut short at the device's first work, so it may look quick.
            let warm_up = match times[..half].iter().skip(1).take_while(is_slow).count() {
                0 => times[..half].first().filter(is_slow).map_or(0, |_| 1),
                more => 1 + more,
            };
            let mut steady = Steady { warm_up, outlier_over_ns, ..Steady::default() };
            let symptoms = std::mem::take(&mut self.waiting);
            self.list
                .iter()
                .zip(symptoms)
                .skip(warm_up)
                .for_each(|(step, it)| steady.add(*step, it));
            steady
        })
    }
}

impl Steady {
    fn add(&mut self, step: Step, symptoms: Symptoms) {
        let time_ns = step.wall.total_ns();
        self.times.add(time_ns);
        self.sum.wall += step.wall;
        self.sum.work += step.work;
        self.sum.end_ns = step.end_ns;
        self.symptoms += symptoms;
        if time_ns > self.outlier_over_ns {
            self.outlier_count += 1;
            self.outliers.push(step);
            self.outliers.sort_by_key(|step| Reverse(step.wall.total_ns()));
            self.outliers.truncate(MAX_OUTLIERS);
        }
    }
}

fn median(mut values: Vec<u64>) -> u64 {
    let middle = (values.len() - 1) / 2;
    *values.select_nth_unstable(middle).1
}
