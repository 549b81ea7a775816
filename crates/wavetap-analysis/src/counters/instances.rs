//! How counters spread over their hardware instances.

use std::collections::BTreeMap;

use wavetap_trace::Trace;

use super::{CounterInfo, Moments, Readings};
use crate::{Error, Text};

/// One counter with several instances, on one device.
#[derive(Debug)]
pub struct Instances {
    /// Which counter it is.
    pub counter: CounterInfo,
    /// Such as `XCC=0,INSTANCE=3`.
    pub positions: Vec<Text>,
    /// By the kernel's name, the values at each of the positions.
    pub kernels: BTreeMap<Text, Vec<Moments>>,
}

impl Instances {
    /// In the order of the stores.
    pub fn all(trace: &Trace) -> Result<Vec<Self>, Error> {
        let (readings, dispatches) = Readings::of::<Error>(trace)?;
        let counters = readings.counters.iter().zip(&readings.positions);
        let mut all = Vec::from_iter(counters.map(|(counter, positions)| Self {
            counter: counter.clone(),
            positions: positions.values.clone(),
            kernels: BTreeMap::new(),
        }));
        dispatches.for_each(|dispatch| {
            let name = readings.kernel_name(dispatch);
            for reading in &dispatch.readings {
                let Self { positions, kernels, .. } = &mut all[reading.counter];
                let values = kernels.entry(name.clone()).or_default();
                values.resize_with(positions.len(), Moments::default);
                let known = reading.values().filter(|(_, value)| !value.is_nan());
                known.for_each(|(position, value)| values[position].add(value));
            }
            Ok::<_, Error>(())
        })?;
        all.retain(|it| it.positions.len() > 1);
        all.sort_by(|a, b| a.counter.id.rank().cmp(&b.counter.id.rank()));
        Ok(all)
    }
}
