//! Quantiles of a stream of durations, in bounded memory.

use serde::{Deserialize, Serialize};

/// Up to this many values are kept as they are, so their quantiles are exact.
pub const EXACT_QUANTILES_UP_TO: u64 = 4096;

/// Each power of two is cut into `1 << PRECISION` buckets. A bucket stands for its middle, which
/// is within 1/256 of every value in it.
const PRECISION: u32 = 7;

/// The result depends only on the values, not on their order or on how they were merged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Quantiles {
    Exact(Vec<u64>),
    Sketch(Histogram),
}

impl Default for Quantiles {
    fn default() -> Self {
        Self::Exact(Vec::new())
    }
}

impl Quantiles {
    #[inline(always)]
    pub(crate) fn add(&mut self, value: u64) {
        if let Self::Sketch(Histogram { first, counts }) = self
            && let Some(count) = counts.get_mut(bucket_of(value).wrapping_sub(*first))
        {
            *count += 1;
            return;
        }
        self.grow(value);
    }

    fn grow(&mut self, value: u64) {
        match self {
            Self::Exact(values) if (values.len() as u64) < EXACT_QUANTILES_UP_TO => {
                values.push(value);
            }
            _ => self.sketch().add(bucket_of(value), 1),
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        match other {
            Self::Exact(values) => values.iter().for_each(|&value| self.add(value)),
            Self::Sketch(other) => {
                let sketch = self.sketch();
                other.buckets().for_each(|(bucket, count)| sketch.add(bucket, count));
            }
        }
    }

    /// Visits values, each with how many there are at it or near it.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(u64, u64)) {
        match self {
            Self::Exact(values) => values.iter().for_each(|&value| visit(value, 1)),
            Self::Sketch(it) => it.buckets().for_each(|(at, count)| visit(middle_of(at), count)),
        }
    }

    /// The value at `rank` in ascending order, counted from 1.
    pub(crate) fn at_rank(&self, rank: u64) -> Option<u64> {
        match self {
            Self::Exact(values) => {
                let index = (rank as usize).checked_sub(1).filter(|&at| at < values.len())?;
                Some(*values.clone().select_nth_unstable(index).1)
            }
            Self::Sketch(sketch) => {
                let mut seen = 0;
                sketch.buckets().find_map(|(bucket, count)| {
                    seen += count;
                    (seen >= rank).then(|| middle_of(bucket))
                })
            }
        }
    }

    #[inline]
    fn sketch(&mut self) -> &mut Histogram {
        if let Self::Exact(values) = self {
            let mut sketch = Histogram::default();
            values.iter().for_each(|&value| sketch.add(bucket_of(value), 1));
            *self = Self::Sketch(sketch);
        }
        let Self::Sketch(sketch) = self else { unreachable!("replaced above") };
        sketch
    }
}

/// Counts for the buckets from the lowest to the highest in use: 1 KiB per power of two.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Histogram {
    first: usize,
    counts: Vec<u64>,
}

impl Histogram {
    #[inline]
    fn add(&mut self, bucket: usize, count: u64) {
        if self.counts.is_empty() {
            self.first = bucket;
        } else if bucket < self.first {
            self.counts.splice(..0, std::iter::repeat_n(0, self.first - bucket));
            self.first = bucket;
        }
        let index = bucket - self.first;
        if index >= self.counts.len() {
            self.counts.resize(index + 1, 0);
        }
        self.counts[index] += count;
    }

    fn buckets(&self) -> impl Iterator<Item = (usize, u64)> {
        (self.first..).zip(self.counts.iter().copied())
    }
}

#[inline]
fn bucket_of(value: u64) -> usize {
    let shift = (value | 1).ilog2().saturating_sub(PRECISION);
    ((u64::from(shift) << PRECISION) + (value >> shift)) as usize
}

fn middle_of(bucket: usize) -> u64 {
    let shift = (bucket as u64 >> PRECISION).saturating_sub(1);
    let lowest = (bucket as u64 - (shift << PRECISION)) << shift;
    lowest + (1 << shift) / 2
}
