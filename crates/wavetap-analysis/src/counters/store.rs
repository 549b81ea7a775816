//! Statistics per device, counter and kernel.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use wavetap_trace::Trace;

use super::{CounterInfo, Moments, Reading, Readings};
use crate::{Error, Text};

/// The values of one counter on one device.
#[derive(Debug, Serialize, Deserialize)]
pub struct Store {
    /// Which counter it is.
    pub counter: CounterInfo,
    /// By the kernel's name, which is unknown if its row is missing.
    pub kernels: BTreeMap<Text, Summary>,
}

/// What one counter read over the dispatches of one kernel.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// Of each dispatch's total over the instances.
    pub values: Moments,
    /// Dispatches in which an instance has no value. They enter no other figure.
    pub absent: u64,
    /// How many of the values are mixed from passes.
    pub mixed: u64,
    /// The position of the greatest value of any instance, if there are several instances.
    pub busiest: Text,
    greatest: f64,
    /// Sums over the dispatches, of the greatest and the mean value of their instances.
    peaks: f64,
    means: f64,
    variants: BTreeSet<usize>,
}

impl Store {
    /// Those that have rows, by name, then device, then the index in a name like `TCC_HIT[12]`.
    pub fn all(trace: &Trace) -> Result<Vec<Self>, Error> {
        let (readings, dispatches) = Readings::of::<Error>(trace)?;
        let store = |it: &CounterInfo| Self { counter: it.clone(), kernels: BTreeMap::new() };
        let mut stores: Vec<_> = readings.counters.iter().map(store).collect();
        dispatches.for_each(|dispatch| {
            let name = readings.kernel_name(dispatch);
            for reading in &dispatch.readings {
                let summary = stores[reading.counter].kernels.entry(name.clone()).or_default();
                summary.add(&readings, reading, dispatch.variant);
            }
            Ok::<_, Error>(())
        })?;
        stores.sort_by(|a, b| a.counter.id.rank().cmp(&b.counter.id.rank()));
        Ok(stores)
    }
}

impl Summary {
    fn add(&mut self, readings: &Readings, reading: &Reading, variant: Option<usize>) {
        let Some(total) = reading.total(&readings.counters[reading.counter]) else {
            self.absent += 1;
            return;
        };
        self.values.add(total);
        self.mixed += u64::from(reading.pass.is_none());
        self.variants.extend(variant);

        let instances = reading.values().len();
        let peak = reading.values().reduce(|peak, next| if next.1 > peak.1 { next } else { peak });
        if let Some((position, peak)) = peak.filter(|_| instances > 1) {
            self.peaks += peak;
            self.means += reading.values().map(|(_, value)| value).sum::<f64>() / instances as f64;
            if peak > self.greatest {
                self.greatest = peak;
                self.busiest = readings.positions[reading.counter].values[position].clone();
            }
        }
    }

    /// The busiest instance of a dispatch over its mean instance, both summed over the dispatches.
    /// It is 1 for an even spread, and the number of instances if one does all the work.
    pub fn imbalance(&self) -> Option<f64> {
        (self.means > 0.0).then(|| self.peaks / self.means)
    }

    /// How many combinations of code and launch geometry gave the values.
    pub fn variants(&self) -> usize {
        self.variants.len()
    }
}
