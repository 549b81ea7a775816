//! The functions of `libroctx64` and `librocprofiler-sdk-roctx`.
//!
//! The preloaded probe comes first in the search order, so these take the place of AMD's. They
//! carry no symbol version, which satisfies a reference to any version.
//!
//! As in C, a name is null or a terminated string, and no other pointer but `tid` is followed.

use std::ffi::{c_char, c_int, c_void};

use wavetap_engine::{Operation, Runtime, contain, current_thread};
use wavetap_model::{Argument, Arguments, RuntimeInfo, Value};

use crate::library::Library;
use crate::text::narrow;

/// The version of `libroctx64`'s interface.
const MAJOR: u32 = 4;
const MINOR: u32 = 1;

const SUCCESS: c_int = 0;
const FAILURE: c_int = -1;

/// The calls that make markers, by their place in [`CALLS`].
#[derive(Clone, Copy)]
enum Marking {
    Mark,
    Push,
    Pop,
    Start,
    Stop,
}

const CALLS: &[&str] = &[
    "roctxMarkA",
    "roctxRangePushA",
    "roctxRangePop",
    "roctxRangeStartA",
    "roctxRangeStop",
    "roctxProfilerPause",
    "roctxProfilerResume",
    "roctxGetThreadId",
    "roctxNameOsThread",
    "roctxNameHsaAgent",
    "roctxNameHipDevice",
    "roctxNameHipStream",
];

pub(crate) static ROCTX: Library =
    Library::new(RuntimeInfo::ROCTX, (MAJOR * 10_000 + MINOR * 100) as u64, CALLS)
        .hiding(Marking::Stop as u32 + 1);

/// Brings ROCTx up, and gives the address of our function of this name, for a table of AMD's.
pub fn function(name: &str) -> Option<*const ()> {
    ROCTX.with(|_| Some(()));
    macro_rules! by_name {
        ($($function:ident)*) => {
            match name {
                $(stringify!($function) => Some($function as *const ()),)*
                _ => None,
            }
        };
    }
    by_name! {
        roctxMarkA roctxRangePushA roctxRangePop roctxRangeStartA roctxRangeStop roctxGetThreadId
        roctxProfilerPause roctxProfilerResume
        roctxNameOsThread roctxNameHsaAgent roctxNameHipDevice roctxNameHipStream
    }
}

/// Reports one of [`CALLS`], which leave it to the tools to act, and passes `status` on.
fn report(name: &str, arguments: &[Argument<'_>], status: c_int) -> c_int {
    ROCTX.with(|runtime| {
        let operation = runtime.operations().iter().find(|operation| operation.name() == name)?;
        let source = |index: usize| arguments.get(index).copied();
        let arguments = Arguments::new(&source);
        operation.enter(&arguments).map(|call| call.exit(&arguments, Some(status.into())))
    });
    status
}

/// Runs `mark`, as a call if anyone has asked for this one by name.
#[inline(always)]
fn marking<'a>(
    which: Marking,
    argument: impl FnOnce() -> Option<Argument<'a>>,
    mark: impl Fn(&'static Runtime) -> i64 + Copy,
) -> Option<i64> {
    #[cold]
    #[inline(never)]
    fn called(call: &'static Operation, only: Option<Argument<'_>>, mark: &dyn Fn() -> i64) -> i64 {
        let source = |index| only.filter(|_| index == 0);
        let arguments = Arguments::new(&source);
        let (entered, result) = (call.enter(&arguments), mark());
        entered.into_iter().for_each(|call| call.exit(&arguments, Some(result)));
        result
    }
    ROCTX.with(
        #[inline(always)]
        move |runtime| match runtime.operations().get(which as usize) {
            Some(call) if call.site.is_wanted() => {
                Some(called(call, argument(), &move || mark(runtime)))
            }
            _ => Some(mark(runtime)),
        },
    )
}

fn message_argument(message: &[u8]) -> Option<Argument<'_>> {
    Some(Argument::new("message", Value::Text(message)))
}

