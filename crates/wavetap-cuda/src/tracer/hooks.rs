//! Switches CUPTI's hooks on when someone first needs them, and off again where that is safe.
//!
//! Callbacks never go off: a thread that is inside such a call at that moment has no callbacks and
//! no records ever after. The records of kernels and copies, which cost the most, go off in a
//! [`Lull`] a little after a stop.
//!
//! A memset runs as a kernel. Once kernels' records have gone off it is never timed without them,
//! and CUPTI crashes if they come on during one. So they come on before copies', and go off after.

use std::sync::atomic::{AtomicU32, Ordering::*};
use std::sync::{Mutex, OnceLock};

use wavetap_engine::{Operation, Runtime, lock};
use wavetap_model::Kind;

use super::Tracer;
use super::lane::OpenCall;
use super::lull::Lull;
use super::seam::Seam;
use crate::calls::{Callback, Class};
use crate::cupti::Subscriber;
use crate::library::call;
use crate::{Error, arguments, sys};

/// The activity records behind each kind of event, in the order in which they come on.
const ACTIVITIES: [(Kind, &[u32]); 3] = [
    (Kind::KERNEL, &[sys::KERNEL]),
    (Kind::COPY, &[sys::MEMCPY, sys::PEER_MEMCPY, sys::MEMSET]),
    (Kind::ALLOCATION, &[sys::MEMORY]),
];

/// One of CUPTI's callbacks, and our side of it.
pub(super) struct Hook {
    pub(super) callback: Callback,
    pub(super) operation: &'static Operation,
    pub(super) returns_status: bool,
    signature: OnceLock<&'static str>,
}

impl Hook {
    #[inline]
    pub(super) fn position(&self) -> u32 {
        position(self.callback.domain, self.callback.id) as u32
    }

    pub(super) fn signature(&self) -> &'static str {
        self.signature.get_or_init(|| arguments::signature(self.callback.full_name))
    }
}

pub(super) struct Hooks {
    /// CUPTI's handle, which any thread may use.
    subscriber: usize,
    /// By [`position`].
    hooks: Vec<Option<Hook>>,
    /// Bit `k` is set while the records of `Kind(k)` are on.
    recording: AtomicU32,
    pub(super) seam: Seam,
    pub(super) lull: Lull,
    state: Mutex<State>,
}

struct State {
    /// By [`position`].
    enabled: Vec<bool>,
    /// Kernels' records were on and not needed at the last sweep.
    is_idle: bool,
    /// Kernels' records are off for the sake of counters, though they count as on.
    is_suspended: bool,
    /// Reported later, since no tool's code may run under the lock.
    failures: Vec<Error>,
}

fn position(domain: u32, id: u32) -> usize {
    2 * id as usize + usize::from(domain == sys::RUNTIME_API)
}

fn bit(kind: Kind) -> u32 {
    1 << kind.0
}

impl Hooks {
    pub(super) fn new(subscriber: Subscriber, runtime: &'static Runtime, all: &[Callback]) -> Self {
        let mut hooks = Vec::new();
        for &callback in all {
            let operations = runtime.operations();
            let Ok(index) = operations.binary_search_by_key(&callback.name, |it| it.name()) else {
                continue;
            };
            let at = position(callback.domain, callback.id);
            hooks.resize_with(hooks.len().max(at + 1), || None);
            hooks[at] = Some(Hook {
                callback,
                operation: &operations[index],
                returns_status: callback.returns_status(),
                signature: OnceLock::new(),
            });
        }
        let state = Mutex::new(State {
            enabled: vec![false; hooks.len()],
            is_idle: false,
            is_suspended: false,
            failures: Vec::new(),
        });
        Self {
            subscriber: subscriber as usize,
            hooks,
            recording: AtomicU32::new(0),
            seam: Seam::new(),
            lull: Lull::default(),
            state,
        }
    }

    #[inline]
    pub(super) fn get(&self, domain: u32, id: u32) -> Option<&Hook> {
        // A guest may have switched on other domains.
        self.hooks.get(position(domain, id)).filter(|_| domain <= sys::RUNTIME_API)?.as_ref()
    }

    pub(super) fn subscriber(&self) -> Subscriber {
        self.subscriber as Subscriber
    }

    /// Whether CUPTI makes records of any of these kinds.
    #[inline]
    pub(super) fn is_recording_any(&self, kinds: &[Kind]) -> bool {
        let recording = self.recording.load(Acquire);
        kinds.iter().any(|&kind| recording & bit(kind) != 0)
    }

    /// On the worker: runs `act` while no call that leaves records is open, if that comes soon.
    pub(super) fn in_lull(
        &self,
        mut open_calls: impl FnMut() -> Vec<OpenCall>,
        act: impl FnOnce(),
    ) {
        let is_launch = |call: &OpenCall| {
            let hook = self.hooks.get(call.hook as usize).and_then(Option::as_ref);
            hook.is_some_and(|hook| hook.callback.class.leaves_records())
        };
        self.lull.run(|| open_calls().iter().any(is_launch), act);
    }

