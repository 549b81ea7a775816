//! The start-up and the end of tools.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::*};

use wavetap_engine::{Hook, Tool, as_tool, contain, current_thread, lock};

use crate::abi::status::{ERROR, ERROR_CONFIGURATION_LOCKED};
use crate::abi::{self, ClientId, ToolConfigureResult, VersionTriplet};
use crate::handles::Handles;
use crate::status::{self, Status, given, reply};
use crate::{discovery, intercept, tracing};

/// The release whose tables the interface follows.
const VERSION: VersionTriplet = VersionTriplet { major: 1, minor: 3, patch: 2 };
const VERSION_TEXT: &CStr = c"1.3.2";

/// As `rocprofiler_is_initialized` and `rocprofiler_is_finalized` say it.
const NOT_YET: c_int = 0;
const UNDER_WAY: c_int = -1;
const DONE: c_int = 1;

pub(crate) type Configure =
    extern "C" fn(u32, *const c_char, u32, *mut ClientId) -> *const ToolConfigureResult;
type Initialize = extern "C" fn(extern "C" fn(ClientId), usize) -> c_int;
type Finalize = extern "C" fn(usize);

/// A tool that was configured.
pub(crate) struct Client {
    pub(crate) tool: &'static Tool,
    handle: u32,
    is_starting: AtomicBool,
    has_opted_out: AtomicBool,
    finalized: AtomicI32,
}

static CLIENTS: Handles<Client> = Handles::new(ERROR);
static START_UPS_UNDER_WAY: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// The tool whose `configure` or `initialize` the thread is in.
    static STARTING: Cell<Option<&'static Client>> = const { Cell::new(None) };
}

/// Starts the tools that the process has, when its first runtime comes up.
pub fn start_tools() {
    let _ = start(None);
}

/// Only the first start-up looks for tools. A later one is of the forced tool alone.
fn start(forced: Option<Configure>) -> Result<(), Status> {
    static HAS_LOOKED: AtomicBool = AtomicBool::new(false);
    static CONFIGURED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let mut functions = Vec::from_iter(forced);
    if !HAS_LOOKED.swap(true, Relaxed) {
        functions.extend(discovery::tools());
    }
    functions.retain(|&function| {
        let mut configured = lock(&CONFIGURED);
        let is_new = !configured.contains(&(function as usize));
        configured.extend(is_new.then_some(function as usize));
        is_new
    });
    if functions.is_empty() {
        return Ok(());
    }
    START_UPS_UNDER_WAY.fetch_add(1, AcqRel);
    let configured: Result<Vec<_>, _> = functions.into_iter().map(configure).collect();
    let clients = || configured.iter().flatten().flatten();
    clients().for_each(|(client, result)| client.initialize(result));
    // What the tools have constructed meanwhile must outlast their finalizers.
    Tool::watch_exit();
    START_UPS_UNDER_WAY.fetch_sub(1, AcqRel);
    for (client, _) in clients() {
        wavetap_amd::observer::set(&AmdObserver);
        tracing::catch_up(client);
        intercept::catch_up();
    }
    configured.map(drop)
}

/// `None` if the tool opts out.
fn configure(
    function: Configure,
) -> Result<Option<(&'static Client, ToolConfigureResult)>, Status> {
    let tool = Tool::begin("ROCprofiler-SDK tool").map_err(status::of)?;
    let client = CLIENTS.add(|handle| Client {
        tool,
        handle: handle as u32,
        is_starting: true.into(),
        has_opted_out: false.into(),
        finalized: NOT_YET.into(),
    });
    // Tools keep the pointer.
    let id = Box::into_raw(Box::new(ClientId { handle: client.handle, ..abi::sized() }));
    let version = VERSION.major * 10_000 + VERSION.minor * 100 + VERSION.patch;
    let result = client.within(|| function(version, VERSION_TEXT.as_ptr(), client.handle - 1, id));
    // SAFETY: the tool gives null or a result.
    let result = unsafe { result.as_ref() }.copied();
    if result.is_none() {
        client.has_opted_out.store(true, Release);
        client.is_starting.store(false, Release);
        tool.started(false);
    }
    Ok(result.map(|result| (client, result)))
}

impl Client {
    /// The tool that the calling thread is starting. Nothing can be set up without one.
    pub(crate) fn starting() -> Result<&'static Self, Status> {
        STARTING.get().ok_or(ERROR_CONFIGURATION_LOCKED)
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.is_starting.load(Acquire)
    }

    pub(crate) fn is_finalized(&self) -> bool {
        self.finalized.load(Acquire) == DONE || self.has_opted_out.load(Acquire)
    }

    fn within<T>(&'static self, body: impl FnOnce() -> T) -> T {
        let outer = STARTING.replace(Some(self));
        let result = body();
        STARTING.set(outer);
        result
    }

    fn initialize(&'static self, result: &ToolConfigureResult) {
        let data = result.tool_data;
        // SAFETY: the fields are null or functions of these types.
        let (initialize, finalize) = unsafe {
            (
                std::mem::transmute::<u64, Option<Initialize>>(result.initialize),
                std::mem::transmute::<u64, Option<Finalize>>(result.finalize),
            )
        };
        self.tool.on_shutdown(Hook::new(move |(), ()| {
            self.finalized.store(UNDER_WAY, Release);
            finalize.inspect(|finalize| finalize(data));
            self.finalized.store(DONE, Release);
        }));
        // As in ROCprofiler-SDK, the result is ignored.
        self.within(|| initialize.map(|initialize| initialize(finalize_early, data)));
        self.is_starting.store(false, Release);
        self.tool.started(true);
    }
}

extern "C" fn finalize_early(id: ClientId) {
    contain(|| CLIENTS.get(id.handle.into()).map(|client| client.tool.shut_down()));
}

struct AmdObserver;

impl wavetap_amd::observer::Observer for AmdObserver {
    fn offered(&self) {
        intercept::catch_up();
    }

    fn loaded(&self) {
        tracing::code::catch_up();
    }

    fn unloading(&self, executable: u64) {
        as_tool(|| tracing::code::unload(executable));
    }
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_force_configure(configure: Option<Configure>) -> Status {
    reply(|| start(configure))
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_is_initialized(answer: Option<&mut c_int>) -> Status {
    reply(|| {
        *given(answer)? = match START_UPS_UNDER_WAY.load(Acquire) {
            0 if CLIENTS.all().is_empty() => NOT_YET,
            0 => DONE,
            _ => UNDER_WAY,
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_is_finalized(answer: Option<&mut c_int>) -> Status {
    reply(|| {
        let clients = CLIENTS.all().into_iter().filter(|it| !it.has_opted_out.load(Acquire));
        let states: Vec<_> = clients.map(|client| client.finalized.load(Acquire)).collect();
        // Under way if one is, and else not yet unless all are done.
        *given(answer)? = states.into_iter().min().unwrap_or(NOT_YET);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_get_version(
    major: Option<&mut u32>,
    minor: Option<&mut u32>,
    patch: Option<&mut u32>,
) -> Status {
    for (place, part) in [(major, VERSION.major), (minor, VERSION.minor), (patch, VERSION.patch)] {
        place.into_iter().for_each(|place| *place = part);
    }
    abi::status::SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_get_version_triplet(version: Option<&mut VersionTriplet>) -> Status {
    reply(|| given(version).map(|version| *version = VERSION))
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_get_thread_id(tid: Option<&mut u64>) -> Status {
    reply(|| given(tid).map(|tid| *tid = current_thread().0.into()))
}
