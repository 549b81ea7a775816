//! Traces CUDA in the process that it was injected into.

mod activity;
mod buffers;
mod callback;
mod captures;
mod counting;
mod expected;
mod guest;
mod hooks;
mod lane;
mod launches;
mod lull;
mod mappings;
mod refusals;
mod seam;
mod worker;

use std::collections::BTreeMap;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};

use wavetap_engine::{Backend, Runtime, as_tool, contain};
use wavetap_model::{Device, RuntimeInfo, Ticks};

use self::buffers::Buffers;
use self::captures::Captures;
use self::counting::Counter;
pub(crate) use self::counting::end_counting_before_teardown;
use self::expected::Graphs;
use self::guest::Guest;
use self::hooks::Hooks;
use self::lane::LaneEnd;
use self::worker::{Flush, Request};
use crate::calls::Callback;
use crate::counters::Source;
use crate::library::call;
use crate::{Cupti, Driver, Error, sys};

/// CUPTI's callbacks for buffers carry no argument of ours.
static TRACER: OnceLock<Tracer> = OnceLock::new();

struct Tracer {
    driver: Driver,
    cupti: Cupti,
    runtime: &'static Runtime,
    /// By ordinal, once the driver is up.
    devices: OnceLock<Vec<&'static Device>>,
    /// The driver is up, and its devices are still to be declared.
    has_new_devices: AtomicBool,
    hooks: Hooks,
    buffers: Buffers,
    captures: Captures,
    counter: Counter,
    graphs: Graphs,
    guest: Guest,
    lanes: Sender<LaneEnd>,
    worker: Sender<Request>,
    /// The process is exiting, and the driver may be torn down at any moment.
    is_closed: AtomicBool,
    /// This is a forked child, where CUDA does not work and the worker is gone.
    is_forked: AtomicBool,
}

/// Hooks CUDA, inside the program's `cuInit`.
pub(crate) fn start(driver: Driver) -> Result<(), Error> {
    if guest::came_first() {
        return Err(Error::Taken);
    }
    let cupti = Cupti::find(&driver)?;
    let mut subscriber = ptr::null_mut();
    // SAFETY: the callback fits, and ignores its argument.
    unsafe {
        call!(cupti, cuptiSubscribe(&mut subscriber, callback::on_callback, ptr::null_mut()))
    }?;
    let (lanes, new_lanes) = mpsc::channel();
    let (worker, requests) = mpsc::channel();
    let work = move || worker::run(TRACER.wait(), &requests, new_lanes);
    let prepared = prepare(&cupti, subscriber)
        .and_then(|()| wavetap_engine::spawn("wavetap-cuda", work).map_err(Error::NoThread));
    if let Err(error) = prepared {
        // SAFETY: the subscriber is ours, and is not used again.
        let _ = unsafe { call!(cupti, cuptiUnsubscribe(subscriber)) };
        return Err(error);
    }

    let domains = [sys::RUNTIME_API, sys::DRIVER_API];
    let callbacks: Vec<_> = domains.into_iter().flat_map(|it| Callback::all(&cupti, it)).collect();
    let names: BTreeMap<_, _> = callbacks.iter().map(|it| (it.name, it.class.is_work())).collect();
    let runtime = Runtime::declare(RuntimeInfo::CUDA, names);
    let tracer = TRACER.get_or_init(|| Tracer {
        hooks: Hooks::new(subscriber, runtime, &callbacks),
        buffers: Buffers::new(),
        captures: Captures::default(),
        counter: Counter::default(),
        graphs: Graphs::default(),
        guest: Guest::default(),
        devices: OnceLock::new(),
        has_new_devices: false.into(),
        is_closed: false.into(),
        is_forked: false.into(),
        driver,
        cupti,
        runtime,
        lanes,
        worker,
    });
    runtime.attach(tracer);
    // Registered after CUDA's own handlers, so it runs while the driver is still whole.
    // SAFETY: the handler is a plain function of a library that is never unloaded.
    unsafe { libc::atexit(at_exit) };
    Ok(())
}

/// CUPTI does not call back for a driver that was up before we subscribed.
pub(crate) fn found_initialized() {
    if let Some(tracer) = tracer().filter(|tracer| tracer.devices.get().is_none()) {
        tracer.initialized();
    }
}

