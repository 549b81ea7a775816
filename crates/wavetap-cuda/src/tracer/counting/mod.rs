//! Counts kernels, from the driver's launch calls.
//!
//! The range profiler takes every kernel of a context while it runs, and the code that CUPTI adds
//! for kernels' records would be counted too. So those records are off during a batch, and a counted
//! kernel's row is made here. While anyone counts, launches pass a gate one at a time, and one that
//! is not counted first ends the batch and brings the records back. So does a memset, which has no
//! times without them.

mod launch;
mod profiler;

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::sync::{Mutex, MutexGuard, Once, PoisonError, RwLock, RwLockWriteGuard, TryLockError};
use std::time::{Duration, Instant};

use wavetap_engine::{Launch, as_tool, contain, lock, warn};

use self::launch::{Candidate, Known};
use self::profiler::Profiler;
use super::callback::is_capturing;
use super::hooks::Hook;
use super::worker::{EXIT_PATIENCE, Flush};
use super::{Tracer, tracer};
use crate::calls::Class;
use crate::counters;
use crate::sys::CallbackData;

#[derive(Default)]
pub(super) struct Counter {
    /// The profiler has something to undo.
    is_active: AtomicBool,
    /// The process is exiting.
    is_over: AtomicBool,
    gate: Mutex<Profiler>,
    /// Waiting for a context would spoil a stream's capture, so none may begin meanwhile.
    no_capture: RwLock<()>,
    known: Mutex<Known>,
}

/// A call that is inside the gate.
struct Inside {
    gate: MutexGuard<'static, Profiler>,
    counted: Option<(Launch, Candidate)>,
    _capture: Option<RwLockWriteGuard<'static, ()>>,
}

thread_local! {
    static INSIDE: Cell<Option<ManuallyDrop<Inside>>> = const { Cell::new(None) };
    /// Whether this thread has the gate, for a call or otherwise.
    static HAS_GATE: Cell<bool> = const { Cell::new(false) };
}

/// Has counting end at exit before the libraries that were loaded or first used so far are torn
/// down. Handlers run in reverse order, so the tracer's own comes too late for those.
pub(crate) fn end_counting_before_teardown() {
    extern "C" fn at_exit() {
        contain(|| {
            let tracer = tracer().filter(|it| !it.counter.is_over.swap(true, SeqCst))?;
            as_tool(counters::end_sampling);
            tracer.counter.is_active.load(SeqCst).then(|| tracer.flush(Flush::Finished))
        });
    }
    // SAFETY: the handler is a plain function of a library that is never unloaded.
    unsafe { libc::atexit(at_exit) };
}

impl Tracer {
    /// Whether the driver's launches must pass the gate.
    #[inline]
    pub(super) fn is_gated(&self) -> bool {
        self.runtime.counts_dispatches() || self.counter.is_active.load(Relaxed) || HAS_GATE.get()
    }

    fn is_counting_over(&self) -> bool {
        self.counter.is_over.load(SeqCst) || self.is_closed.load(Relaxed)
    }

    /// At the start of a driver call that launches a kernel, a graph or a memset, or begins a
    /// capture. Gives `launch` back unless its kernel will be counted, and so reported from here.
    #[cold]
    pub(super) fn enter_gate(
        &'static self,
        hook: &Hook,
        data: &CallbackData,
        launch: Option<Launch>,
    ) -> Option<Launch> {
        // The last call's exit may never have been heard of.
        self.leave_gate(false);
        if HAS_GATE.get() || (self.is_counting_over() && !self.counter.is_active.load(SeqCst)) {
            return launch;
        }
        if hook.callback.class == Class::Graph && self.runtime.counts_dispatches() {
            static SAID: Once = Once::new();
            SAID.call_once(|| {
                warn(format_args!("the kernels of CUDA graphs are timed but not counted"));
            });
        }
        let no_capture = &self.counter.no_capture;
        let may_count = !is_capturing() && !self.is_counting_over();
        let chosen =
            launch.as_ref().filter(|_| may_count).and_then(|it| self.choose(hook, data, it));
        // Earlier work may be waiting for a launch of another thread, so this comes before the gate.
        let waited = chosen.as_ref().and_then(|_| {
            let _no_capture = no_capture.read();
            (!is_capturing()).then(|| self.driver.synchronize())
        });
        let chosen = chosen
            .filter(|_| waited.unwrap_or(Ok(())).map_err(|error| self.lose_values(&error)).is_ok());
        let capture = (hook.callback.class == Class::BeginCapture)
            .then(|| no_capture.write().unwrap_or_else(PoisonError::into_inner));

        let mut gate = lock(&self.counter.gate);
        HAS_GATE.set(true);
        let (counted, launch) = match (contain(|| gate.admit(self, chosen)).flatten(), launch) {
            (Some(candidate), Some(launch)) => (Some((launch, candidate)), None),
            (_, launch) => (None, launch),
        };
        INSIDE.set(Some(ManuallyDrop::new(Inside { gate, counted, _capture: capture })));
        launch
    }

    /// At the end of such a call.
    #[cold]
    pub(super) fn leave_gate(&self, has_run: bool) {
        let Some(inside) = INSIDE.take() else { return };
        let Inside { mut gate, mut counted, _capture } = ManuallyDrop::into_inner(inside);
        drop(_capture);
        // Were this to fail, other threads must still get through. A launch that failed is dropped
        // outside, since that tells tools.
        contain(|| counted.is_some().then(|| gate.launched(self, counted.take_if(|_| has_run))));
        self.open_gate(gate);
    }

    /// Reports what has been counted. No tool's code runs inside the gate.
    fn open_gate(&self, mut gate: MutexGuard<'_, Profiler>) {
        let outcomes = gate.take_outcomes();
        self.counter.is_active.store(gate.is_active(), SeqCst);
        drop(gate);
        HAS_GATE.set(false);
        outcomes.into_iter().for_each(|outcome| outcome.report(self));
    }

    /// On the worker: ends a batch that is due, or if a flush was `asked` for, any batch. Once nobody
    /// counts, it gives the hardware back.
    pub(super) fn settle_counting(&self, asked: Option<Flush>) {
        let began = Instant::now();
        let mut gate = loop {
            if !self.counter.is_active.load(SeqCst) {
                return;
            }
            match self.counter.gate.try_lock() {
                Ok(gate) => break gate,
                Err(TryLockError::Poisoned(poisoned)) => break poisoned.into_inner(),
                Err(_) if asked.is_none() => return,
                Err(_) if began.elapsed() < EXIT_PATIENCE => {
                    std::thread::sleep(Duration::from_micros(100));
                }
                Err(_) if asked == Some(Flush::Everything) => {
                    let reason = "recording ended while one of their batch was being counted";
                    return self.runtime.lose("kernels", 0, reason);
                }
                Err(_) => return,
            }
        };
        HAS_GATE.set(true);
        if (self.is_counting_over() || !self.runtime.counts_dispatches()) && !is_capturing() {
            gate.release(self, |_| true);
        } else if asked.is_some() || gate.is_batch_due() {
            gate.end_batch(self);
        }
        self.open_gate(gate);
    }

    /// A session must not outlive its context.
    pub(super) fn context_ends(&self, context: *mut c_void) {
        if self.counter.is_active.load(SeqCst) && !HAS_GATE.replace(true) {
            let mut gate = lock(&self.counter.gate);
            gate.release(self, |it| it == context);
            self.open_gate(gate);
        }
    }

    fn lose_values(&self, reason: &dyn std::fmt::Display) {
        self.runtime.lose("counter values", 1, &reason.to_string());
    }
}
