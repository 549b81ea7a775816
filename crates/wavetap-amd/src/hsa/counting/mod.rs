//! A GPU's counters, as the engine's two services want them.

mod aqlprofile;
mod program;
mod sampler;
mod turns;

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use foldhash::HashMap;
use wavetap_counters::amd::Topology;
use wavetap_counters::{Catalogue, Counter, Definition, Input, Shape};
use wavetap_engine::{CounterSource, Fit, Sampler, Use, lock};
use wavetap_model::Device;

use self::aqlprofile::Hardware;
use self::program::Program;
pub(super) use self::turns::Counted;
use super::agent::Agent;
use super::{Session, open};
use crate::{Gpu, catalogue, sensors};

const HSA_IS_DOWN: &str = "HSA was shut down";

/// What a session keeps for counting on one GPU.
#[derive(Default)]
pub(super) struct State {
    programs: Mutex<HashMap<Vec<Input>, Arc<Program>>>,
    turns: Mutex<turns::Turns>,
    sampling: sampler::Shared,
}

/// The counters of one GPU. It outlives sessions.
pub(super) struct Source {
    gpu: Gpu,
    device: &'static Device,
    hardware: OnceLock<Result<Hardware, String>>,
    /// Why the catalogue has only sensors.
    undefined: OnceLock<String>,
}

/// What `gpu` will offer once HSA is up. It lists counters and says what fits, and counts nothing.
pub fn counters_before_hsa(gpu: &Gpu) -> &'static dyn CounterSource {
    let device = Device::leak(u32::MAX, wavetap_model::RuntimeInfo::HSA, &gpu.description());
    Box::leak(Box::new(Source::leak(gpu.clone(), device)))
}

impl Source {
    pub(super) fn leak(gpu: Gpu, device: &'static Device) -> &'static Self {
        let (hardware, undefined) = Default::default();
        Box::leak(Box::new(Self { gpu, device, hardware, undefined }))
    }

    fn hardware(&self) -> Result<&Hardware, String> {
        self.undefined.get().map_or(Ok(()), |reason| Err(reason.clone()))?;
        self.hardware.get_or_init(|| Hardware::register(&self.gpu)).as_ref().map_err(String::clone)
    }

    /// ROCm's counters, in the shapes that aqlprofile gives if it is there.
    fn defined(&self) -> Result<Catalogue, String> {
        let definitions = catalogue::definitions()?;
        let architecture = self.device.architecture.as_str();
        let mut topology = Topology::new(architecture, self.gpu.properties.clone());
        let build = |topology: &_| definitions.catalogue(topology).map_err(|it| it.to_string());
        let guessed = build(&topology)?;
        let Ok(hardware) = self.hardware() else { return Ok(guessed) };
        let blocks = guessed.counters().iter().filter_map(|counter| match &counter.definition {
            Definition::Hardware(hardware) => Some(&hardware.block),
            _ => None,
        });
        for block in blocks.collect::<BTreeSet<_>>() {
            hardware.shape(block).into_iter().for_each(|shape| topology.report_shape(block, shape));
        }
        build(&topology)
    }

    fn check(&self, usage: Use, inputs: &[&Input]) -> Result<(), String> {
        let mut taken = BTreeMap::<&str, u32>::new();
        for &input in inputs {
            if sensors::is_sensor(input) {
                if usage == Use::Dispatches {
                    return Err(format!("{input} is a sensor, which can only be sampled"));
                }
                continue;
            }
            let found = self.hardware()?.locate(input);
            let found = found.ok_or_else(|| format!("aqlprofile has no {input} for this GPU"))?;
            let (block, registers) = (&input.hardware.block, found.registers);
            let taken = taken.entry(block).or_default();
            // An accumulated level takes one register for the level and one for its sum.
            *taken += 1 + u32::from(input.accumulate.is_some());
            if *taken > registers {
                return Err(format!("the block {block} counts only {registers} things at once"));
            }
        }
        Ok(())
    }

    fn agent(&self) -> Result<(&'static Session, &'static Agent), String> {
        let session = open().ok_or(HSA_IS_DOWN)?;
        let is_it = |agent: &&Agent| agent.device.is_some_and(|it| std::ptr::eq(it, self.device));
        Ok((session, session.agents.iter().find(is_it).ok_or(HSA_IS_DOWN)?))
    }

    /// Made once in a session. No two things count on a GPU at once, so they can share it.
    fn program(&'static self, inputs: &[Input]) -> Result<Arc<Program>, String> {
        let (session, agent) = self.agent()?;
        let mut programs = lock(&agent.counting.programs);
        if let Some(program) = programs.get(inputs) {
            return Ok(program.clone());
        }
        let program = Program::new(session, agent, self.hardware()?, inputs);
        let program = Arc::new(program.ok_or("aqlprofile could not make packets for them")?);
        programs.insert(inputs.to_vec(), program.clone());
        Ok(program)
    }
}

impl CounterSource for &'static Source {
    /// Sensors need nothing of ROCm's, and are there whatever becomes of the rest.
    fn catalogue(&self) -> Result<Catalogue, String> {
        let mut catalogue = self.defined().unwrap_or_else(|reason| {
            self.undefined.get_or_init(|| reason);
            Catalogue::new(self.device.architecture.as_str())
        });
        catalogue::complete_catalogue(&mut catalogue);
        Ok(catalogue)
    }

    /// Without definitions any name may be a counter's, and [`fit`](Self::fit) says what is wrong.
    fn find(&self, name: &str) -> Option<Counter> {
        self.undefined.get().map(|_| Counter::hardware(name, "", 0, Shape::SCALAR))
    }

    fn fit(&self, usage: Use, inputs: &[&Input]) -> Fit {
        self.check(usage, inputs).map_or_else(Fit::No, |()| Fit::OnePass)
    }

    fn prepare(&self, inputs: &[Input]) -> Result<Box<dyn Any + Send + Sync>, String> {
        self.program(inputs)?;
        Ok(Box::new(*self))
    }

    fn sample(&self, inputs: &[Input], _: Duration) -> Result<Box<dyn Sampler>, String> {
        sampler::start(self, inputs)
    }
}
