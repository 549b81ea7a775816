//! Works out how to count on a device.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavetap_counters::amd::Definitions;
use wavetap_counters::{Catalogue, Input, Metric};
use wavetap_engine::counting::raw::Readings;
use wavetap_engine::counting::{DeviceCounters, counters_of};
use wavetap_engine::{CounterSet, Use, warn};
use wavetap_journal::message::{Definition, Mode, Plan};
use wavetap_journal::{Counting, Groups, PASS_VARIABLE};
use wavetap_model::Device;

use super::lose;

/// How a device is counted.
pub(super) struct Planned {
    pub(super) id: u32,
    /// The [`Plan`].
    pub(super) json: Vec<u8>,
    /// The passes that take turns, each with its number.
    sets: Vec<(u32, &'static CounterSet)>,
    rotation: Option<Rotation>,
}

/// The user's own groups, which take turns by the device's dispatches.
struct Rotation {
    /// The numbers of each group's passes.
    passes: Vec<Range<u32>>,
    interval: u64,
    dispatches: AtomicU64,
}

/// A request, as one device understands it.
struct Resolved {
    counters: &'static DeviceCounters,
    catalogue: Catalogue,
    metrics: Vec<Metric>,
}

impl Planned {
    pub(super) fn kernels(device: &Device, settings: &Counting) -> Option<Self> {
        const WHAT: &str = "counter values";
        let plan = || {
            let mut resolved = Resolved::new(device, settings)?;
            let (mut passes, rotation) = match &settings.groups {
                Some(groups) => resolved.divide(groups).map(|(passes, it)| (passes, Some(it)))?,
                None => {
                    resolved.ask(&settings.counters)?;
                    (resolved.counters.plan(&resolved.metrics).map_err(|it| it.message)?, None)
                }
            };
            let this_run = std::env::var(PASS_VARIABLE).ok().and_then(|pass| pass.parse().ok());
            let only = settings.rerun.then_some(this_run.unwrap_or(0));
            let (mut sets, mut refusals) = (Vec::new(), Vec::new());
            for (number, inputs) in (0..).zip(&mut passes) {
                if only.is_none_or(|only| only == number) {
                    match resolved.counters.measure(Use::Dispatches, inputs.clone()) {
                        Ok(set) => sets.push((number, set)),
                        Err(refusal) => {
                            inputs.clear();
                            refusals.push(refusal.message);
                        }
                    }
                }
            }
            refusals.dedup();
            refusals.iter().for_each(|reason| lose(WHAT, reason));
            let mode = if settings.rerun { Mode::Rerun } else { Mode::Rotate };
            resolved.finish(mode, &passes, sets, rotation)
        };
        plan().inspect_err(|reason| lose(WHAT, reason)).ok()
    }

    pub(super) fn samples(device: &Device, settings: &Counting) -> Option<Self> {
        let plan = || {
            let mut resolved = Resolved::new(device, settings)?;
            resolved.ask(&settings.samples)?;
            let (usage, inputs) = (Use::Samples(settings.sample_interval), resolved.inputs());
            let set = resolved.counters.measure(usage, inputs.clone()).map_err(|it| it.message)?;
            resolved.finish(Mode::Sample, &[inputs], vec![(0, set)], None)
        };
        plan().inspect_err(|reason| lose("counter samples", reason)).ok()
    }

    /// The set for a kernel's `turn`, and which round of the passes that is.
    pub(super) fn pass(&self, turn: u64) -> Option<(&'static CounterSet, u64)> {
        let mut sets = &self.sets[..];
        if let Some(Rotation { passes, interval, dispatches }) = &self.rotation {
            let group =
                (dispatches.fetch_add(1, Relaxed) / interval).checked_rem(passes.len() as u64);
            let place = |pass| self.sets.partition_point(|&(number, _)| number < pass);
            let passes = &passes[group? as usize];
            sets = &sets[place(passes.start)..place(passes.end)];
        }
        let round = turn.checked_div(sets.len() as u64)?;
        Some((sets[(turn % sets.len() as u64) as usize].1, round))
    }

    pub(super) fn pass_of(&self, readings: &Readings) -> Option<u32> {
        self.sets.iter().find(|(_, set)| readings.are_of(set)).map(|&(number, _)| number)
    }
}

impl Resolved {
    fn new(device: &Device, settings: &Counting) -> Result<Self, String> {
        let counters = counters_of(device).map_err(|it| it.message)?;
        let mut catalogue = counters.catalogue().map_err(|it| it.message)?.clone();
        for path in &settings.extra_counters {
            add_file(path, &mut catalogue)
                .map_err(|cause| format!("{} cannot be used: {cause}", path.display()))?;
        }
        Ok(Self { counters, catalogue, metrics: Vec::new() })
    }