#[inline(always)]
fn level(level: Option<u32>) -> i64 {
    level.map_or(FAILURE.into(), i64::from)
}

/// # Safety
/// `name` is null, or a terminated string that lives for `'a`.
unsafe fn name_argument<'a>(name: *const c_char) -> Argument<'a> {
    // SAFETY: as for this function.
    Argument::new("name", Value::Text(unsafe { narrow(name) }))
}

#[unsafe(no_mangle)]
extern "C" fn roctx_version_major() -> u32 {
    MAJOR
}

#[unsafe(no_mangle)]
extern "C" fn roctx_version_minor() -> u32 {
    MINOR
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxMarkA(message: *const c_char) {
    // SAFETY: the program passes a name.
    let message = unsafe { narrow(message) };
    marking(
        Marking::Mark,
        || message_argument(message),
        |runtime| {
            runtime.mark(&[], message);
            0
        },
    );
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangePushA(message: *const c_char) -> c_int {
    // SAFETY: the program passes a name.
    let message = unsafe { narrow(message) };
    marking(
        Marking::Push,
        move || message_argument(message),
        #[inline(always)]
        move |runtime| level(runtime.push_range(&[], message)),
    )
    .map_or(FAILURE, |level| level as c_int)
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangePop() -> c_int {
    marking(
        Marking::Pop,
        || None,
        #[inline(always)]
        |runtime| level(runtime.pop_range(&[])),
    )
    .map_or(FAILURE, |level| level as c_int)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangeStartA(message: *const c_char) -> u64 {
    // SAFETY: the program passes a name.
    let message = unsafe { narrow(message) };
    let start = |_| ROCTX.start(&[], message) as i64;
    marking(Marking::Start, || message_argument(message), start).unwrap_or(0) as u64
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangeStop(id: u64) {
    marking(
        Marking::Stop,
        || Some(Argument::new("id", Value::Unsigned(id))),
        |_| {
            ROCTX.end(id);
            0
        },
    );
}

#[unsafe(no_mangle)]
extern "C" fn roctxProfilerPause(tid: u64) -> c_int {
    report("roctxProfilerPause", &[Argument::new("tid", Value::Unsigned(tid))], SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn roctxProfilerResume(tid: u64) -> c_int {
    report("roctxProfilerResume", &[Argument::new("tid", Value::Unsigned(tid))], SUCCESS)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxGetThreadId(tid: *mut u64) -> c_int {
    // SAFETY: the program passes null or a place for the id.
    let written = contain(|| unsafe { tid.as_mut() }.map(|tid| *tid = current_thread().0.into()));
    let status = written.flatten().map_or(FAILURE, |()| SUCCESS);
    report("roctxGetThreadId", &[Argument::new("tid", Value::Pointer(tid as u64))], status)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxNameOsThread(name: *const c_char) -> c_int {
    // SAFETY: the program passes a name.
    report("roctxNameOsThread", &[unsafe { name_argument(name) }], SUCCESS)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxNameHsaAgent(name: *const c_char, agent: *const c_void) -> c_int {
    let agent = Argument::new("agent", Value::Pointer(agent as u64));
    // SAFETY: the program passes a name.
    report("roctxNameHsaAgent", &[unsafe { name_argument(name) }, agent], SUCCESS)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxNameHipDevice(name: *const c_char, device_id: c_int) -> c_int {
    let device = Argument::new("device_id", Value::Signed(device_id.into()));
    // SAFETY: the program passes a name.
    report("roctxNameHipDevice", &[unsafe { name_argument(name) }, device], SUCCESS)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxNameHipStream(name: *const c_char, stream: *const c_void) -> c_int {
    let stream = Argument::new("stream", Value::Pointer(stream as u64));
    // SAFETY: the program passes a name.
    report("roctxNameHipStream", &[unsafe { name_argument(name) }, stream], SUCCESS)
}
