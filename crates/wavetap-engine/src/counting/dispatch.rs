//! Dispatch counting: a tool picks the counters of each kernel at its launch.
//!
//! The service listens to kernels like any other, so a launch knows its context and that context's
//! external id. Its sink does nothing; the back end asks for the rest with [`Launch::count`].

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavetap_model::{Detail, Event, ExternalId, Kernel, Kind, Phase, Ticks};

use super::raw::{Choice, Readings};
use super::set::CounterSet;
use super::{Counts, Use};
use crate::launch::dispatch_id_of;
use crate::{Context, Error, Filter, Hook, Launch, Runtime, Sink};

/// Whether a dispatch-counting context is running.
pub(super) static IS_COUNTING: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub(crate) struct Hooks {
    choose: Hook<Event, Choice>,
    report: Hook<Readings, ()>,
}

impl Context {
    /// Asks `choose` at each launch which set to count, and gives the values to `report`.
    pub fn count_dispatches(
        &'static self,
        choose: Hook<Event, Choice>,
        report: Hook<Readings, ()>,
    ) -> Result<(), Error> {
        self.set_counts(Counts::Dispatches(Hooks { choose, report }))?;
        self.subscribe(Filter::new(Kind::KERNEL), Sink::Counting)
    }
}

impl Runtime {
    /// Whether [`Launch::count`] may give something. [`Backend::listeners_changed`] tells when that
    /// changes.
    ///
    /// [`Backend::listeners_changed`]: crate::Backend::listeners_changed
    #[inline]
    pub fn counts_dispatches(&self) -> bool {
        IS_COUNTING.load(Relaxed)
    }
}

/// A kernel that is to be counted. It goes to [`Launch::counted_kernel`] in the end.
#[must_use = "the values are reported through this"]
pub struct Counting {
    set: &'static CounterSet,
    context: &'static Context,
    hooks: Hooks,
    external: ExternalId,
    tag: u64,
    dispatch_id: u64,
}

impl Counting {
    /// What to count.
    pub fn set(&self) -> &'static CounterSet {
        self.set
    }

    /// What [`CounterSource::prepare`](super::CounterSource::prepare) gave for the set.
    pub fn prepared<T: Any>(&self) -> Option<&'static T> {
        self.set.prepared()
    }
}

impl Launch {
    /// Asks whether to count the kernel that the calling thread is launching. `kernel` has its
    /// device and, where they are known, its geometry and `code_id`. While nobody counts this is one
    /// load; test [`Runtime::counts_dispatches`] first if the arguments cost something to find.
    #[inline]
    pub fn count(&self, name: &[u8], kernel: &Kernel) -> Option<Counting> {
        if IS_COUNTING.load(Relaxed) { self.ask(name, kernel) } else { None }
    }

    #[cold]
    fn ask(&self, name: &[u8], kernel: &Kernel) -> Option<Counting> {
        let (context, external) = self.counting_context()?;
        let (Counts::Dispatches(hooks), device) = (context.counts.get()?, kernel.device?) else {
            return None;
        };
        let dispatch_id = dispatch_id_of(kernel);
        let kernel = Kernel { dispatch_id, ..*kernel };
        let mut choice = Choice::default();
        let unknown = Ticks::UNKNOWN;
        self.with_event(0, name, unknown, unknown, Detail::Kernel(&kernel), |event| {
            (event.phase, event.external) = (Phase::Enter, external);
            context.tool.run(&hooks.choose, event, &mut choice);
        });
        let set = choice.set()?;
        if !std::ptr::eq(set.device(), device) || set.usage() != Use::Dispatches {
            let reason = "a tool chose a set that was made for another device or for samples";
            self.runtime().lose("counter values", 1, reason);
            return None;
        }
        Some(Counting { set, context, hooks: *hooks, external, tag: choice.tag, dispatch_id })
    }

    /// Reports a kernel as [`kernel`](Self::kernel) does, and its counters under the same dispatch
    /// id. Any thread may call it.
    ///
    /// `values` are those of [`CounterSet::measured`] one after another, each in the order of its
    /// shape, with NaN for one that is unavailable. The kernel is then marked as serialised. If it
    /// could not be counted, give the reason instead, as a clause that can follow "because".
    pub fn counted_kernel(
        &self,
        name: &[u8],
        start: Ticks,
        end: Ticks,
        kernel: &Kernel,
        counting: Counting,
        values: Result<&[f64], &str>,
    ) {
        let Counting { set, context, hooks, external, tag, dispatch_id } = counting;
        let serialised = kernel.serialised || values.is_ok();
        let kernel = Kernel { dispatch_id, serialised, ..*kernel };
        self.report(0, name, start, end, Detail::Kernel(&kernel));
        let values = match values.and_then(|measured| set.evaluate(measured)) {
            Ok(values) => values,
            Err(reason) => return self.runtime().lose("counter values", 1, reason),
        };
        self.with_event(0, name, start, end, Detail::Kernel(&kernel), |event| {
            event.external = external;
            let readings = Readings::new(set, &values, start..end, Some(event), tag);
            context.tool.run(&hooks.report, &readings, &mut ());
        });
    }
}
