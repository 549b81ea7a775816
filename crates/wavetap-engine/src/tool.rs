//! The life of a tool: start-up, shut-down, and being switched off.

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::*};
use std::time::Duration;

use crate::registry::{Registry, reconfigure, registry};
use crate::{Error, Hook, backend, buffer, contain, correlation, lock, thread, warn};

/// How long the exit of the program waits for each buffer's callback.
const EXIT_PATIENCE: Duration = Duration::from_secs(10);

const STARTING: u8 = 0;
const RUNNING: u8 = 1;
const STOPPING: u8 = 2;
const GONE: u8 = 3;

static EXITING: AtomicBool = AtomicBool::new(false);

/// Where the tools of the process are in their life, taken together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Stage {
    /// No tool has arrived yet.
    #[default]
    Idle,
    /// A tool is starting.
    Starting,
    /// At least one tool is running.
    Running,
    /// A tool is shutting down.
    ShuttingDown,
    /// Every tool has shut down.
    Finished,
}

/// Where the tools of the process are in their life. The recorder does not count.
pub fn stage() -> Stage {
    let registry = registry();
    let states = || registry.tools.iter().filter(|tool| !tool.lasting).map(|tool| tool.state());
    let stages = [
        (STARTING, Stage::Starting),
        (STOPPING, Stage::ShuttingDown),
        (RUNNING, Stage::Running),
        (GONE, Stage::Finished),
    ];
    let found = stages.into_iter().find(|&(wanted, _)| states().any(|state| state == wanted));
    found.map_or(Stage::Idle, |(_, stage)| stage)
}

/// A user of the engine, which owns contexts.
pub struct Tool {
    name: String,
    index: usize,
    /// It goes on in forked children and through the exit. Other tools end at both: their locks
    /// may be held and their threads are gone in a child, and they would report twice.
    lasting: bool,
    state: AtomicU8,
    on_shutdown: Mutex<Vec<Hook<(), ()>>>,
    pub(crate) around_spawn: Mutex<Vec<Hook<bool, ()>>>,
}