    fn ask(&mut self, request: &[String]) -> Result<(), String> {
        self.metrics =
            self.counters.resolve(&mut self.catalogue, request).map_err(|it| it.message)?;
        if self.metrics.iter().all(|metric| metric.formula.inputs().is_empty()) {
            return Err("only constants were asked for; add a counter that is measured".into());
        }
        Ok(())
    }

    /// Asks for those members that are for this device and that it has, and plans each group.
    fn divide(&mut self, groups: &Groups) -> Result<(Vec<Vec<Input>>, Rotation), String> {
        let device = self.counters.device();
        let listed = wavetap_amd::agent_properties(device);
        let gpu = listed.and_then(|it| it.get("logical_node_type_id").copied());
        let is_it = |number: u32| u64::from(number) == gpu.unwrap_or(device.index.into());
        let (mut passes, mut ranges) = (Vec::new(), Vec::new());
        for group in &groups.members {
            let mut metrics = Vec::new();
            for (name, _) in group.iter().filter(|(_, only)| only.is_none_or(is_it)) {
                match self.counters.resolve(&mut self.catalogue, &[name]) {
                    Ok(found) => metrics.extend(found),
                    Err(refusal) => warn(format_args!("{name} is left out: {}", refusal.message)),
                }
            }
            let planned = self.counters.plan(&metrics).map_err(|it| it.message)?;
            if planned.len() > 1 {
                warn(format_args!(
                    "the counters need {} passes, so each launch of a kernel has some of them; to \
                     count every launch, divide them among several --pmc",
                    planned.len()
                ));
            }
            ranges.push(passes.len() as u32..(passes.len() + planned.len()) as u32);
            passes.extend(planned);
            self.metrics.extend(metrics);
        }
        let (interval, dispatches) = (groups.interval.get(), AtomicU64::new(0));
        Ok((passes, Rotation { passes: ranges, interval, dispatches }))
    }

    fn inputs(&self) -> Vec<Input> {
        Metric::inputs_of(&self.metrics)
    }

    fn finish(
        &self,
        mode: Mode,
        passes: &[Vec<Input>],
        sets: Vec<(u32, &'static CounterSet)>,
        rotation: Option<Rotation>,
    ) -> Result<Planned, String> {
        let (device, catalogue) = (self.counters.device(), &self.catalogue);
        let wanted: Vec<_> = self.metrics.iter().map(|metric| metric.name.clone()).collect();
        // With every constant, `counters derive` can later use those that this request does not.
        let is_constant =
            |name: &&str| catalogue.formula(name).is_ok_and(|it| it.inputs().is_empty());
        let computed = catalogue.counters().iter().filter(|it| it.expression().is_some());
        let constants = computed.map(|it| it.name.as_str()).filter(is_constant);
        let needed = catalogue.closure(wanted.iter().map(String::as_str).chain(constants));
        let listed = needed.into_iter().map(|counter| {
            let shape = catalogue.shape(&counter.name).map(|shape| shape.to_string());
            Definition {
                name: counter.name.clone(),
                description: counter.description.clone(),
                unit: counter.unit.clone(),
                shape: shape.unwrap_or_default(),
                expression: counter.expression(),
            }
        });
        // An accumulated level is a measurement that no catalogue lists.
        let unlisted = self.inputs().into_iter().filter(|it| catalogue.index(&it.name).is_none());
        let unlisted = unlisted.map(|Input { name, hardware, .. }| Definition {
            name,
            shape: hardware.shape.to_string(),
            ..Definition::default()
        });
        let names = |pass: &Vec<Input>| pass.iter().map(|input| input.name.clone()).collect();
        let plan = Plan {
            id: device.index * 2 + u32::from(mode == Mode::Sample),
            device: crate::recorder::described(device),
            counters: listed.chain(unlisted).collect(),
            passes: passes.iter().map(names).collect(),
            wanted,
            mode,
            hides_inputs: rotation.is_some(),
        };
        let json = serde_json::to_vec(&plan).map_err(|cause| cause.to_string())?;
        Ok(Planned { id: plan.id, json, sets, rotation })
    }
}

fn add_file(path: &Path, catalogue: &mut Catalogue) -> Result<(), Box<dyn std::error::Error>> {
    Ok(Definitions::parse(&std::fs::read(path)?)?.add_to(catalogue)?)
}