    fn needed(&self) -> impl Iterator<Item = &Hook> {
        let hooks = || self.hooks.iter().flatten();
        // Work is hooked by class, so that a driver call is folded into the runtime call around it
        // whoever listens to which.
        let wanted = hooks().filter(|hook| hook.operation.site.is_wanted());
        let classes = wanted.fold(0, |bits, hook| bits | 1 << hook.callback.class as u32);
        hooks().filter(move |hook| match hook.callback.class {
            class if class.shapes_graphs() => true,
            Class::Other => hook.operation.site.is_wanted(),
            class if classes & 1 << class as u32 != 0 => true,
            // A graph seldom allocates, and a paused start should not pay for each replay. A lull
            // must know of memsets, even if only kernels are wanted.
            Class::Graph | Class::Copy => self.is_recording_any(&[Kind::KERNEL, Kind::COPY]),
            class => self.is_recording_any(class.kinds()),
        })
    }
}

impl Tracer {
    fn needs_records(&self, kind: Kind) -> bool {
        let is_wanted = |kind| self.runtime.site(kind).is_wanted();
        is_wanted(kind) || (kind == Kind::KERNEL && is_wanted(Kind::COPY))
    }

    /// Records come on before callbacks, so that no launch is seen whose work is not.
    pub(super) fn switch_hooks_on(&self) {
        let hooks = &self.hooks;
        let mut state = lock(&hooks.state);
        let mut is_resuming = false;
        for (kind, activities) in ACTIVITIES {
            if !self.needs_records(kind) {
                continue;
            }
            state.is_idle &= kind != Kind::KERNEL;
            if hooks.is_recording_any(&[kind]) {
                continue;
            }
            if !is_resuming && self.devices.get().is_some() {
                is_resuming = true;
                hooks.seam.begin();
            }
            // SAFETY: the call takes only a kind.
            let enable = |&activity| unsafe { call!(self.cupti, cuptiActivityEnable(activity)) };
            let is_suspended = kind == Kind::KERNEL && state.is_suspended;
            match activities.iter().filter(|_| !is_suspended).try_for_each(enable) {
                Ok(()) => _ = hooks.recording.fetch_or(bit(kind), Release),
                Err(error) => state.failures.push(error),
            }
        }
        hooks.needed().for_each(|hook| self.enable_callback(&mut state, hook));
        if is_resuming {
            hooks.seam.end();
        }
    }

    /// On the worker: switches off the records of kernels and copies if nobody has needed them since
    /// the last sweep, and reports what could not be switched on.
    pub(super) fn sweep_hooks(&self, open_calls: impl FnMut() -> Vec<OpenCall>) {
        let hooks = &self.hooks;
        let mut state = lock(&hooks.state);
        let is_idle = hooks.is_recording_any(&[Kind::KERNEL]) && !self.needs_records(Kind::KERNEL);
        if std::mem::replace(&mut state.is_idle, is_idle) && is_idle {
            hooks.in_lull(open_calls, || self.switch_work_off());
        }
        let failures = std::mem::take(&mut state.failures);
        drop(state);
        failures.iter().for_each(|error| self.runtime.lose("CUDA events", 0, &error.to_string()));
    }

    fn switch_work_off(&self) {
        let [(_, kernels), (_, copies), _] = ACTIVITIES;
        for &activity in copies.iter().chain(kernels).filter(|&&it| !self.guest.needs_records(it)) {
            // SAFETY: the call takes only a kind.
            let _ = unsafe { call!(self.cupti, cuptiActivityDisable(activity)) };
        }
        self.hooks.recording.fetch_and(!(bit(Kind::KERNEL) | bit(Kind::COPY)), Release);
    }

    /// Lets a guest `switch` a kind of record, unless that is ours to switch just now.
    pub(super) fn unless_ours(&self, activity: u32, switch: impl FnOnce() -> i32) -> i32 {
        let state = lock(&self.hooks.state);
        let mut kinds = ACTIVITIES.iter().filter(|(_, activities)| activities.contains(&activity));
        let is_ours = kinds.any(|&(kind, _)| self.hooks.is_recording_any(&[kind]));
        if is_ours || (activity == sys::KERNEL && state.is_suspended) { 0 } else { switch() }
    }

    pub(super) fn suspend_kernel_records(&self, suspend: bool) -> Result<(), Error> {
        let mut state = lock(&self.hooks.state);
        state.is_suspended = suspend;
        // SAFETY: the calls take only a kind.
        unsafe {
            match (self.hooks.is_recording_any(&[Kind::KERNEL]), suspend) {
                (false, _) => Ok(()),
                (true, true) => call!(self.cupti, cuptiActivityDisable(sys::KERNEL)),
                (true, false) => call!(self.cupti, cuptiActivityEnable(sys::KERNEL)),
            }
        }
    }

    pub(super) fn hear_of_ending_contexts(&self) -> Result<(), Error> {
        let subscriber = self.hooks.subscriber as Subscriber;
        // SAFETY: the subscriber is ours for the life of the process.
        unsafe {
            call!(self.cupti, cuptiEnableCallback(1, subscriber, sys::RESOURCE, sys::CONTEXT_ENDS))
        }
    }

    fn enable_callback(&self, state: &mut State, hook: &Hook) {
        let Callback { domain, id, .. } = hook.callback;
        if !std::mem::replace(&mut state.enabled[position(domain, id)], true) {
            let subscriber = self.hooks.subscriber();
            // SAFETY: the subscriber is ours for the life of the process.
            let set = unsafe { call!(self.cupti, cuptiEnableCallback(1, subscriber, domain, id)) };
            state.failures.extend(set.err());
        }
    }
}