impl Tool {
    /// Begins the start-up of a tool. [`started`](Self::started) ends it.
    pub fn begin(name: &str) -> Result<&'static Self, Error> {
        let tool = Self::add(name, false)?;
        Self::watch_exit();
        Ok(tool)
    }

    /// Has the tools shut down at exit before whatever has been constructed so far is destroyed.
    /// Once per tool covers the destructors of the tool's own library.
    pub fn watch_exit() {
        // SAFETY: the handler is a plain function of a library that is never unloaded.
        unsafe { libc::atexit(shut_down_all) };
    }

    /// A running tool that needs no shut-down, and looks after itself across `fork`.
    pub fn lasting(name: &str) -> Result<&'static Self, Error> {
        Self::add(name, true).inspect(|tool| tool.started(true))
    }

    fn add(name: &str, lasting: bool) -> Result<&'static Self, Error> {
        let mut registry = registry();
        if EXITING.load(Relaxed) {
            return Err(Error::ShuttingDown);
        }
        let tool = Box::leak(Box::new(Self {
            name: name.to_owned(),
            index: registry.tools.iter().filter(|tool| !tool.lasting).count(),
            lasting,
            state: AtomicU8::new(STARTING),
            on_shutdown: Mutex::default(),
            around_spawn: Mutex::default(),
        }));
        registry.tools.push(tool);
        Ok(tool)
    }

    /// Ends the start-up. A tool that failed is removed, with whatever it had set up.
    pub fn started(&self, succeeded: bool) {
        match succeeded {
            true => _ = self.state.compare_exchange(STARTING, RUNNING, AcqRel, Acquire),
            false => _ = self.remove(),
        }
    }

    /// How many tools came before this one, not counting the recorder.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Runs `hook` at shut-down, after the last delivery.
    pub fn on_shutdown(&self, hook: Hook<(), ()>) {
        lock(&self.on_shutdown).push(hook);
    }

    /// Runs `hook` before (false) and after (true) wavetap creates a thread, on the creating thread.
    pub fn around_spawn(&self, hook: Hook<bool, ()>) {
        lock(&self.around_spawn).push(hook);
    }

    /// Ends the tool now, after delivering the work that has finished. The others go on.
    pub fn shut_down(&self) -> Result<(), Error> {
        self.check_active()?;
        if buffer::on_courier() {
            return Err(Error::InCallback);
        }
        backend::drain();
        self.finish(None)
    }

    fn finish(&self, patience: Option<Duration>) -> Result<(), Error> {
        let buffers = reconfigure(|registry| {
            let stop = |state| (state <= RUNNING).then_some(STOPPING);
            self.state.fetch_update(AcqRel, Acquire, stop).map_err(|_| Error::Stale)?;
            self.halt_contexts(registry);
            Ok(self.buffers(registry))
        })?;
        for buffer in buffers {
            if buffer.deliver_all(patience) == Err(Error::Busy) {
                warn(format_args!("the tool '{}' is stuck in a buffer's callback", self.name));
            }
        }
        let hooks = std::mem::take(&mut *lock(&self.on_shutdown));
        thread::as_tool(|| hooks.iter().for_each(|hook| self.run(hook, &(), &mut ())));
        self.remove();
        Ok(())
    }

    /// Calls a hook of this tool, unless the tool is gone. A panic switches the tool off.
    #[inline]
    pub(crate) fn run<In, Out>(&self, hook: &Hook<In, Out>, input: &In, output: &mut Out) {
        if !self.is_gone() && !hook.call(input, output) {
            self.switch_off();
        }
    }

    #[cold]
    fn switch_off(&self) {
        if self.remove() {
            warn(format_args!("the tool '{}' panicked and is switched off", self.name));
        }
    }

    /// Gives whether the tool was still there.
    fn remove(&self) -> bool {
        let (was, buffers, couriers) = reconfigure(|registry| {
            let was = self.state.swap(GONE, AcqRel);
            self.halt_contexts(registry);
            let couriers = registry.couriers.extract_if(.., |courier| courier.belongs_to(self));
            let couriers: Vec<_> = couriers.collect();
            (was, self.buffers(registry), couriers)
        });
        buffers.iter().for_each(|buffer| buffer.close());
        couriers.iter().for_each(|courier| courier.dismiss());
        was != GONE
    }

    fn halt_contexts(&self, registry: &Registry) {
        for context in registry.contexts.iter().filter(|context| ptr::eq(context.tool, self)) {
            context.halt();
            context.short_cut.close();
        }
    }

    fn buffers(&self, registry: &Registry) -> Vec<&'static buffer::Buffer> {
        registry.buffers.iter().copied().filter(|buffer| ptr::eq(buffer.tool(), self)).collect()
    }

    /// In a forked child: leaves the tool to the parent, touching none of its locks.
    pub(crate) fn forked(&self, registry: &Registry) {
        if !self.lasting {
            self.state.store(GONE, Release);
            self.halt_contexts(registry);
        }
    }

    #[inline]
    fn state(&self) -> u8 {
        self.state.load(Acquire)
    }

    #[inline]
    pub(crate) fn is_gone(&self) -> bool {
        self.state() == GONE
    }

    /// Fails once the tool has shut down.
    #[inline]
    pub(crate) fn check_present(&self) -> Result<(), Error> {
        if self.is_gone() { Err(Error::Stale) } else { Ok(()) }
    }

    /// Fails once the tool has begun to shut down.
    pub(crate) fn check_active(&self) -> Result<(), Error> {
        match self.state() {
            STOPPING => Err(Error::ShuttingDown),
            GONE => Err(Error::Stale),
            _ => Ok(()),
        }
    }
}

extern "C" fn shut_down_all() {
    contain(|| {
        let tools: Vec<_> = {
            let registry = registry();
            EXITING.store(true, Relaxed);
            registry.tools.iter().copied().filter(|tool| !tool.lasting && !tool.is_gone()).collect()
        };
        if !tools.is_empty() {
            backend::finish_backends();
            correlation::retire_all();
            tools.iter().for_each(|tool| _ = tool.finish(Some(EXIT_PATIENCE)));
        }
    });
}
