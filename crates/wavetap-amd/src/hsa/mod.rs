//! The work that reaches a device through HSA: kernels, copies and memory.
//!
//! Each kernel and copy gets a `signal` of ours, in which the device leaves its times, and waits in
//! a `backlog`. The `reaper` thread reports what has finished, as do a tool's flush and the exit.

mod agent;
mod backlog;
mod clock;
mod code;
mod copy;
mod counting;
mod descriptor;
mod functions;
mod memory;
mod origin;
mod packet;
mod queue;
mod reaper;
mod scratch;
mod signal;
mod symbols;

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering::*};
use std::sync::{Mutex, RwLock};

use wavetap_engine::{ForkOnce, contain, loaded, warn};

use self::agent::Agent;
pub use self::code::{CodeObject, KernelSymbol, code_objects, executables};
pub use self::counting::counters_before_hsa;
use self::functions::{Functions, Handle, SUCCESS, Status};
pub(crate) use self::origin::{GraphLaunch, Origin, next_stream};
use crate::api::{self, Slots};
use crate::installation::version_of;
use crate::{hip, observer};

/// The major version of the root table, from ROCm 6.1 on.
const ROOT_VERSION: u32 = 3;
/// Each table's slot in the root, and its major version, in the order of `api::HSA`.
const TABLES: [(usize, u32); 5] = [(16, 2), (24, 2), (32, 2), (40, 2), (56, 1)];
const TOOLS_TABLE: (usize, u32) = (48, 1);

/// HSA from one start to its shut-down. It is never freed.
pub(crate) struct Session {
    /// The functions beneath our own.
    real: Functions,
    /// Shut down, or this is a forked child.
    is_over: AtomicBool,
    /// The calls of `hsa_init` that no `hsa_shut_down` has matched.
    users: AtomicU32,
    /// AMD's OpenCL is loaded. It runs on HSA, and its work is reported by the OpenCL back end.
    has_opencl: AtomicBool,
    agents: Vec<Agent>,
    clock: clock::Clock,
    queues: RwLock<Vec<&'static queue::Queue>>,
    copies: backlog::Backlog,
    finished: Mutex<Vec<backlog::Pending>>,
    signals: signal::Signals,
    symbols: symbols::Symbols,
    ledger: memory::Ledger,
}

static SESSION: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());

/// The session, unless HSA is not up.
#[inline]
pub(crate) fn open() -> Option<&'static Session> {
    // SAFETY: it is null or a leaked session.
    unsafe { SESSION.load(Acquire).as_ref() }.filter(|session| !session.is_over.load(Acquire))
}

/// For the functions that we put into HSA's tables.
#[inline]
fn real() -> &'static Functions {
    // SAFETY: the session is set before any such function is, and is never unset.
    unsafe { &(*SESSION.load(Acquire)).real }
}

/// Runs our part of a replaced function, unless HSA is not up.
#[inline]
fn with<T>(body: impl FnOnce(&'static Session) -> Option<T>) -> Option<T> {
    contain(|| body(open()?)).flatten()
}

/// Takes over HSA's tables, once however many ways they are offered.
///
/// # Safety
/// `address` is null or the root table of an HSA that is up.
pub(crate) unsafe fn install(address: *mut c_void, version: Option<u64>) {
    // SAFETY: as for this function.
    let Some((major, root)) = (unsafe { Slots::after_version(address) }) else { return };
    if open().is_some() {
        return;
    }
    let library = || loaded::named("libhsa-runtime64");
    let version = version.or_else(|| Some(version_of(&library()?))).unwrap_or(0);
    if major != ROOT_VERSION {
        let age = if major < ROOT_VERSION { "older than 6.1" } else { "newer than wavetap knows" };
        return refuse(version, "AMD events", &format!("this ROCm is {age}"));
    }
    let table = |(slot, wanted)| {
        // SAFETY: the root's slots point to tables.
        let (major, slots) = unsafe { Slots::after_version(root.get(slot)? as *mut c_void) }?;
        (major == wanted).then_some(slots)
    };
    let tables = TABLES.map(table);
    match Functions::read(&tables) {
        Ok(real) => {
            api::HSA.runtime().initialized(version);
            begin(real).write(&tables);
            table(TOOLS_TABLE).into_iter().for_each(scratch::install);
        }
        Err(name) => refuse(version, "AMD kernels", &format!("this ROCm has no {name}")),
    }
    for (index, slots) in tables.into_iter().enumerate() {
        slots.map(|slots| api::HSA.wrap(index, slots));
    }
    hip::tracer::watch();
    observer::offer(observer::Table::Hsa, version, address);
}

fn refuse(version: u64, what: &str, reason: &str) {
    static REFUSED: ForkOnce<()> = ForkOnce::new();
    REFUSED.get_or_init(|| {
        warn(format_args!("{what} are not being traced, because {reason}"));
        api::HSA.runtime().initialized(version);
        api::HSA.runtime().lose(what, 0, reason);
    });
}

/// Opens a session, and gives the functions to put into the tables.
fn begin(real: Functions) -> Functions {
    let mut new_gpus = Vec::new();
    let session: &Session = Box::leak(Box::new(Session {
        is_over: AtomicBool::new(false),
        users: AtomicU32::new(1),
        has_opencl: AtomicBool::new(has_opencl()),
        agents: agent::all(&real, &mut new_gpus),
        clock: clock::Clock::new(&real),
        queues: RwLock::default(),
        copies: backlog::Backlog::default(),
        finished: Mutex::default(),
        signals: signal::Signals::default(),
        symbols: symbols::Symbols::new(&real),
        ledger: memory::Ledger::default(),
        real,
    }));
    // First, so that a child that is forked in between hears of it.
    reaper::attach();
    SESSION.store(ptr::from_ref(session).cast_mut(), Release);
    // SAFETY: HSA is up.
    unsafe { (real.hsa_amd_profiling_async_copy_enable)(true) };
    for (gpu, device) in new_gpus {
        let source = Box::leak(Box::new(counting::Source::leak(gpu, device)));
        api::HSA.runtime().offer_counters(device, source);
    }

    let mut ours = Functions { hsa_init: init, hsa_shut_down: shut_down, ..real };
    for replace in
        [queue::replace, signal::replace, symbols::replace, copy::replace, memory::replace]
    {
        replace(&mut ours);
    }
    ours
}

fn has_opencl() -> bool {
    loaded::named("libamdocl64").is_some()
}

/// HSA is shutting down: reports what can still be reported.
pub(crate) fn close() {
    if let Some(session) = open() {
        reaper::close(session);
    }
}

unsafe extern "C" fn init() -> Status {
    let session = open();
    // SAFETY: it takes no arguments.
    let status = unsafe { (real().hsa_init)() };
    if let (Some(session), SUCCESS) = (session, status) {
        session.users.fetch_add(1, AcqRel);
        // The new user may have been loaded since.
        contain(|| {
            session.has_opencl.store(has_opencl(), Relaxed);
            hip::tracer::watch();
        });
    }
    status
}

/// ROCr calls `OnUnload` only where it has called `OnLoad`.
unsafe extern "C" fn shut_down() -> Status {
    with(|session| (session.users.fetch_sub(1, AcqRel) == 1).then(close));
    // SAFETY: it takes no arguments.
    unsafe { (real().hsa_shut_down)() }
}

impl Session {
    fn agent(&self, handle: Handle) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.handle == handle)
    }
}
