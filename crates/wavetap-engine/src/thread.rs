//! What the engine keeps for each thread.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;

use wavetap_model::ThreadId;

use crate::call::Calls;
use crate::correlation::IdBlock;
use crate::external::Stacks;
use crate::marker::Markers;
use crate::origin::Latest;

/// What is open on a thread.
#[derive(Default)]
pub(crate) struct Scopes {
    pub(crate) ids: IdBlock,
    pub(crate) calls: Calls,
    pub(crate) markers: Markers,
    /// Operators and the like, which nest apart from the program's ranges.
    pub(crate) asides: Markers,
    pub(crate) latest: Latest,
}

pub(crate) struct Thread {
    tid: Cell<ThreadId>,
    pub(crate) stacks: Stacks,
    /// Borrowed for as long as a tool's code runs on the thread. A runtime call made by a tool, or
    /// by a signal handler that interrupts the engine, finds it so and passes through unobserved.
    pub(crate) scopes: RefCell<Scopes>,
}

thread_local! {
    // No destructor: those of the language run before `atexit` handlers and before those of other
    // libraries, all of which may still call a runtime. A pthread key frees the state instead.
    static CURRENT: Cell<*const Thread> = const { Cell::new(ptr::null()) };
}

impl Thread {
    /// The calling thread's state. The reference is not `Send`, and must not be kept past the
    /// return to the runtime or program that called us, unless a call is open.
    #[inline]
    pub(crate) fn current() -> &'static Self {
        Self::existing().unwrap_or_else(Self::create)
    }

    #[inline]
    pub(crate) fn existing() -> Option<&'static Self> {
        // SAFETY: it is null, or this thread's state, which is freed only as the thread ends.
        unsafe { CURRENT.get().as_ref() }
    }

    #[cold]
    fn create() -> &'static Self {
        static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
        let thread = Box::leak(Box::new(Self {
            tid: Cell::new(gettid()),
            stacks: Stacks::default(),
            scopes: RefCell::default(),
        }));
        if thread.tid().0 == std::process::id() {
            thread.scopes.get_mut().markers.become_main();
        }
        CURRENT.set(thread);
        // The id that is kept here changes in a forked child.
        crate::fork::watch();
        let key = KEY.get_or_init(|| {
            let mut key = 0;
            // SAFETY: `key` is a valid place for the result.
            (unsafe { libc::pthread_key_create(&mut key, Some(destroy)) } == 0).then_some(key)
        });
        if let Some(key) = *key {
            // SAFETY: the key exists, and its destructor takes a boxed `Thread`.
            unsafe { libc::pthread_setspecific(key, (&raw const *thread).cast()) };
        }
        thread
    }

    #[inline]
    pub(crate) fn tid(&self) -> ThreadId {
        self.tid.get()
    }

    /// In a forked child: the thread has a new id, and is the main one.
    pub(crate) fn forked(&self) {
        self.tid.set(gettid());
        crate::origin::main_thread::set_state(0);
        if let Ok(mut scopes) = self.scopes.try_borrow_mut() {
            scopes.markers.become_main();
            scopes.latest = Latest::default();
        }
    }
}

static ON_EXIT: OnceLock<fn()> = OnceLock::new();

/// Runs `hook` at the very end of each thread that has met the engine. The recorder sets it.
pub fn on_thread_exit(hook: fn()) {
    let _ = ON_EXIT.set(hook);
}

unsafe extern "C" fn destroy(thread: *mut c_void) {
    ON_EXIT.get().and_then(crate::contain);
    CURRENT.set(ptr::null());
    // SAFETY: `create` stored a leaked box, and the thread can no longer reach it.
    let thread = unsafe { Box::from_raw(thread.cast::<Thread>()) };
    crate::contain(|| {
        crate::external::forget(thread.tid());
        drop(thread);
    });
}

fn gettid() -> ThreadId {
    // SAFETY: the call takes no arguments and cannot fail.
    ThreadId(unsafe { libc::syscall(libc::SYS_gettid) } as u32)
}

/// The kernel's id of the calling thread, without a system call.
#[inline]
pub fn current_thread() -> ThreadId {
    Thread::current().tid()
}

/// Whether the calling thread is running a tool's code. Its runtime calls are not reported.
pub fn in_tool() -> bool {
    Thread::existing().is_some_and(|thread| thread.scopes.try_borrow_mut().is_err())
}

/// Runs `body` as a tool's code: what it does in a runtime is not reported.
#[inline]
pub fn as_tool<T>(body: impl FnOnce() -> T) -> T {
    let _busy = Thread::current().scopes.try_borrow_mut();
    body()
}
