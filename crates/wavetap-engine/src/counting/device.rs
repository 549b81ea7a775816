//! The counters of one device: looking them up, planning passes and making sets.

use std::sync::{Mutex, OnceLock};

use foldhash::HashMap;
use wavetap_counters::{Catalogue, Input, Metric, Plan};
use wavetap_model::Device;

use super::raw::RawCounter;
use super::set::CounterSet;
use super::{CounterSource, Fit, Use};
use crate::{Error, Runtime, lock, thread};

/// Why counters were refused.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Refusal {
    /// The sort of refusal.
    pub error: Error,
    /// For people; it can follow "because".
    pub message: String,
    /// The names that an unknown one resembles.
    pub near: Vec<String>,
}

impl Refusal {
    pub(super) fn new(error: Error, message: String) -> Self {
        Self { error, message, near: Vec::new() }
    }

    fn unavailable(reason: String) -> Self {
        Self::new(Error::CountersUnavailable, reason)
    }
}

impl From<wavetap_counters::Error> for Refusal {
    fn from(cause: wavetap_counters::Error) -> Self {
        use wavetap_counters::Error::{DoesNotFit, UnknownCounter};
        let message = cause.to_string();
        match cause {
            UnknownCounter { near, .. } => Self { error: Error::UnknownCounter, message, near },
            DoesNotFit(_) => Self::new(Error::DoesNotFit, message),
            _ => Self::new(Error::BadExpression, message),
        }
    }
}

/// The counters that a back end offers on a device.
pub struct DeviceCounters {
    pub(super) runtime: &'static Runtime,
    device: &'static Device,
    pub(super) source: &'static dyn CounterSource,
    catalogue: OnceLock<Result<Catalogue, String>>,
    known: Mutex<Known>,
}

/// What was given out. It is never freed, so each thing is made once.
#[derive(Default)]
struct Known {
    /// By name and expression.
    counters: HashMap<(String, Option<String>), &'static RawCounter>,
    /// How many of those the catalogue does not list.
    unlisted: usize,
    sets: HashMap<(Use, Vec<String>), &'static CounterSet>,
}

