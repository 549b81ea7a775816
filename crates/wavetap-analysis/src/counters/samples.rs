//! Counter values over time.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_trace::schema::SAMPLES;
use wavetap_trace::{Error, Trace};

use super::info::Infos;
use super::{CounterId, CounterInfo, Moments};
use crate::numbering::Numbering;
use crate::row::for_each_row;

/// What one process read from all instances of one counter at one time.
#[derive(Debug)]
pub struct Sample<'a> {
    /// Which counter it is.
    pub counter: &'a CounterInfo,
    /// As in the table.
    pub process: i64,
    /// As in the table.
    pub pid: Option<i64>,
    /// On its host's clock.
    pub time_ns: i64,
    /// The total over the instances, if each has a value.
    pub value: Option<f64>,
}

/// A sample that may get further instances.
struct Open {
    counter: CounterInfo,
    process: i64,
    pid: Option<i64>,
    time_ns: i64,
    sum: f64,
    instances: usize,
}

impl Open {
    fn sample(&self) -> Sample<'_> {
        let Self { ref counter, process, pid, time_ns, sum, instances } = *self;
        Sample { counter, process, pid, time_ns, value: counter.roll_up(sum, instances) }
    }
}

/// Visits the samples. A process writes all instances of a counter before its next time.
pub fn for_each_sample<E: From<Error>>(
    trace: &Trace,
    mut visit: impl FnMut(Sample) -> Result<(), E>,
) -> Result<(), E> {
    let infos = Infos::of(trace)?;
    let mut numbers = Numbering::default();
    let mut series = Vec::new();
    let columns = ["host", "pid", "process", "device", "counter", "time_ns", "value"];
    for_each_row(trace, SAMPLES, &columns, |row| {
        let Some(time_ns) = row.int("time_ns") else { return Ok(()) };
        let process = row.int("process").unwrap_or(0);
        let number = numbers.number((process, CounterId::of(row)));
        if number == series.len() {
            let (counter, pid) = (infos.get(&numbers.values[number].1), row.int("pid"));
            series.push(Open { counter, process, pid, time_ns, sum: 0.0, instances: 0 });
        }
        let open = &mut series[number];
        if open.time_ns != time_ns {
            visit(open.sample())?;
            (open.time_ns, open.sum, open.instances) = (time_ns, 0.0, 0);
        }
        open.sum += row.real("value").unwrap_or(f64::NAN);
        open.instances += 1;
        Ok::<_, E>(())
    })?;
    series.iter().try_for_each(|open| visit(open.sample()))
}

/// The samples of one counter on one device.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Series {
    /// Which counter it is.
    pub counter: CounterInfo,
    /// Of each sample's total over the instances.
    pub values: Moments,
    /// Samples in which an instance has no value.
    pub absent: u64,
}

impl Series {
    /// In the order of the stores.
    pub fn all(trace: &Trace) -> Result<Vec<Self>, Error> {
        let mut all = HashMap::<CounterId, Self>::default();
        for_each_sample(trace, |Sample { counter, value, .. }| {
            let new = || Self { counter: counter.clone(), ..Self::default() };
            let series = all.entry(counter.id.clone()).or_insert_with(new);
            match value {
                Some(value) => series.values.add(value),
                None => series.absent += 1,
            }
            Ok::<_, Error>(())
        })?;
        let mut all: Vec<_> = all.into_values().collect();
        all.sort_by(|a, b| a.counter.id.rank().cmp(&b.counter.id.rank()));
        Ok(all)
    }
}
