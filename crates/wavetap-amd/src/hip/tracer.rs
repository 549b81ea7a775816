//! HIP's tracer callback, for builds of HIP that offer no table. It shows no results.

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::*};

use libloading::os::unix::{Library, RTLD_LAZY};
use wavetap_engine::{Call, ForkOnce, as_tool, contain, in_tool, loaded};

use crate::api::function::Layout;
use crate::api::{self, Traced, Values};
use crate::installation::version_of;

const API_DOMAIN: u32 = 3;
const ACCEPT: c_int = 0;
const DECLINE: c_int = -1;
/// Twice as many as HIP 7.1 has.
const OPERATIONS: usize = 1024;

type Callback = unsafe extern "C" fn(u32, u32, *mut Record) -> c_int;
type Phase = unsafe extern "C" fn(u32, *mut Record);
type Name = unsafe extern "C" fn(u32) -> *const c_char;

/// On HIP's stack for the length of a call, and not initialised.
#[repr(C)]
struct Record {
    correlation_id: u64,
    arguments: MaybeUninit<[u8; 1512]>,
    /// These two words are the tool's own.
    traced: &'static Traced,
    call: Option<Call>,
    /// HIP fills in the arguments first.
    enter: Phase,
    exit: Phase,
}

/// HIP's `hipApiName` and its version, once the callback is registered.
static HIP: OnceLock<(Name, u64)> = OnceLock::new();
static PEEK_AT_LAST_ERROR: OnceLock<unsafe extern "C" fn() -> c_int> = OnceLock::new();
static HAS_TABLE: AtomicBool = AtomicBool::new(false);
static IS_ANNOUNCED: AtomicBool = AtomicBool::new(false);
static FUNCTIONS: [ForkOnce<Option<&Traced>>; OPERATIONS] = [const { ForkOnce::new() }; OPERATIONS];

/// Asks a HIP that is loaded to tell us of its calls, unless it has offered its table.
///
/// Call it when the process begins, since HIP without a GPU never starts HSA. A HIP that is loaded
/// later is found when it starts HSA, which it does before it reports its first call.
pub fn watch() {
    let register = || {
        let path = loaded::named("libamdhip64")?;
        // SAFETY: the library is loaded already, and is kept so. The signatures are HIP's.
        unsafe {
            let hip = Library::open(Some(&path), RTLD_LAZY | libc::RTLD_NOLOAD).ok()?;
            // This came with HIP 6. Before that, the record had another layout.
            hip.get::<Name>("hipGetDevicePropertiesR0600").ok()?;
            let name = *hip.get::<Name>("hipApiName").ok()?;
            let register = hip.get::<unsafe extern "C" fn(Callback)>("hipRegisterTracerCallback");
            let register = *register.ok()?;
            let _ = PEEK_AT_LAST_ERROR.set(*hip.get("hipPeekAtLastError").ok()?);
            hip.into_raw();
            HIP.set((name, version_of(&path))).ok().map(|()| register(callback))
        }
    };
    if HIP.get().is_none() && !HAS_TABLE.load(Relaxed) {
        register();
    }
}

/// HIP has offered a table. Gives whether its coming up was reported by way of the callback.
pub(crate) fn give_way() -> bool {
    HAS_TABLE.store(true, Relaxed);
    IS_ANNOUNCED.load(Relaxed)
}

/// The calling thread's latest error, which stays as it is. Before HIP 7, a success clears it.
pub(super) fn last_error() -> Option<i64> {
    // SAFETY: the function takes nothing, and HIP is up.
    PEEK_AT_LAST_ERROR.get().map(|peek| as_tool(|| unsafe { peek() }).into())
}

#[cold]
fn look_up(operation: u32) -> Option<&'static Traced> {
    let (name, _) = HIP.get()?;
    // SAFETY: HIP gives a static string for any number.
    let name = unsafe { CStr::from_ptr(name(operation)) }.to_str().ok()?;
    api::HIP.find(name)
}

#[cold]
fn announce() {
    if !in_tool() && !IS_ANNOUNCED.swap(true, Relaxed) {
        api::HIP.runtime().initialized(HIP.get().map_or(0, |&(_, version)| version));
    }
}

unsafe extern "C" fn callback(domain: u32, operation: u32, record: *mut Record) -> c_int {
    if domain != API_DOMAIN || HAS_TABLE.load(Relaxed) {
        return DECLINE;
    }
    let traced = contain(|| {
        if !IS_ANNOUNCED.load(Relaxed) {
            announce();
        }
        *FUNCTIONS.get(operation as usize)?.get_or_init(|| look_up(operation))
    });
    let Some(traced) = traced.flatten().filter(|traced| traced.matters()) else { return DECLINE };
    // SAFETY: in this domain HIP passes a record, within which the generated offsets lie.
    unsafe {
        (&raw mut (*record).correlation_id).write(0);
        (&raw mut (*record).traced).write(traced);
        (&raw mut (*record).enter).write(enter);
        (&raw mut (*record).exit).write(exit);
        // Some releases leave the arguments of some functions unset, and these are followed.
        for offset in traced.function.texts_in_record() {
            record.byte_add(offset).cast::<usize>().write(0);
        }
    }
    ACCEPT
}

unsafe extern "C" fn enter(_: u32, record: *mut Record) {
    // SAFETY: `callback` accepted this record, and HIP has filled in the arguments.
    unsafe {
        let traced = (*record).traced;
        let values = Values::new(&traced.function, record.cast(), Layout::TracerRecord);
        (&raw mut (*record).call).write(traced.enter(values));
    }
}

unsafe extern "C" fn exit(_: u32, record: *mut Record) {
    // SAFETY: `enter` has run on this record.
    unsafe {
        let (traced, call) = ((*record).traced, (&raw const (*record).call).read());
        traced.exit(call, Values::new(&traced.function, record.cast(), Layout::TracerRecord), None);
    }
}
