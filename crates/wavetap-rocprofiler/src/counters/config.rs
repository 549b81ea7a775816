//! Counters that are measured together on one agent.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use foldhash::HashMap;
use wavetap_counters::{Input, Metric, Scratch};
use wavetap_engine::counting::counters_of;
use wavetap_engine::counting::raw::{RawSet, Readings};
use wavetap_engine::{CounterSet, Fit, Use, as_tool, lock, warn};
use wavetap_model::Device;

use super::catalogue::{Counter, Family};
use crate::abi::status::*;
use crate::abi::{self, CounterRecord};
use crate::agents::{Agent, Hardware};
use crate::status::{Status, given, reply, require};

/// Far from the small numbers that a variable which was never set may hold.
const FIRST_HANDLE: u64 = 0x5e70_0000;

/// AMD's devices are read only when the tool asks. NVIDIA's can only take samples at their own pace.
pub(super) fn sampling(agent: &Agent) -> Use {
    let is_amd = matches!(agent.hardware, Hardware::Amd(_));
    Use::Samples(if is_amd { Duration::MAX } else { Duration::from_millis(1) })
}

/// It is never freed, like the engine's sets, and so equal ones are made once.
pub(super) struct Config {
    pub(super) agent: &'static Agent,
    /// Each with the place of each of its inputs among the measured values.
    counters: Vec<(&'static Counter, Vec<Range<usize>>)>,
    instance_ids: Vec<u64>,
    pub(super) inputs: Vec<Input>,
    /// By device. `None` where it could not be made, which is said once.
    sets: Mutex<HashMap<(u32, Use), Option<&'static CounterSet>>>,
}

#[derive(Default)]
struct Configs {
    by_handle: BTreeMap<u64, &'static Config>,
    last_handle: u64,
    by_content: HashMap<(u64, Vec<u16>), &'static Config>,
    /// By the address of the engine's set.
    by_set: HashMap<usize, &'static Config>,
}

static CONFIGS: LazyLock<Mutex<Configs>> = LazyLock::new(Mutex::default);

impl Config {
    pub(super) fn get(handle: u64) -> Result<&'static Self, Status> {
        lock(&CONFIGS).by_handle.get(&handle).copied().ok_or(ERROR_CONFIG_NOT_FOUND)
    }

    pub(super) fn behind(readings: &Readings) -> Option<&'static Self> {
        let set: *const RawSet = readings.set.raw();
        lock(&CONFIGS).by_set.get(&set.addr()).copied()
    }

    fn new(agent: &'static Agent, counters: &[&'static Counter]) -> Result<Self, Status> {
        let metrics: Vec<_> = counters.iter().map(|counter| counter.metric.clone()).collect();
        let (inputs, source) = (Metric::inputs_of(&metrics), Family::of(agent)?.source);
        require(!inputs.is_empty(), ERROR_NO_HARDWARE_COUNTERS)?;
        let fit = |usage| as_tool(|| source.fit(usage, &Vec::from_iter(&inputs)));
        if let Fit::No(reason) = fit(Use::Dispatches)
            && fit(sampling(agent)) != Fit::OnePass
        {
            warn(format_args!("a tool's counters are refused, because {reason}"));
            return Err(ERROR_EXCEEDS_HW_LIMIT);
        }
        let place = |input: &Input| {
            let before = inputs.iter().take_while(|other| other.name != input.name);
            let start = before.map(|other| other.hardware.shape.instances()).sum();
            start..start + input.hardware.shape.instances()
        };
        let placed =
            |&it: &&'static Counter| (it, it.metric.formula.inputs().iter().map(place).collect());
        Ok(Self {
            agent,
            counters: counters.iter().map(placed).collect(),
            instance_ids: counters.iter().flat_map(|counter| counter.instance_ids()).collect(),
            inputs,
            sets: Mutex::default(),
        })
    }

    /// The engine's set that measures the inputs on `device`.
    pub(super) fn set(
        &'static self,
        device: &'static Device,
        usage: Use,
    ) -> Option<&'static CounterSet> {
        let make = || {
            let is_alike = Family::of(Agent::of(device)).ok().zip(Family::of(self.agent).ok());
            let set = match is_alike.is_some_and(|(one, other)| std::ptr::eq(one, other)) {
                true => counters_of(device)
                    .and_then(|it| it.measure(usage, self.inputs.clone()))
                    .map_err(|it| it.message),
                false => Err("their config is of another make of agent".to_owned()),
            };
            let set = set
                .map_err(|why| warn(format_args!("a tool's counters are not read, because {why}")))
                .ok()?;
            // A set begins with the part that readings show.
            lock(&CONFIGS).by_set.insert(std::ptr::from_ref(set).addr(), self);
            Some(set)
        };
        *lock(&self.sets).entry((device.index, usage)).or_insert_with(make)
    }

    pub(super) fn record_count(&self) -> usize {
        self.instance_ids.len()
    }

    /// A copy of `like` for each value that follows from the `measured` ones.
    pub(super) fn records(&self, measured: &[f64], like: CounterRecord) -> Vec<CounterRecord> {
        let (mut values, mut scratch) = (Vec::new(), Scratch::default());
        for (counter, places) in &self.counters {
            let values_of = |input: usize| &measured[places[input].clone()];
            values.extend_from_slice(counter.metric.formula.evaluate_with(values_of, &mut scratch));
        }
        let record = |(&id, counter_value)| CounterRecord { id, counter_value, ..like };
        self.instance_ids.iter().zip(values).map(record).collect()
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_create_counter_config(
    agent: u64,
    ids: *const u64,
    count: usize,
    handle: Option<&mut u64>,
) -> Status {
    reply(|| {
        let (agent, handle) = (Agent::get(agent)?, given(handle)?);
        // A config that is passed in is extended. Tools also pass what they never set.
        let earlier = Config::get(*handle).into_iter().flat_map(|config| &config.counters);
        // SAFETY: the tool passes null or that many counters.
        let more = unsafe { abi::items(ids, count) }.iter().copied();
        let mut counters: Vec<&Counter> = Vec::new();
        for id in earlier.map(|(counter, _)| counter.id.into()).chain(more) {
            if counters.iter().all(|other| u64::from(other.id) != id) {
                counters.push(Counter::on(agent, id)?);
            }
        }
        let content = (agent.record.id, counters.iter().map(|counter| counter.id).collect());
        let known = lock(&CONFIGS).by_content.get(&content).copied();
        let config = match known {
            Some(config) => config,
            None => Box::leak(Box::new(Config::new(agent, &counters)?)),
        };
        let mut configs = lock(&CONFIGS);
        configs.last_handle += 1;
        *handle = FIRST_HANDLE + configs.last_handle;
        configs.by_content.insert(content, config);
        configs.by_handle.insert(*handle, config);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_destroy_counter_config(handle: u64) -> Status {
    reply(|| lock(&CONFIGS).by_handle.remove(&handle).map(drop).ok_or(ERROR_CONFIG_NOT_FOUND))
}
