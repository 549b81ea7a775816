//! Counters that are measured together on one device.

use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;

use wavetap_counters::{Formula, Input, Layout, Metric, Scratch};
use wavetap_model::{Device, Text};

use super::raw::{RawCounter, RawInstance, RawSet};
use super::{Refusal, Use};
use crate::table::List;

/// Counters that are measured together on one device. It is never freed.
#[repr(C)]
pub struct CounterSet {
    /// Comes first, so that the SDK can read it without a call into the engine.
    pub(super) public: RawSet,
    usage: Use,
    measured: Vec<Input>,
    measured_values: usize,
    prepared: Option<Box<dyn Any + Send + Sync>>,
    /// Each formula, and where its inputs lie among the measured values. Without any, those values
    /// are given as they are.
    outputs: Vec<(Formula, Vec<Range<usize>>)>,
}

impl CounterSet {
    pub(super) fn new(
        device: &'static Device,
        usage: Use,
        measured: Vec<Input>,
        prepared: Option<Box<dyn Any + Send + Sync>>,
    ) -> Self {
        let public = RawSet {
            device,
            interval_ns: match usage {
                Use::Dispatches => 0,
                Use::Samples(interval) => interval.as_nanos().try_into().unwrap_or(u64::MAX),
            },
            request: List::new(&[]),
            measured: List::leak(measured.iter().map(|input| Text::leak(&input.name))),
            counters: List::new(&[]),
            instances: List::new(&[]),
        };
        let measured_values = measured.iter().map(|input| input.hardware.shape.instances()).sum();
        Self { public, usage, measured, measured_values, prepared, outputs: Vec::new() }
    }

    /// Makes it give the values of `metrics`, which `counters` describe and `request` asked for.
    pub(super) fn computing(
        mut self,
        metrics: Vec<Metric>,
        counters: &[&'static RawCounter],
        request: &[String],
    ) -> Result<Self, Refusal> {
        let mut instances = Vec::new();
        for (Metric { formula, .. }, &counter) in metrics.into_iter().zip(counters) {
            for position in formula.shape().positions() {
                let id = Layout::Wavetap.encode(counter.id, &position)?.0;
                let position = List::leak(position.coordinates().iter().map(|&(_, index)| index));
                instances.push(RawInstance { id, counter, position });
            }
            let places = formula.inputs().iter().map(|input| self.place_of(input)).collect();
            self.outputs.push((formula, places));
        }
        self.public.request = List::leak(request.iter().map(|item| Text::leak(item)));
        self.public.counters = List::leak(counters.iter().copied());
        self.public.instances = List::leak(instances);
        Ok(self)
    }

    fn place_of(&self, input: &Input) -> Range<usize> {
        let before = self.measured.iter().take_while(|other| *other != input);
        let start = before.map(|other| other.hardware.shape.instances()).sum();
        start..start + input.hardware.shape.instances()
    }

    /// Where it counts.
    pub fn device(&self) -> &'static Device {
        self.public.device
    }

    /// What it was made for.
    pub(super) fn usage(&self) -> Use {
        self.usage
    }

    /// What the back end is to measure, in the order of the values that it reports.
    pub fn measured(&self) -> &[Input] {
        &self.measured
    }

    pub(super) fn prepared<T: Any>(&self) -> Option<&T> {
        self.prepared.as_deref()?.downcast_ref()
    }

    /// The values for the tool, from those that were measured.
    pub(super) fn evaluate<'a>(&self, measured: &'a [f64]) -> Result<Cow<'a, [f64]>, &'static str> {
        if measured.len() != self.measured_values {
            return Err("their back end gave the wrong number of values");
        }
        if self.outputs.is_empty() {
            return Ok(measured.into());
        }
        let (mut values, mut scratch) = (Vec::new(), Scratch::default());
        for (formula, places) in &self.outputs {
            let values_of = |input: usize| &measured[places[input].clone()];
            values.extend_from_slice(formula.evaluate_with(values_of, &mut scratch));
        }
        Ok(values.into())
    }
}
