//! What runs on the program's threads, around each hooked call.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use wavetap_engine::{Call, Launch, contain, in_tool};
use wavetap_model::{Arguments, Kind};

use super::expected::Launching;
use super::hooks::Hook;
use super::lane::{Lane, MAX_DEPTH, Notice, OpenCall};
use super::worker::Flush;
use super::{Tracer, tracer};
use crate::calls::Class;
use crate::sys::{self, CallbackData};

/// A call that waits for its exit.
struct Open {
    /// Its id is CUPTI's, which a runtime call shares with the driver calls inside it.
    identity: OpenCall,
    call: Option<Call>,
    /// Whether the worker was told to expect its records.
    launches: bool,
}

/// Has no destructor, so it can be used to the very end of the thread.
struct Thread {
    /// The id of the latest runtime call that does work. A driver call that does work under the
    /// same id is that call seen a second time, and is left out.
    runtime_work: Cell<u32>,
    launching: Cell<Option<Launching>>,
    depth: Cell<usize>,
    /// Never borrowed while a tool's code runs.
    lane: RefCell<ManuallyDrop<Option<Lane>>>,
    open: [Cell<Option<Open>>; MAX_DEPTH],
    /// While kernels are counted, a launch waits here with its id until the driver's call shows
    /// whether it is the worker's.
    held: RefCell<ManuallyDrop<Option<(u32, Launch)>>>,
}

/// Closes the thread's lane when the thread ends.
struct LaneCloser;

impl Drop for LaneCloser {
    fn drop(&mut self) {
        THREAD.with(|thread| thread.lane.try_borrow_mut().map(|mut lane| lane.take()).ok());
    }
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            runtime_work: Cell::new(0),
            launching: Cell::new(None),
            depth: Cell::new(0),
            lane: RefCell::new(ManuallyDrop::new(None)),
            open: [const { Cell::new(None) }; MAX_DEPTH],
            held: RefCell::new(ManuallyDrop::new(None)),
        }
    };
    static LANE_CLOSER: LaneCloser = const { LaneCloser };
}

/// How many streams are being captured into graphs. Launches into those run nothing, so while
/// there are any, the driver is asked about the stream of each launch.
static CAPTURES: AtomicI32 = AtomicI32::new(0);

pub(super) unsafe extern "C" fn on_callback(
    _: *mut c_void,
    domain: u32,
    id: u32,
    data: *const c_void,
) {
    contain(|| {
        let tracer = tracer()?;
        tracer.guest.call_back(domain, id, data);
        if domain == sys::RESOURCE {
            // SAFETY: this is what CUPTI passes in the domain of resources.
            return tracer.on_resource(id, unsafe { data.cast::<sys::ResourceData>().as_ref() });
        }
        let hook = tracer.hooks.get(domain, id)?;
        // SAFETY: this is what CUPTI passes in the two domains of calls. The thread's state has no
        // destructor, so it lasts as long as the thread.
        let (data, thread) =
            unsafe { (data.cast::<CallbackData>().as_ref()?, &*THREAD.with(std::ptr::from_ref)) };
        let class = hook.callback.class;
        if domain == sys::RUNTIME_API {
            if class.is_work() {
                thread.runtime_work.set(data.correlation);
            }
            return tracer.enter_or_exit(thread, hook, data);
        }
        // The worker must know of a launch before its kernels, and of both before the call's end.
        let launches_kernels = matches!(class, Class::Kernel | Class::Graph);
        if launches_kernels
            && data.site != sys::ENTER
            // SAFETY: at the exit, CUPTI points at what the call returns.
            && unsafe { data.result.as_ref() } != Some(&0)
        {
            tracer.account(thread, hook, data);
        }
        if (tracer.is_gated() || thread.held.borrow().is_some())
            && (launches_kernels || class == Class::BeginCapture || hook.callback.is_memset())
        {
            tracer.gated(thread, hook, data);
        } else if thread.runtime_work.get() != data.correlation || !class.is_work() {
            tracer.enter_or_exit(thread, hook, data);
        }
        (launches_kernels && data.site == sys::ENTER).then(|| tracer.account(thread, hook, data))
    });
}

/// Whether any stream is being captured.
pub(super) fn is_capturing() -> bool {
    CAPTURES.load(Relaxed) > 0
}

