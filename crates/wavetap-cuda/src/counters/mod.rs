//! NVIDIA's counters: the range profiler for kernels, PM sampling and NVML for the device.
//!
//! Nothing here is loaded until someone asks for counters. The launches themselves are the
//! tracer's business.

mod api;
mod chip;
mod host;
mod monitors;
mod nvml;
mod presets;
mod ranges;
mod samples;
mod sys;

use std::any::Any;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use wavetap_counters::{Catalogue, Counter, Input, Shape};
use wavetap_engine::{CounterSource, Fit, Runtime, Sampler, Use};
use wavetap_model::DeviceDescription;

use self::api::Api;
pub use self::chip::Chip;
pub(crate) use self::ranges::{Measured, Prepared, Session};
pub(crate) use self::samples::end_all as end_sampling;
use crate::Cupti;

/// The counters of one device.
///
/// Where CUPTI's cannot be had, every name of theirs is accepted and then refused with the reason,
/// so that the user hears of that and not of an unknown name. The sensors still work.
pub(crate) struct Source {
    runtime: &'static Runtime,
    cupti: &'static Cupti,
    ordinal: usize,
    description: DeviceDescription,
    chip: OnceLock<Result<Chip, String>>,
}

/// Lets a sampler keep its source.
struct Offer(&'static Source);

impl Source {
    /// It is never freed.
    pub(crate) fn leak(
        runtime: &'static Runtime,
        cupti: &'static Cupti,
        ordinal: usize,
        description: DeviceDescription,
    ) -> &'static dyn CounterSource {
        let source = Self { runtime, cupti, ordinal, description, chip: OnceLock::new() };
        Box::leak(Box::new(Offer(Box::leak(Box::new(source)))))
    }

    fn chip(&self) -> Result<&Chip, String> {
        let open = || {
            let api = Api::bind(self.cupti)?;
            Chip::new(api, &api.chip_of(self.ordinal)?)
        };
        let chip = self.chip.get_or_init(|| open().map_err(|error| error.to_string()));
        chip.as_ref().map_err(Clone::clone)
    }
}

impl CounterSource for Offer {
    fn catalogue(&self) -> Result<Catalogue, String> {
        let Ok(chip) = self.0.chip() else {
            let mut catalogue = Catalogue::new(&self.0.description.name);
            catalogue.extend(nvml::counters());
            for (name, members) in presets::PRESETS {
                catalogue.set_preset(name, members.iter().copied());
            }
            return Ok(catalogue);
        };
        chip.catalogue().map_err(|error| error.to_string())
    }

    fn find(&self, name: &str) -> Option<Counter> {
        match self.0.chip() {
            Ok(chip) => chip.find(name),
            Err(_) => {
                presets::is_plausible(name).then(|| Counter::hardware(name, "", 0, Shape::SCALAR))
            }
        }
    }

    fn fit(&self, usage: Use, inputs: &[&Input]) -> Fit {
        let (sensors, metrics): (Vec<&Input>, Vec<&Input>) =
            inputs.iter().partition(|input| nvml::is_reading(input));
        let names: Vec<_> = metrics.iter().map(|input| input.name.as_str()).collect();
        if let (Use::Dispatches, [sensor, ..]) = (usage, &sensors[..]) {
            return Fit::No(format!("`{sensor}` can only be sampled, not counted for a kernel"));
        }
        match ((!names.is_empty()).then(|| self.0.chip()), usage) {
            (None | Some(Err(_)), _) => Fit::OnePass,
            (_, Use::Samples(interval)) if interval < monitors::SHORTEST_INTERVAL => {
                Fit::No(format!(
                    "NVIDIA's counters can be sampled at most every {:?}",
                    monitors::SHORTEST_INTERVAL
                ))
            }
            (Some(Ok(chip)), Use::Samples(_)) => chip.fit_for_samples(&names),
            (Some(Ok(chip)), Use::Dispatches) => chip.fit_for_kernels(&names),
        }
    }

    fn prepare(&self, inputs: &[Input]) -> Result<Box<dyn Any + Send + Sync>, String> {
        let names: Vec<_> = inputs.iter().map(|input| input.name.as_str()).collect();
        let program = self.0.chip()?.program_for_kernels(&names).map_err(|it| it.to_string())?;
        Ok(Box::new(Prepared(Mutex::new(program))))
    }

    fn sample(&self, inputs: &[Input], interval: Duration) -> Result<Box<dyn Sampler>, String> {
        samples::start(self.0, inputs, interval)
    }
}
