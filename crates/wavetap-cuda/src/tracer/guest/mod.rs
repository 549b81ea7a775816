//! Shares CUPTI with a profiler inside the program, such as `torch.profiler`.
//!
//! CUPTI has one subscriber, one pair of buffer callbacks and one clock, and a second client would
//! be refused the first and take the others. So the probe stands in for the functions that set
//! them, and serves the *guest* from ours. While the guest records, CUPTI fills its buffers, and we
//! read each on its way back. We do not flush then, since a guest may allow itself few buffers.

mod clock;
mod entry;

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use wavetap_engine::{contain, lock};

use self::clock::Clock;
pub(super) use self::entry::came_first;
use super::worker::Flush;
use super::{Tracer, tracer};
use crate::cupti::{Lend, OnCallback, TakeBack};

/// How long a guest that has stopped gets to flush its own buffers.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Guest {
    is_subscribed: AtomicBool,
    subscription: RwLock<Option<Subscription>>,
    /// Never held during a call into CUPTI or into the guest.
    activity: Mutex<Activity>,
}

struct Subscription {
    callback: OnCallback,
    argument: usize,
    /// Domains and ids.
    enabled: BTreeSet<(u32, u32)>,
}

#[derive(Default)]
struct Activity {
    buffers: Option<(Lend, TakeBack)>,
    clock: Option<Clock>,
    kinds: BTreeSet<u32>,
    stopped_at: Option<Instant>,
    /// The process is exiting, and the guest's destructors are about to run.
    is_leaving: bool,
}

impl Guest {
    /// Passes a callback on, if the guest asked for it.
    #[inline]
    pub(super) fn call_back(&self, domain: u32, id: u32, data: *const c_void) {
        if self.is_subscribed.load(Relaxed)
            && let Some((callback, argument)) = self.listener(domain, id)
        {
            // SAFETY: this is the call that CUPTI would have made.
            unsafe { callback(argument as *mut c_void, domain, id, data) };
        }
    }

    #[cold]
    fn listener(&self, domain: u32, id: u32) -> Option<(OnCallback, usize)> {
        let subscription = self.subscription.read().unwrap_or_else(PoisonError::into_inner);
        let it = subscription.as_ref().filter(|it| it.enabled.contains(&(domain, id)))?;
        Some((it.callback, it.argument))
    }

    pub(super) fn needs_records(&self, kind: u32) -> bool {
        lock(&self.activity).kinds.contains(&kind)
    }

    /// Whether flushing is the guest's business just now.
    pub(super) fn is_recording(&self) -> bool {
        let activity = lock(&self.activity);
        let has_just_stopped = activity.stopped_at.is_some_and(|at| at.elapsed() < GRACE);
        activity.lender().is_some() || (has_just_stopped && !activity.is_leaving)
    }

    /// The guest's own callback for buffers, while it records.
    pub(super) fn lender(&self) -> Option<Lend> {
        lock(&self.activity).lender()
    }

    /// Gives the guest a buffer of its own back, with the times of its `records` on its own clock.
    ///
    /// # Safety
    /// The arguments must be CUPTI's, and `records` the offsets of those in the buffer.
    pub(super) unsafe fn hand_back(
        &self,
        (context, stream): (*mut c_void, u32),
        (start, bytes, used_bytes): (*mut u8, usize, usize),
        records: &[usize],
    ) {
        let activity = lock(&self.activity);
        let (buffers, clock) = (activity.buffers, activity.clock);
        drop(activity);
        // SAFETY: as for this function.
        unsafe {
            if let Some(clock) = clock {
                clock.convert(records.iter().map(|&offset| start.add(offset)));
            }
            if let Some((_, take_back)) = buffers {
                take_back(context, stream, start, bytes, used_bytes);
            }
        }
    }

    fn change_subscription<T>(&self, change: impl FnOnce(&mut Option<Subscription>) -> T) -> T {
        let mut subscription = self.subscription.write().unwrap_or_else(PoisonError::into_inner);
        let result = change(&mut subscription);
        self.is_subscribed.store(subscription.is_some(), Relaxed);
        result
    }
}

impl Activity {
    fn lender(&self) -> Option<Lend> {
        let (lend, _) = self.buffers.filter(|_| !self.kinds.is_empty() && !self.is_leaving)?;
        Some(lend)
    }
}

impl Tracer {
    fn guest_registers(&self, buffers: (Lend, TakeBack)) {
        let is_first = self.change_guest(|activity| activity.buffers.replace(buffers).is_none());
        if is_first {
            // Registered after the guest's objects were made, so it runs before they are destroyed.
            // SAFETY: the handler is a plain function of a library that is never unloaded.
            unsafe { libc::atexit(at_exit) };
        }
    }

    /// Changes what the guest records. If it begins, our open buffer is closed, so that its first
    /// records go into its own.
    fn change_guest<T>(&self, change: impl FnOnce(&mut Activity) -> T) -> T {
        let mut activity = lock(&self.guest.activity);
        let was_recording = activity.lender().is_some();
        activity.clock.get_or_insert_with(Clock::unix);
        let result = change(&mut activity);
        let is_recording = activity.lender().is_some();
        if was_recording && !is_recording {
            activity.stopped_at = Some(Instant::now());
        }
        drop(activity);
        if is_recording && !was_recording {
            let _ = self.cupti.flush(false);
        }
        result
    }
}

/// CUPTI must not keep a buffer that the guest is about to free.
extern "C" fn at_exit() {
    contain(|| {
        let tracer = tracer()?;
        tracer.change_guest(|activity| activity.is_leaving = true);
        tracer.buffers.any_of_guest().then(|| tracer.flush(Flush::Everything))
    });
}