#[inline(always)]
fn with_arguments<T>(
    hook: &Hook,
    data: &CallbackData,
    read: impl FnOnce(&Arguments<'_>) -> T,
) -> T {
    // SAFETY: the parameters are those of this callback, and last as long as it does.
    let get = |index| unsafe { crate::arguments::read(hook.signature(), data.parameters, index) };
    read(&Arguments::new(&get))
}

impl Tracer {
    #[cold]
    fn on_resource(&'static self, id: u32, data: Option<&sys::ResourceData>) -> Option<()> {
        if matches!(id, sys::NODE_CREATED | sys::NODE_CLONED) {
            return self.on_node(id, data?);
        }
        if id == sys::CONTEXT_ENDS {
            self.context_ends(data?.context);
        }
        (id == sys::INIT_FINISHED).then(|| self.initialized())
    }

    #[inline(always)]
    fn enter_or_exit(
        &'static self,
        thread: &Thread,
        hook: &'static Hook,
        data: &CallbackData,
    ) -> Option<()> {
        match data.site {
            sys::ENTER => self.enter(thread, hook, data),
            _ => self.exit(thread, hook, data),
        }
    }

    #[inline(never)]
    fn account(&self, thread: &Thread, hook: &Hook, data: &CallbackData) {
        if let Some(mut launching) = thread.launching.get().filter(|it| it.id == data.correlation) {
            self.with_lane(thread, |lane| self.expect(&mut launching, lane, hook, data));
            thread.launching.set(Some(launching));
        }
    }

    #[inline(never)]
    fn enter(
        &'static self,
        thread: &Thread,
        hook: &'static Hook,
        data: &CallbackData,
    ) -> Option<()> {
        let (class, id) = (hook.callback.class, data.correlation);
        // Even in a pause a launch is marked as open, since it may outlast the next recording.
        let may_launch = class.leaves_records();
        if !may_launch && !hook.operation.site.is_wanted() {
            return None;
        }
        if thread.depth.get() > 0 && !in_tool() {
            self.close_abandoned(thread, id);
        }
        if may_launch {
            self.buffers.wait_for_tools();
        }
        let (depth, identity) = (thread.depth.get(), OpenCall { id, hook: hook.position() });
        let Some(place) = thread.open.get(depth) else {
            self.runtime.lose("calls", 1, "CUDA's calls were nested more than 6 deep");
            return None;
        };
        thread.depth.set(depth + 1);
        self.with_lane(thread, |lane| lane.set_open(depth, Some(identity)));
        if may_launch && self.hooks.lull.is_on() {
            self.wait_out_lull(thread, depth, identity);
        }
        let launches = may_launch && self.hooks.is_recording_any(class.kinds());

        let call = with_arguments(hook, data, |arguments| hook.operation.enter(arguments));
        if launches {
            self.hooks.seam.launching(id);
            // Even one that nobody is told of is noted, so that its records are passed over.
            let launch = self.runtime.launch(class.kinds());
            // A graph comes here for the sake of its allocations, even while tracing resumes.
            if let Some(launch) = launch.as_ref().filter(|it| it.wants(Kind::KERNEL))
                && self.hooks.is_recording_any(&[Kind::KERNEL])
            {
                let is_recorded = launch.is_recorded();
                thread.launching.set(Some(Launching { id, is_recorded, kernels: None }));
            }
            match launch {
                Some(launch) if class == Class::Kernel && self.runtime.counts_dispatches() => {
                    self.send_held(thread);
                    **thread.held.borrow_mut() = Some((id, launch));
                }
                launch => self.with_lane(thread, |it| it.send(Notice::Launch(id, class, launch))),
            }
        }
        place.set(Some(Open { identity, call, launches }));
        Some(())
    }

    #[inline(never)]
    fn exit(&self, thread: &Thread, hook: &'static Hook, data: &CallbackData) -> Option<()> {
        // SAFETY: at the exit, CUPTI points at what the call returns.
        let status =
            hook.returns_status.then(|| unsafe { data.result.as_ref() }.copied()).flatten();
        let (class, id, succeeded) = (hook.callback.class, data.correlation, status == Some(0));
        match class {
            Class::BeginCapture if succeeded => _ = CAPTURES.fetch_add(1, Relaxed),
            // A capture that was invalidated ends too, with an error.
            Class::EndCapture
                if succeeded
                    || status == Some(sys::CAPTURE_INVALIDATED as i32)
                    || status == Some(sys::CAPTURE_UNJOINED as i32) =>
            {
                _ = CAPTURES.fetch_update(Relaxed, Relaxed, |n| Some(0.max(n - 1)))
            }
            Class::Map | Class::Unmap if succeeded => self.report_mapping(class, data),
            Class::Instantiate | Class::EnableNode | Class::DestroyExecutable if succeeded => {
                self.graph_changed(class, data);
            }
            _ if status == Some(sys::OUT_OF_MEMORY as i32) => _ = self.report_refusal(hook, data),
            _ => {}
        }

        // There is none if the hook came on during the call.
        let open = thread.pop_if(|open| open == OpenCall { id, hook: hook.position() })?;
        if class == Class::Kernel && thread.held.borrow().is_some() {
            self.send_held(thread);
        }
        let has_launched = open.launches && succeeded;
        if let Some(launching) = thread.launching.get()
            && has_launched
            && (launching.id, launching.kernels) == (id, None)
        {
            self.with_lane(thread, |lane| self.expect_unheard(launching, lane));
        }
        if let Some(call) = open.call {
            with_arguments(hook, data, |arguments| call.exit(arguments, status.map(i64::from)));
        }
        self.with_lane(thread, |lane| lane.set_open(thread.depth.get(), None));
        // A destructor that runs after our exit handler has just shown that the driver still works.
        let is_late = has_launched && self.is_closed.load(Relaxed) && !in_tool();
        is_late.then(|| self.flush(Flush::Everything))
    }

    /// A driver call's start or end, while its launch must pass the gate of counted kernels.
    #[cold]
    fn gated(
        &'static self,
        thread: &Thread,
        hook: &'static Hook,
        data: &CallbackData,
    ) -> Option<()> {
        let class = hook.callback.class;
        let is_repeat = class.is_work() && thread.runtime_work.get() == data.correlation;
        if data.site == sys::ENTER {
            (!is_repeat).then(|| self.enter(thread, hook, data));
            let held = thread.held.borrow_mut().take_if(|(id, _)| *id == data.correlation);
            let uncounted = self.enter_gate(hook, data, held.map(|(_, launch)| launch));
            // It may wait for a kernel that in turn waits for another thread's launch.
            if hook.callback.is_memset() && !hook.callback.name.ends_with("Async") {
                self.leave_gate(false);
            }
            let notice = Notice::Launch(data.correlation, class, Some(uncounted?));
            self.with_lane(thread, |lane| lane.send(notice));
            return Some(());
        }
        // A capture must be known before another thread gets through the gate.
        let begins = i32::from(class == Class::BeginCapture);
        CAPTURES.fetch_add(begins, Relaxed);
        // SAFETY: at the exit, CUPTI points at what the call returns.
        self.leave_gate(unsafe { data.result.as_ref() } == Some(&0));
        (!is_repeat).then(|| self.exit(thread, hook, data));
        CAPTURES.fetch_sub(begins, Relaxed);
        Some(())
    }

    #[cold]
    fn wait_out_lull(&self, thread: &Thread, depth: usize, call: OpenCall) {
        let mark = |is_open: bool| {
            self.with_lane(thread, |lane| lane.set_open(depth, is_open.then_some(call)));
        };
        self.hooks.lull.wait(mark);
    }

    /// The held launch did not reach the driver.
    #[cold]
    fn send_held(&self, thread: &Thread) {
        let Some((id, launch)) = thread.held.borrow_mut().take() else { return };
        self.with_lane(thread, |lane| lane.send(Notice::Launch(id, Class::Kernel, Some(launch))));
    }

    /// Calls nest only under one id, so any other that is open has returned without our hearing of
    /// it, as when another client of CUPTI switches callbacks off.
    #[cold]
    fn close_abandoned(&self, thread: &Thread, id: u32) {
        while let Some(open) = thread.pop_if(|open| open.id != id) {
            open.call.into_iter().for_each(|call| call.exit(&Arguments::NONE, None));
            self.with_lane(thread, |lane| lane.set_open(thread.depth.get(), None));
        }
    }

    #[inline(always)]
    fn with_lane(&self, thread: &Thread, tell: impl FnOnce(&mut Lane)) {
        if let Ok(mut lane) = thread.lane.try_borrow_mut() {
            tell(lane.get_or_insert_with(|| self.new_lane()));
        }
    }

    #[cold]
    fn new_lane(&self) -> Lane {
        // It fails in the last moments of the thread, whose lane then stays open.
        let _ = LANE_CLOSER.try_with(|_| ());
        Lane::new(self.lanes.clone())
    }
}

impl Thread {
    #[inline]
    fn pop_if(&self, is_it: impl FnOnce(OpenCall) -> bool) -> Option<Open> {
        let depth = self.depth.get().checked_sub(1)?;
        let open = self.open[depth].take()?;
        if !is_it(open.identity) {
            self.open[depth].set(Some(open));
            return None;
        }
        self.depth.set(depth);
        Some(open)
    }
}