impl DeviceCounters {
    pub(super) fn leak(
        runtime: &'static Runtime,
        device: &'static Device,
        source: &'static dyn CounterSource,
    ) -> &'static Self {
        let (catalogue, known) = Default::default();
        Box::leak(Box::new(Self { runtime, device, source, catalogue, known }))
    }

    /// Whose they are.
    pub fn device(&self) -> &'static Device {
        self.device
    }

    /// The back end that offers them.
    pub fn source(&self) -> &'static dyn CounterSource {
        self.source
    }

    /// The back end's catalogue, which is made at the first call.
    pub fn catalogue(&self) -> Result<&Catalogue, Refusal> {
        let catalogue = self.catalogue.get_or_init(|| thread::as_tool(|| self.source.catalogue()));
        catalogue.as_ref().map_err(|reason| Refusal::unavailable(reason.clone()))
    }

    /// [`Catalogue::resolve`], with the counters that the back end has and does not list.
    pub fn resolve(
        &self,
        catalogue: &mut Catalogue,
        request: &[impl AsRef<str>],
    ) -> Result<Vec<Metric>, Refusal> {
        Ok(thread::as_tool(|| catalogue.resolve(request, |name| self.source.find(name)))?)
    }

    /// The inputs of each pass that kernels need for `metrics`. Kernels are replayed only if a
    /// metric cannot do without, and the others are then measured along with it.
    pub fn plan(&self, metrics: &[Metric]) -> Result<Vec<Vec<Input>>, Refusal> {
        let fit = |inputs: &[&Input]| thread::as_tool(|| self.source.fit(Use::Dispatches, inputs));
        let (mut plain, mut replayed) = (Vec::new(), Vec::new());
        for inputs in metrics.iter().map(|metric| metric.formula.inputs()) {
            let mut group = &mut plain;
            for input in inputs {
                match fit(&[input]) {
                    Fit::OnePass => {}
                    Fit::Replay => group = &mut replayed,
                    Fit::No(reason) => return Err(Refusal::new(Error::DoesNotFit, reason)),
                }
            }
            if inputs.len() > 1 && fit(&inputs.iter().collect::<Vec<_>>()) == Fit::Replay {
                group = &mut replayed;
            }
            group.push(inputs);
        }
        if !replayed.is_empty() {
            replayed.append(&mut plain);
        }
        let plain = Plan::new(&plain, |inputs| fit(inputs) == Fit::OnePass)?;
        let replayed = Plan::new(&replayed, |inputs| !matches!(fit(inputs), Fit::No(_)))?;
        Ok([plain.passes, replayed.passes].concat())
    }

    /// A set whose values are those of `inputs` as they were measured. It lists no counters.
    pub fn measure(&self, usage: Use, inputs: Vec<Input>) -> Result<&'static CounterSet, Refusal> {
        Ok(Box::leak(Box::new(self.prepare(usage, inputs)?)))
    }

    fn prepare(&self, usage: Use, inputs: Vec<Input>) -> Result<CounterSet, Refusal> {
        let prepared = thread::as_tool(|| {
            match (self.source.fit(usage, &inputs.iter().collect::<Vec<_>>()), usage) {
                (Fit::No(reason), _) => Err(Refusal::new(Error::DoesNotFit, reason)),
                (Fit::Replay, Use::Samples(_)) => {
                    let reason = "these counters need several passes, and samples have only one";
                    Err(Refusal::new(Error::DoesNotFit, reason.into()))
                }
                (_, Use::Samples(_)) => Ok(None),
                _ => self.source.prepare(&inputs).map(Some).map_err(Refusal::unavailable),
            }
        })?;
        Ok(CounterSet::new(self.device, usage, inputs, prepared))
    }

    /// The set of what `request` names, with derived counters evaluated.
    pub(crate) fn set(
        &self,
        usage: Use,
        request: Vec<String>,
    ) -> Result<&'static CounterSet, Refusal> {
        let key = (usage, request);
        if let Some(set) = lock(&self.known).sets.get(&key) {
            return Ok(set);
        }
        let mut catalogue = self.catalogue()?.clone();
        let metrics = self.resolve(&mut catalogue, &key.1)?;
        let inputs = Metric::inputs_of(&metrics);
        if inputs.is_empty() || usage == Use::Samples(std::time::Duration::ZERO) {
            let message = "a set needs a measured counter, and samples an interval above zero";
            return Err(Refusal::new(Error::InvalidArgument, message.into()));
        }
        let counters = metrics.iter().map(|metric| self.describe(&catalogue, metric));
        let counters = counters.collect::<Result<Vec<_>, _>>()?;
        let set = self.prepare(usage, inputs)?.computing(metrics, &counters, &key.1)?;
        Ok(lock(&self.known).sets.entry(key).or_insert_with(|| Box::leak(Box::new(set))))
    }

    /// The counter of this name.
    pub(crate) fn counter(&self, name: &str) -> Result<&'static RawCounter, Refusal> {
        let listed = self.catalogue()?;
        if let Ok(formula) = listed.formula(name) {
            return self.describe(listed, &Metric { name: name.to_owned(), formula });
        }
        let mut extended = listed.clone();
        thread::as_tool(|| extended.complete([name], |name| self.source.find(name)));
        self.describe(
            &extended,
            &Metric { name: name.to_owned(), formula: extended.formula(name)? },
        )
    }

    fn describe(&self, from: &Catalogue, metric: &Metric) -> Result<&'static RawCounter, Refusal> {
        let (listed, counter) = (self.catalogue()?, from.get(&metric.name)?);
        let key = (counter.name.clone(), counter.expression());
        let mut known = lock(&self.known);
        if let Some(described) = known.counters.get(&key) {
            return Ok(described);
        }
        let is_same = |&index: &usize| listed.counters()[index].expression() == key.1;
        let id = listed.index(&counter.name).filter(is_same).unwrap_or_else(|| {
            known.unlisted += 1;
            listed.counters().len() + known.unlisted - 1
        });
        let id = u16::try_from(id).map_err(|_| {
            Refusal::new(Error::NoResources, "a device has ids for only 65536 counters".into())
        })?;
        let described = RawCounter::leak(id, counter, metric.formula.shape());
        known.counters.insert(key, described);
        Ok(described)
    }
}
