//! Samples a device's performance monitors and its sensors as one series.

use std::sync::{Arc, Mutex, Once, Weak};
use std::time::{Duration, Instant};

use wavetap_counters::Input;
use wavetap_engine::{Sampler, lock};
use wavetap_model::Ticks;

use super::Source;
use super::host::Program;
use super::monitors::{self, Health, Monitors};
use super::nvml::{self, Sensors};
use crate::Error;
use crate::tracer::end_counting_before_teardown;

/// The driver refreshes its sensors no faster, and asking takes a lock that launches may need.
const SHORTEST_SENSOR_INTERVAL: Duration = Duration::from_millis(100);

/// Every series that may still run.
static ALL: Mutex<Vec<Weak<Mutex<Series>>>> = Mutex::new(Vec::new());

struct Series {
    source: &'static Source,
    inputs: Vec<Input>,
    interval: Duration,
    program: Option<Program>,
    monitors: Option<Monitors>,
    sensors: Option<Sensors>,
    sensors_due: Instant,
    /// Samples that nobody has read, with a value for each input.
    ready: Vec<(Ticks, Vec<f64>)>,
}

struct Shared(Arc<Mutex<Series>>);

/// If only the monitors or only the sensors can be had, the others are reported as lost.
pub(super) fn start(
    source: &'static Source,
    inputs: &[Input],
    interval: Duration,
) -> Result<Box<dyn Sampler>, String> {
    let mut series = Series {
        source,
        inputs: inputs.into(),
        interval,
        program: None,
        monitors: None,
        sensors: None,
        sensors_due: Instant::now(),
        ready: Vec::new(),
    };
    let outcomes = [series.start_monitors(), series.start_sensors().map_err(|it| it.to_string())];
    let mut reasons = outcomes.into_iter().filter_map(Result::err);
    if series.monitors.is_none() && series.sensors.is_none() {
        return Err(reasons.next().unwrap_or_default());
    }
    reasons.for_each(|reason| source.runtime.lose("counter samples", 0, &reason));

    let series = Arc::new(Mutex::new(series));
    let mut all = lock(&ALL);
    all.retain(|series| series.strong_count() > 0);
    all.push(Arc::downgrade(&series));
    static STARTED: Once = Once::new();
    STARTED.call_once(end_counting_before_teardown);
    Ok(Box::new(Shared(series)))
}

/// Takes the last samples and lets go of the vendor's libraries. The engine reads them later.
pub(crate) fn end_all() {
    let all = std::mem::take(&mut *lock(&ALL));
    for series in all.iter().filter_map(Weak::upgrade) {
        let mut series = lock(&series);
        let (outcome, runtime) = (series.collect(), series.source.runtime);
        series.stop_monitors();
        series.sensors = None;
        drop(series);
        match outcome {
            Ok(losses) => losses.iter().for_each(|it| runtime.lose("counter samples", 0, it)),
            Err(reason) => runtime.lose("counter samples", 0, &reason),
        }
    }
}

impl Series {
    fn start_monitors(&mut self) -> Result<(), String> {
        let metrics = self.inputs.iter().filter(|input| !nvml::is_reading(input));
        let names: Vec<_> = metrics.map(|input| input.name.as_str()).collect();
        if names.is_empty() {
            return Ok(());
        }
        let (source, chip) = (self.source, self.source.chip()?);
        let mut start = || {
            let program = self.program.insert(chip.program(super::sys::FOR_SAMPLES, &names)?);
            let clock_khz = source.description.clock_khz;
            Monitors::start(program, source.ordinal, self.interval, clock_khz)
        };
        self.monitors = Some(start().map_err(|error: Error| error.to_string())?);
        Ok(())
    }

    fn stop_monitors(&mut self) {
        if let (Some(monitors), Some(program)) = (self.monitors.take(), self.program.take()) {
            monitors.stop(&program);
        }
    }

    fn start_sensors(&mut self) -> Result<(), Error> {
        let mut wanted = self.inputs.iter().filter(|input| nvml::is_reading(input)).peekable();
        if wanted.peek().is_some() {
            let address = self.source.description.pci_address.as_deref();
            let sensors = self.sensors.insert(Sensors::open(address.unwrap_or_default())?);
            // A board may lack some of them.
            wanted.try_for_each(|input| sensors.read(input).map(drop))?;
        }
        Ok(())
    }

    /// Moves what is new into `ready`. Gives why samples were lost, if any were.
    fn collect(&mut self) -> Result<Option<&'static str>, String> {
        let (mut measured, mut health) = (Vec::new(), Health::Fine);
        if let (Some(monitors), Some(program)) = (&mut self.monitors, &self.program) {
            health = monitors.read(program, &mut measured).map_err(|error| error.to_string())?;
        }
        let is_new = !measured.is_empty();
        for (time, values) in measured {
            let mut values = values.into_iter();
            let mut next = |input| if nvml::is_reading(input) { None } else { values.next() };
            let row = self.inputs.iter().map(|input| next(input).unwrap_or(f64::NAN)).collect();
            self.ready.push((time, row));
        }
        if is_new {
            static EVALUATED: Once = Once::new();
            EVALUATED.call_once(end_counting_before_teardown);
        }
        self.read_sensors(is_new);
        if health == Health::Overflowed {
            self.stop_monitors();
            self.start_monitors()?;
        }
        let reason = "the device made them faster than they were read; sample less often";
        Ok((health != Health::Fine).then_some(reason))
    }

    /// Their values join the monitors' latest sample, so that times never go back.
    fn read_sensors(&mut self, has_sample: bool) {
        let (Some(sensors), now) = (&self.sensors, Instant::now()) else { return };
        if self.monitors.is_none() {
            self.ready.push((Ticks::now(), vec![f64::NAN; self.inputs.len()]));
        } else if !has_sample || now < self.sensors_due {
            return;
        }
        self.sensors_due = now + SHORTEST_SENSOR_INTERVAL - monitors::PERIOD / 2;
        let row = self.ready.last_mut().into_iter().flat_map(|(_, row)| row);
        for (value, input) in row.zip(&self.inputs).filter(|(_, input)| nvml::is_reading(input)) {
            *value = sensors.read(input).unwrap_or(f64::NAN);
        }
    }
}

impl Drop for Series {
    fn drop(&mut self) {
        self.stop_monitors();
    }
}

impl Sampler for Shared {
    fn period(&self) -> Option<Duration> {
        let series = lock(&self.0);
        let for_sensors = series.interval.max(SHORTEST_SENSOR_INTERVAL);
        Some(if series.monitors.is_some() { monitors::PERIOD } else { for_sensors })
    }

    fn read(&mut self, report: &mut dyn FnMut(Ticks, &[f64])) -> Result<(), String> {
        let mut series = lock(&self.0);
        let (outcome, runtime) = (series.collect(), series.source.runtime);
        let ready = std::mem::take(&mut series.ready);
        // No tool's code runs under the lock, which the exit needs.
        drop(series);
        ready.iter().for_each(|(time, values)| report(*time, values));
        outcome.map(|losses| losses.iter().for_each(|it| runtime.lose("counter samples", 0, it)))
    }
}
