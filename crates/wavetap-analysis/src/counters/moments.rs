//! Count, sum, extremes and variance of real values.

use serde::{Deserialize, Serialize};

/// A summary of values that can take more of them, or another summary, at any time.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    count: u64,
    sum: f64,
    /// What rounding took from `sum`.
    lost: f64,
    min: f64,
    max: f64,
    /// The mean and the sum of squared deviations, of the distances from `origin`. Measuring from
    /// the first value keeps a small spread around a large value precise.
    origin: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    /// Takes in one finite value.
    pub fn add(&mut self, value: f64) {
        let alone = Self { count: 1, sum: value, origin: value, ..Self::default() };
        self.merge(&Self { min: value, max: value, ..alone });
    }

    /// Takes in all that `other` has seen.
    pub fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            *self = *other;
        } else if other.count > 0 {
            let deviation = (other.origin - self.origin) + (other.mean - self.mean);
            let weight = other.count as f64 / (self.count + other.count) as f64;
            self.squares += other.squares + deviation * deviation * self.count as f64 * weight;
            self.mean += deviation * weight;
            self.count += other.count;
            self.min = self.min.min(other.min);
            self.max = self.max.max(other.max);

            // Knuth's two-sum gives the rounding error of an addition exactly.
            let sum = self.sum + other.sum;
            let taken = sum - self.sum;
            self.lost += other.lost + ((self.sum - (sum - taken)) + (other.sum - taken));
            self.sum = sum;
        }
    }

    /// How many values there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their sum. No values have none, so that what is absent is never 0.
    pub fn sum(&self) -> Option<f64> {
        self.given(1, self.sum + self.lost)
    }

    /// Their mean.
    pub fn mean(&self) -> Option<f64> {
        self.sum().map(|sum| (sum / self.count as f64).max(self.min).min(self.max))
    }

    /// The least.
    pub fn min(&self) -> Option<f64> {
        self.given(1, self.min)
    }

    /// The greatest.
    pub fn max(&self) -> Option<f64> {
        self.given(1, self.max)
    }

    /// The sample variance, which takes two values.
    pub fn variance(&self) -> Option<f64> {
        self.given(2, self.squares / (self.count as f64 - 1.0))
    }

    /// The sample standard deviation.
    pub fn stddev(&self) -> Option<f64> {
        self.variance().map(f64::sqrt)
    }

    fn given(&self, least_count: u64, figure: f64) -> Option<f64> {
        (self.count >= least_count && figure.is_finite()).then_some(figure)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn of(values: impl IntoIterator<Item = f64>) -> Moments {
        let mut moments = Moments::default();
        values.into_iter().for_each(|value| moments.add(value));
        moments
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        /// Whole numbers around any base, so that integers give the exact answers.
        #[test]
        fn merged_parts_and_one_pass_agree_with_exact_arithmetic(
            base in (-1i64 << 52..1 << 52, 0..52).prop_map(|(base, shift)| base >> shift),
            parts in vec(vec(-1000i64..1000, 0..40), 1..6),
        ) {
            let steps: Vec<_> = parts.concat().into_iter().map(i128::from).collect();
            prop_assume!(steps.len() > 1);
            let (count, total) = (steps.len() as i128, steps.iter().sum::<i128>());
            let squares = count * steps.iter().map(|step| step * step).sum::<i128>() - total * total;
            let variance = squares as f64 / (count * (count - 1)) as f64;
            let value = |step: &i128| (i128::from(base) + step) as f64;

            let mut merged = Moments::default();
            for part in parts.iter().rev() {
                merged.merge(&of(part.iter().map(|step| (base + step) as f64)));
            }
            for moments in [merged, of(steps.iter().map(value))] {
                prop_assert_eq!(moments.count(), count as u64);
                prop_assert_eq!(moments.sum(), Some((count * i128::from(base) + total) as f64));
                prop_assert_eq!(moments.min(), steps.iter().min().map(value));
                prop_assert_eq!(moments.max(), steps.iter().max().map(value));
                prop_assert!((moments.variance().unwrap() - variance).abs() <= 1e-12 * variance);
            }
        }
    }

    #[test]
    fn what_is_undefined_is_not_zero() {
        let none = Moments::default();
        assert_eq!([none.sum(), none.mean(), none.min(), none.max(), none.stddev()], [None; 5]);
        assert_eq!(of([5.0]).variance(), None);
        assert_eq!(of([f64::MAX, f64::MAX]).sum(), None);
    }
}
