//! Count, total, spread and quantiles of a group of durations.

use serde::{Deserialize, Serialize};

use crate::quantiles::Quantiles;

/// A summary of durations that can take more of them, or another summary, at any time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Statistics {
    count: u64,
    total_ns: u128,
    min_ns: u64,
    max_ns: u64,
    /// Welford's running mean and sum of squared deviations, of the distances from `origin_ns`.
    /// Measuring from the first value keeps a small spread around a large duration precise.
    origin_ns: u64,
    mean: f64,
    squares: f64,
    quantiles: Quantiles,
}

impl Statistics {
    /// Takes in one duration.
    #[inline(always)]
    pub fn add(&mut self, duration_ns: u64) {
        if self.count == 0 {
            (self.origin_ns, self.min_ns) = (duration_ns, duration_ns);
        }
        self.count += 1;
        self.total_ns += u128::from(duration_ns);
        self.min_ns = self.min_ns.min(duration_ns);
        self.max_ns = self.max_ns.max(duration_ns);
        let value = self.distance_to(duration_ns);
        let deviation = value - self.mean;
        self.mean += deviation / self.count as f64;
        self.squares += deviation * (value - self.mean);
        self.quantiles.add(duration_ns);
    }

    /// Takes in all that `other` has seen.
    pub fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            return self.clone_from(other);
        }
        if other.count == 0 {
            return;
        }
        let deviation = self.distance_to(other.origin_ns) + other.mean - self.mean;
        let weight = other.count as f64 / (self.count + other.count) as f64;
        self.squares += other.squares + deviation * deviation * self.count as f64 * weight;
        self.mean += deviation * weight;
        self.count += other.count;
        self.total_ns += other.total_ns;
        self.min_ns = self.min_ns.min(other.min_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
        self.quantiles.merge(&other.quantiles);
    }

    /// How many durations there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their exact sum.
    pub fn total_ns(&self) -> u128 {
        self.total_ns
    }

    /// Their mean, if there is one.
    pub fn mean_ns(&self) -> Option<f64> {
        (self.count > 0).then(|| self.total_ns as f64 / self.count as f64)
    }

    /// The shortest.
    pub fn min_ns(&self) -> Option<u64> {
        (self.count > 0).then_some(self.min_ns)
    }

    /// The longest.
    pub fn max_ns(&self) -> Option<u64> {
        (self.count > 0).then_some(self.max_ns)
    }

    /// The sample standard deviation, which takes two durations.
    pub fn stddev_ns(&self) -> Option<f64> {
        (self.count > 1).then(|| (self.squares / (self.count - 1) as f64).sqrt())
    }

    /// The shortest duration that at least `percent` (1 to 100) of them do not exceed. It is exact
    /// up to [`EXACT_QUANTILES_UP_TO`](crate::EXACT_QUANTILES_UP_TO) durations, and within 1/256
    /// of that value beyond.
    pub fn percentile_ns(&self, percent: u64) -> Option<u64> {
        let value = self.quantiles.at_rank((self.count * percent).div_ceil(100))?;
        Some(value.clamp(self.min_ns, self.max_ns))
    }

    /// How many fall into each of `bars` ranges of equal ratio, from the shortest to the longest.
    pub fn histogram(&self, bars: usize) -> Vec<u64> {
        let mut counts = vec![0; if self.count > 0 { bars } else { 0 }];
        let place = |ns: u64| ((ns as f64 + 1.0) / (self.min_ns as f64 + 1.0)).ln();
        self.quantiles.for_each(|ns, count| {
            // If all are equal this is NaN, and so the first.
            let bar = (bars as f64 * place(ns) / place(self.max_ns)) as usize;
            counts[bar.min(bars - 1)] += count;
        });
        counts
    }

    #[inline]
    fn distance_to(&self, duration_ns: u64) -> f64 {
        let distance = duration_ns.abs_diff(self.origin_ns) as f64;
        if duration_ns < self.origin_ns { -distance } else { distance }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::EXACT_QUANTILES_UP_TO;

    fn of(durations: &[u64]) -> Statistics {
        let mut statistics = Statistics::default();
        durations.iter().for_each(|&duration| statistics.add(duration));
        statistics
    }

    /// Of every magnitude, in groups on both sides of the limit for exact quantiles.
    fn durations() -> impl Strategy<Value = Vec<u64>> {
        let duration = || (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift);
        let limit = EXACT_QUANTILES_UP_TO as usize;
        prop_oneof![
            4 => vec(duration(), 2..40),
            1 => vec(duration(), limit - 1..limit + 2),
            1 => vec(duration(), 2 * limit..3 * limit),
        ]
    }

    fn close(left: f64, right: f64) -> bool {
        (left - right).abs() <= 1e-9 * right
    }

    proptest! {
        #![proptest_config(crate::seeded(48))]

        #[test]
        fn one_pass_agrees_with_the_definitions(mut durations in durations()) {
            let statistics = of(&durations);
            durations.sort_unstable();
            let count = durations.len();
            let total: u128 = durations.iter().map(|&duration| u128::from(duration)).sum();
            let mean = total as f64 / count as f64;
            let squares: f64 = durations.iter().map(|&value| (value as f64 - mean).powi(2)).sum();

            prop_assert_eq!(statistics.total_ns(), total);
            prop_assert_eq!(statistics.histogram(9).iter().sum::<u64>(), count as u64);
            prop_assert_eq!(statistics.min_ns(), durations.first().copied());
            prop_assert_eq!(statistics.max_ns(), durations.last().copied());
            let stddev = (squares / (count - 1) as f64).sqrt();
            prop_assert!(close(statistics.stddev_ns().unwrap(), stddev));
            for percent in [1, 25, 50, 75, 99, 100] {
                let rank = (1..).find(|rank| rank * 100 >= count * percent).unwrap();
                let exact = durations[rank - 1];
                let allowed = if count as u64 > EXACT_QUANTILES_UP_TO { exact / 256 } else { 0 };
                let found = statistics.percentile_ns(percent as u64).unwrap();
                prop_assert!(found.abs_diff(exact) <= allowed, "p{percent}: {found} for {exact}");
            }
        }

        #[test]
        fn merged_parts_equal_one_pass(
            durations in durations(),
            cuts in vec(any::<prop::sample::Index>(), 1..4),
        ) {
            let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(durations.len() + 1)).collect();
            cuts.extend([0, durations.len()]);
            cuts.sort_unstable();
            let mut merged = Statistics::default();
            cuts.windows(2).rev().for_each(|cut| merged.merge(&of(&durations[cut[0]..cut[1]])));

            let exact = |s: &Statistics| {
                let percentiles = [1, 50, 99].map(|percent| s.percentile_ns(percent));
                (s.count(), s.total_ns(), s.min_ns(), s.max_ns(), s.mean_ns(), percentiles)
            };
            let whole = of(&durations);
            prop_assert_eq!(exact(&merged), exact(&whole));
            prop_assert!(close(merged.stddev_ns().unwrap(), whole.stddev_ns().unwrap()));
        }
    }

    #[test]
    fn a_small_spread_around_a_large_duration_survives() {
        let large = 1 << 62;
        let mut statistics = of(&[large + 1, large + 2]);
        statistics.merge(&of(&[large + 3]));
        assert_eq!(statistics.stddev_ns(), Some(1.0));
    }

    #[test]
    fn what_is_undefined_is_not_zero() {
        let none = Statistics::default();
        assert_eq!((none.mean_ns(), none.min_ns(), none.percentile_ns(50)), (None, None, None));
        assert_eq!(of(&[5]).stddev_ns(), None);
    }
}