fn prepare(cupti: &Cupti, subscriber: crate::cupti::Subscriber) -> Result<(), Error> {
    // CUPTI maps the GPU's clock onto this one, so records come in our ticks.
    extern "C" fn now() -> u64 {
        Ticks::now().0
    }
    let set = |attribute, mut value: u8| {
        // SAFETY: the attribute is a byte.
        unsafe {
            call!(cupti, cuptiActivitySetAttribute(attribute, &mut 1, (&raw mut value).cast()))
        }
    };
    set(sys::ZEROED_BUFFERS, 1)?;
    // With a buffer for each thread, as is the default since 13.0, a flush can crash a thread that
    // is launching. Releases before 12.3 have none, and refuse the attribute.
    let _ = set(sys::BUFFERS_BY_THREAD, 0);
    // SAFETY: the callbacks fit.
    unsafe {
        for event in [sys::INIT_FINISHED, sys::NODE_CREATED, sys::NODE_CLONED] {
            call!(cupti, cuptiEnableCallback(1, subscriber, sys::RESOURCE, event))?;
        }
        call!(cupti, cuptiActivityRegisterTimestampCallback(now))?;
        call!(cupti, cuptiActivityRegisterCallbacks(buffers::lend, buffers::take_back))
    }
}

/// The tracer, unless this is a forked child.
#[inline]
fn tracer() -> Option<&'static Tracer> {
    TRACER.get().filter(|tracer| !tracer.is_forked.load(Relaxed))
}

extern "C" fn at_exit() {
    contain(|| {
        let tracer = tracer()?;
        tracer.is_closed.store(true, Relaxed);
        tracer.flush(Flush::Everything);
        Some(())
    });
}

impl Tracer {
    /// The driver is up, and may be called.
    fn initialized(&'static self) {
        self.has_new_devices.store(true, Relaxed);
        self.runtime.initialized(self.driver.version());
        self.declare_new_devices();
    }

    fn declare_new_devices(&'static self) {
        if !self.has_new_devices.swap(false, Relaxed) {
            return;
        }
        let described = as_tool(|| self.driver.devices_once_initialized()).unwrap_or_default();
        let mut is_first = false;
        let devices = self.devices.get_or_init(|| {
            is_first = true;
            described.iter().map(|it| self.runtime.add_device(it)).collect()
        });
        for (ordinal, description) in described.into_iter().enumerate().filter(|_| is_first) {
            let source = Source::leak(self.runtime, &self.cupti, ordinal, description);
            self.runtime.offer_counters(devices[ordinal], source);
        }
    }

    fn device(&self, ordinal: u32) -> Option<&'static Device> {
        self.devices.get()?.get(ordinal as usize).copied()
    }

    /// Has the worker flush, and waits for it.
    fn flush(&self, what: Flush) {
        let (done, wait) = mpsc::channel();
        if !worker::is_current() && self.worker.send(Request::Flush(what, done)).is_ok() {
            // It may be held up by a tool, and that must not keep the process from exiting.
            let outcome = wait.recv_timeout(worker::EXIT_PATIENCE * 5);
            if what == Flush::Everything && outcome == Err(mpsc::RecvTimeoutError::Timeout) {
                self.runtime.lose("device work", 0, "a tool or CUPTI held up its report at exit");
            }
        }
    }
}

impl Backend for Tracer {
    fn declare_devices(&self) {
        tracer().into_iter().for_each(Self::declare_new_devices);
    }

    fn listeners_changed(&self) {
        if !self.is_closed.load(Relaxed) {
            self.switch_hooks_on();
        }
    }

    fn drain(&self) {
        if !self.is_closed.load(Relaxed) {
            self.flush(Flush::Finished);
        }
    }

    fn settle(&self) {
        let (done, wait) = mpsc::channel();
        if !self.is_closed.load(Relaxed) && self.worker.send(Request::Settle(done)).is_ok() {
            // Work that keeps finishing needs no help, so the worker goes on without us.
            let _ = wait.recv_timeout(worker::EXIT_PATIENCE * 2);
        }
    }

    fn finish(&self) {
        if !self.is_closed.load(Relaxed) {
            self.flush(Flush::Everything);
        }
    }

    fn forked(&self) {
        self.is_forked.store(true, Relaxed);
    }
}
