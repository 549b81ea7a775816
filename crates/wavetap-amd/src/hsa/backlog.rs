//! Work that is on a device, and its way from there to the tools.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Acquire};
use std::sync::{Arc, Mutex};

use wavetap_engine::lock;
use wavetap_model::{Kernel, Ticks, Transfer};

use super::clock::Conversion;
use super::counting::Counted;
use super::functions::{Handle, SUCCESS, Times};
use super::signal::Use;
use super::symbols::Symbol;
use super::{Origin, Session};

/// A queue's kernels finish nearly in order. This many may be overtaken and hold nothing up.
const KERNELS_OVERTAKEN: usize = 16;

pub(super) enum Work {
    Kernel {
        agent: Handle,
        symbol: Arc<Symbol>,
        kernel: Kernel,
        facts: crate::DispatchFacts,
        counted: Option<Box<Counted>>,
    },
    /// `is_over` is set once ROCr's thread is done with the signal.
    Copy { transfer: Transfer, is_over: Arc<AtomicBool> },
}

pub(super) struct Pending {
    origin: Arc<Origin>,
    work: Work,
    signal: Handle,
    /// The program's signal, which ours took the place of; zero if it gave none.
    replaced: Handle,
    submitted: Ticks,
    /// When it was seen to be finished. Unknown if it never was.
    seen: Ticks,
}

impl Pending {
    pub(super) fn new(origin: Arc<Origin>, work: Work, signal: Handle, replaced: Handle) -> Self {
        Self { origin, work, signal, replaced, submitted: Ticks::now(), seen: Ticks::UNKNOWN }
    }

    fn is_finished(&self, session: &Session) -> bool {
        match &self.work {
            // SAFETY: the signal is ours, and HSA is up.
            Work::Kernel { .. } => unsafe {
                (session.real.hsa_signal_load_scacquire)(self.signal) < 1
            },
            Work::Copy { is_over, .. } => is_over.load(Acquire),
        }
    }

    /// Gives up the signal of finished work, for the times in it.
    fn redeem(&self, session: &Session) -> Option<Times> {
        let (real, signal, mut times) = (&session.real, self.signal, Times::default());
        // SAFETY: the signal is ours, and HSA is up.
        let (status, usage) = unsafe {
            match self.work {
                Work::Kernel { agent, .. } => (
                    (real.hsa_amd_profiling_get_dispatch_time)(agent, signal, &mut times),
                    Use::Polled,
                ),
                Work::Copy { .. } => {
                    ((real.hsa_amd_profiling_get_async_copy_time)(signal, &mut times), Use::Awaited)
                }
            }
        };
        let times = (status == SUCCESS).then_some(times);
        session.signals.repay(signal, self.replaced, times);
        session.return_signal(usage, signal);
        times
    }

    pub(super) fn report(self, session: &Session, clock: &Conversion) {
        // The signal of work that was given up may yet be written, and is not used again.
        let times = self.seen.known().and_then(|_| self.redeem(session));
        let interval = times.and_then(|times| clock.interval(times, self.submitted, self.seen));
        let (start, end) = interval.unwrap_or_default();
        let launch = &self.origin.launch;
        match self.work {
            Work::Kernel { symbol, kernel, facts, counted, .. } => facts.during(|| match counted {
                Some(counted) => counted.report(launch, &symbol.name, (start, end), &kernel),
                None => launch.kernel(&symbol.name, start, end, &kernel),
            }),
            Work::Copy { transfer, .. } => launch.copy(start, end, &transfer),
        }
    }
}

/// The work of a queue, or the copies, oldest first.
#[derive(Default)]
pub(super) struct Backlog(Mutex<VecDeque<Pending>>);

impl Backlog {
    pub(super) fn push(&self, pending: Pending) {
        lock(&self.0).push_back(pending);
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// Moves what has finished to the session's list, looking past `overtaken` that have not.
    fn settle(&self, session: &Session, overtaken: usize) {
        let mut running = lock(&self.0);
        if running.is_empty() {
            return;
        }
        let mut finished = lock(&session.finished);
        let (first, mut index) = (finished.len(), 0);
        while let Some(pending) = running.get(index).filter(|_| index <= overtaken) {
            match pending.is_finished(session) {
                true => finished.extend(running.remove(index)),
                false => index += 1,
            }
        }
        let now = Ticks::now();
        finished[first..].iter_mut().for_each(|pending| pending.seen = now);
    }

    /// Moves everything to the session's list. What has not finished will have no times.
    pub(super) fn abandon(&self, session: &Session) {
        self.settle(session, usize::MAX);
        let rest = std::mem::take(&mut *lock(&self.0));
        lock(&session.finished).extend(rest);
    }
}

impl Session {
    /// Notes what has finished by now. At the end of a wait, that keeps the work that was waited for
    /// from ending after it, and costs the program far less than reporting it would.
    pub(crate) fn settle(&self) {
        self.queues().iter().for_each(|queue| queue.backlog.settle(self, KERNELS_OVERTAKEN));
        // There are several copy engines.
        self.copies.settle(self, usize::MAX);
    }
}
