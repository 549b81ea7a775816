//! The recorder's use of the two counting services.
//!
//! It writes values as they were measured, after a plan that says what they are. Derived counters
//! are left to the collector.

mod choice;
mod plan;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavetap_engine::counting::counters_of;
use wavetap_engine::counting::raw::{Choice, Readings};
use wavetap_engine::{Context, Error, Filter, Hook, Sink, warn};
use wavetap_journal::message::Values;
use wavetap_journal::{Counting, Dropped, Naming, record};
use wavetap_model::{Detail, Device, Event, Kind};

use self::choice::{Chooser, Verdict};
pub(crate) use self::choice::{HISTORY, forked};
use self::plan::Planned;
use crate::{recorder, writers};

/// Devices past this many are not counted.
const MAX_DEVICES: usize = 256;

/// One value for each device, made at first need.
struct PerDevice<T>([OnceLock<T>; MAX_DEVICES]);

impl<T> PerDevice<T> {
    const fn new() -> Self {
        Self([const { OnceLock::new() }; MAX_DEVICES])
    }

    fn get(&self, device: &Device, make: impl FnOnce() -> T) -> Option<&T> {
        self.0.get(device.index as usize).map(|place| place.get_or_init(make))
    }
}

static KERNEL_PLANS: PerDevice<Option<Planned>> = PerDevice::new();
static SAMPLE_PLANS: PerDevice<Option<Planned>> = PerDevice::new();

/// The contexts that start and stop with recording. They are apart from the timeline's, so that it
/// goes on whatever becomes of them.
static CONTEXTS: OnceLock<Vec<&'static Context>> = OnceLock::new();
/// `--launch-count` kernels were counted.
static IS_DONE: AtomicBool = AtomicBool::new(false);

/// Sets up what `settings` asks for, in siblings of the recorder's context.
pub(crate) fn subscribe(
    recorder: &'static Context,
    settings: &'static Counting,
    naming: Naming,
) -> Result<(), Error> {
    let mut contexts = Vec::new();
    if !settings.counters.is_empty() {
        contexts.push(count_kernels(recorder, settings, naming)?);
    }
    if !settings.samples.is_empty() {
        contexts.push(count_devices(recorder, settings)?);
    }
    if let Some(last) = contexts.last() {
        last.subscribe(Filter::new(Kind::KERNEL), Sink::Timed(Hook::new(check_offer)))?;
    }
    CONTEXTS.get_or_init(|| contexts);
    Ok(())
}

/// Counting follows recording.
pub(crate) fn switch(on: bool) {
    for context in CONTEXTS.get().into_iter().flatten() {
        let outcome = if on { context.start() } else { context.stop() };
        if outcome == Err(Error::ContextConflict) && !IS_DONE.load(Relaxed) {
            lose("counter values", "a tool was counting kernels, and only one can at a time");
        }
    }
}

fn count_kernels(
    recorder: &'static Context,
    settings: &'static Counting,
    naming: Naming,
) -> Result<&'static Context, Error> {
    let (context, chooser) = (recorder.sibling()?, Chooser::new(recorder, settings, naming)?);
    let plan =
        move |device| KERNEL_PLANS.get(device, || Planned::kernels(device, settings))?.as_ref();
    let choose = move |event: &Event, choice: &mut Choice| {
        let Detail::Kernel(kernel) = event.detail() else { return };
        match chooser.judge(event.name(), kernel) {
            Verdict::Count { variant, turn } => {
                let planned = kernel.device.and_then(plan);
                if let Some((set, round)) = planned.and_then(|planned| planned.pass(turn)) {
                    *choice = Choice::of(set, choice::hash((variant, round)));
                }
            }
            Verdict::Skip => {}
            // Lets the back ends go back to plain tracing.
            Verdict::Done => {
                IS_DONE.store(true, Relaxed);
                let _ = context.stop();
            }
        }
    };
    let report = move |readings: &Readings, (): &mut ()| {
        if let Some(Detail::Kernel(kernel)) = readings.kernel().map(Event::detail)
            && let Some(planned) = kernel.device.and_then(plan)
        {
            send(planned, readings, kernel.dispatch_id);
        }
    };
    context.count_dispatches(Hook::new(choose), Hook::new(report))?;
    Ok(context)
}

fn count_devices(
    recorder: &'static Context,
    settings: &'static Counting,
) -> Result<&'static Context, Error> {
    let context = recorder.sibling()?;
    let plan =
        move |device| SAMPLE_PLANS.get(device, || Planned::samples(device, settings))?.as_ref();
    let choose = move |&device: &&'static Device, choice: &mut Choice| {
        if let Some((set, _)) = plan(device).and_then(|planned| planned.pass(0)) {
            *choice = Choice::of(set, 0);
        }
    };
    let report = move |readings: &Readings, (): &mut ()| {
        if let Some(planned) = plan(readings.set.raw().device) {
            send(planned, readings, readings.end.0);
        }
    };
    context.count_devices(Hook::new(choose), Hook::new(report))?;
    Ok(context)
}

fn send(planned: &Planned, readings: &Readings, of: u64) {
    let Some(pass) = planned.pass_of(readings) else { return };
    let head = Values { plan: planned.id, pass, of, round: readings.tag };
    let what = Dropped::Counters;
    writers::with(what, |local| {
        if !local.plans_sent.contains(&planned.id) {
            if !local.writer.send_plan(what, &planned.json) {
                return;
            }
            local.plans_sent.push(planned.id);
        }
        local.writer.send_values(what, &head, readings.values());
    });
}

/// A back end without counters never asks about them, so only its kernels show what is missing.
fn check_offer(event: &Event, _: &mut u64) {
    static CHECKED: PerDevice<()> = PerDevice::new();
    if let Detail::Kernel(kernel) = event.detail()
        && let Some(device) = kernel.device
    {
        let check = || counters_of(device).map_or_else(|it| lose("counters", &it.message), drop);
        CHECKED.get(device, check);
    }
}

/// Says at once what the trace will lack, since the run may be long, and notes it in the trace.
fn lose(what: &str, reason: &str) {
    warn(format_args!("{what} will be missing, because {reason}"));
    recorder::write(Dropped::Other, |chunk| {
        let (what, reason) = (chunk.text(what.as_bytes())?, chunk.text(reason.as_bytes())?);
        chunk.put(0, &record::Loss { count: 0, what, reason, padding: 0 }, None)
    });
}
