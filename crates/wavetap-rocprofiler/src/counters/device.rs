//! The counters of whole devices.
//!
//! The engine's samples count from the one before, and the interface's from the start of the
//! context. What was measured is added up here, and derived counters follow from the totals.

use std::sync::Mutex;

use wavetap_counters::Input;
use wavetap_engine::counting::raw::{Choice, Readings};
use wavetap_engine::{Error, Hook, lock};
use wavetap_model::Device;

use super::config::{Config, sampling};
use crate::abi::status::*;
use crate::abi::{CounterRecord, buffer_category, counter_flag, counter_record_kind};
use crate::agents::Agent;
use crate::buffer::Buffer;
use crate::context::{CONTEXTS, Context};
use crate::status::{self, Status, given, reply, require};

type Choose = extern "C" fn(u64, u64, extern "C" fn(u64, u64) -> Status, usize);

/// One agent of a context's service.
pub(crate) struct Sampled {
    agent: &'static Agent,
    buffer: Option<&'static Buffer>,
    choose: (Choose, usize),
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Its runtime is up, and so the tool has been asked.
    was_asked: bool,
    is_asking: bool,
    config: Option<&'static Config>,
    /// Empty until the first sample.
    totals: Vec<f64>,
}

fn sampled(context: &Context, agent: &Agent) -> Option<&'static Sampled> {
    lock(&context.sampled).iter().copied().find(|it| std::ptr::eq(it.agent, agent))
}

/// A level, a rate or an extreme has its latest value. NVIDIA names a roll-up after a dot.
fn adds_up(input: &Input) -> bool {
    let roll_up = input.name.rsplit_once('.').map(|(_, roll_up)| roll_up);
    !wavetap_amd::is_sensor(input) && matches!(roll_up, None | Some("sum" | "avg"))
}

fn choose(context: &Context, device: &'static Device) -> Option<Choice> {
    let sampled = sampled(context, Agent::of(device))?;
    *lock(&sampled.state) = State { was_asked: true, is_asking: true, ..State::default() };
    let (choose, data) = sampled.choose;
    choose(context.handle, sampled.agent.record.id, set_config, data);
    let mut state = lock(&sampled.state);
    state.is_asking = false;
    Some(Choice::of(state.config?.set(device, sampling(sampled.agent))?, 0))
}

extern "C" fn set_config(context: u64, config: u64) -> Status {
    reply(|| {
        let (context, config) = (CONTEXTS.get(context)?, Config::get(config)?);
        let mut state = lock(&sampled(context, config.agent).ok_or(ERROR_AGENT_MISMATCH)?.state);
        require(state.is_asking, ERROR_CONFIGURATION_LOCKED)?;
        state.config = Some(config);
        Ok(())
    })
}

fn add(context: &Context, readings: &Readings) -> Option<()> {
    let config = Config::behind(readings)?;
    let mut state = lock(&sampled(context, config.agent)?.state);
    // The last sample of an earlier start may come late.
    state.config.filter(|&current| std::ptr::eq(current, config))?;
    state.totals.resize(readings.values().len(), f64::NAN);
    let each_value = |input| std::iter::repeat_n(adds_up(input), input.hardware.shape.instances());
    let sorts = config.inputs.iter().flat_map(each_value);
    for ((total, &value), adds_up) in state.totals.iter_mut().zip(readings.values()).zip(sorts) {
        if !value.is_nan() {
            *total = if adds_up && !total.is_nan() { *total + value } else { value };
        }
    }
    Some(())
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_configure_device_counting_service(
    context: u64,
    buffer: u64,
    agent: u64,
    callback: Option<Choose>,
    data: usize,
) -> Status {
    reply(|| {
        let (context, agent) = (Context::configurable(context)?, Agent::get(agent)?);
        let buffer = (buffer != 0).then(|| Buffer::get(buffer)).transpose()?;
        require(sampled(context, agent).is_none(), ERROR_INVALID_ARGUMENT)?;
        let new =
            Sampled { agent, buffer, choose: (given(callback)?, data), state: Mutex::default() };
        let is_first = lock(&context.sampled).is_empty();
        lock(&context.sampled).push(Box::leak(Box::new(new)));
        if !is_first {
            return Ok(());
        }
        let choose =
            Hook::new(|&device, choice| *choice = choose(context, device).unwrap_or_default());
        let report = Hook::new(|readings, ()| _ = add(context, readings));
        let outcome = context.engine.count_devices(choose, report);
        outcome.map_err(status::of).inspect_err(|_| lock(&context.sampled).clear())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_sample_device_counting_service(
    context: u64,
    user_data: u64,
    flags: i32,
    output: *mut CounterRecord,
    count: Option<&mut usize>,
) -> Status {
    reply(|| {
        let context = CONTEXTS.get(context)?;
        let agents = lock(&context.sampled).clone();
        require(!agents.is_empty(), ERROR_CONTEXT_INVALID)?;
        let is_async = flags & counter_flag::ASYNC != 0;
        require(output.is_null() || (count.is_some() && !is_async), ERROR_INVALID_ARGUMENT)?;
        require(context.engine.is_running(), ERROR_CONTEXT_NOT_STARTED)?;
        require(agents.iter().any(|it| lock(&it.state).was_asked), ERROR_HSA_NOT_LOADED)?;
        let configs = agents.iter().filter_map(|it| lock(&it.state).config);
        let needed: usize = configs.map(Config::record_count).sum();
        if let Some(count) = count.filter(|_| !output.is_null()) {
            require(std::mem::replace(count, needed) >= needed, ERROR_OUT_OF_RESOURCES)?;
        }
        context.engine.sample_now().map_err(|error| match error {
            Error::InCallback => ERROR_CONTEXT_ERROR,
            other => status::of(other),
        })?;

        let mut all = Vec::new();
        for sampled in agents {
            let state = lock(&sampled.state);
            let Some(config) = state.config else { continue };
            // The hardware could not be had, and zeros would be a lie.
            require(!state.totals.is_empty(), ERROR_NO_HARDWARE_COUNTERS)?;
            let agent_id = sampled.agent.record.id;
            let like =
                CounterRecord { id: 0, counter_value: 0.0, dispatch_id: 0, user_data, agent_id };
            let records = config.records(&state.totals, like);
            drop(state);
            if let Some(buffer) = sampled.buffer {
                let append =
                    |it| buffer.append(buffer_category::COUNTERS, counter_record_kind::VALUE, it);
                records.iter().for_each(append);
            }
            all.extend(records);
        }
        if !output.is_null() {
            // SAFETY: the tool's array has room for `needed` records.
            unsafe { output.copy_from(all.as_ptr(), all.len().min(needed)) };
        }
        Ok(())
    })
}
