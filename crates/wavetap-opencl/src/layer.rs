//! The layer's entry points, and what every wrapped function goes through.

use std::ptr::{from_ref, null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};

use wavetap_engine::{Backend, ForkOnce, Operation, Runtime, contain, in_tool, loaded};
use wavetap_model::{Argument, Arguments, RuntimeInfo};

use crate::api::{Api, Role, SLOTS};
use crate::functions::FUNCTIONS;
use crate::query::Answer;
use crate::sys::*;
use crate::{exit, reaper};

/// The next layer, or the loader's own way to the drivers.
pub(crate) static NEXT: Api = Api::empty();

/// By slot.
static OPERATIONS: [AtomicPtr<Operation>; SLOTS] = [const { AtomicPtr::new(null_mut()) }; SLOTS];

/// In a forked child our locks may be held for good, so the hooks stand aside.
static FORKED: AtomicBool = AtomicBool::new(false);

struct Layer;

/// The loader has finished its own start-up, and the platforms' devices are yet to be listed.
static MAY_LIST: AtomicBool = AtomicBool::new(false);

impl Backend for Layer {
    fn declare_devices(&self) {
        if MAY_LIST.swap(false, Relaxed) {
            let devices = NEXT.platforms().into_iter().flat_map(|platform| NEXT.devices(platform));
            devices.for_each(|handle| _ = crate::device::Device::of(handle).declared());
        }
    }

    fn drain(&self) {
        reaper::collect_all();
    }

    fn finish(&self) {
        exit::finish();
    }

    fn go_on(&self) {
        exit::go_on();
    }

    fn forked(&self) {
        FORKED.store(true, Relaxed);
    }
}

pub(crate) fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

pub(crate) fn runtime() -> &'static Runtime {
    static RUNTIME: ForkOnce<&Runtime> = ForkOnce::new();
    RUNTIME.get_or_init(|| {
        let calls = FUNCTIONS.iter().map(|function| (function.name, function.role == Role::Work));
        let runtime = Runtime::declare(RuntimeInfo::OPENCL, calls);
        for (function, operation) in FUNCTIONS.iter().zip(runtime.operations()) {
            OPERATIONS[function.slot].store(from_ref(operation).cast_mut(), Release);
        }
        runtime.attach(&Layer);
        runtime
    })
}

/// Brings the runtime up, which starts the tools. `clInitLayer` is too early for that: it runs
/// inside the loader's own start-up, where a tool that used OpenCL could wait for itself.
pub(crate) fn come_up() {
    static UP: ForkOnce<()> = ForkOnce::new();
    contain(|| {
        if !in_tool() {
            exit::watch_thread();
            UP.get_or_init(|| {
                let version = newest_version();
                MAY_LIST.store(true, Relaxed);
                runtime().initialized(version);
            });
        }
    });
}

/// Each platform says "OpenCL MAJOR.MINOR", and then what it likes.
fn newest_version() -> u64 {
    let version = |platform| {
        let text = NEXT.text(Api::clGetPlatformInfo, platform, PLATFORM_VERSION);
        let (major, minor) = text.split(' ').nth(1)?.split_once('.')?;
        Some(major.parse::<u64>().ok()? * 10_000 + minor.parse::<u64>().ok()? * 100)
    };
    NEXT.platforms().into_iter().filter_map(version).max().unwrap_or(0)
}

/// The operation of a slot, if anyone listens to it.
#[inline(always)]
pub(crate) fn wanted(slot: usize) -> Option<&'static Operation> {
    // SAFETY: it is null, or an operation of the runtime, which lives for good.
    unsafe { OPERATIONS[slot].load(Acquire).as_ref() }.filter(|it| it.site.is_wanted())
}

/// Reports `call`, which gives its result and its status.
#[inline(never)]
pub(crate) fn traced<R>(
    operation: &'static Operation,
    parameters: &[(&str, &dyn AsValue)],
    call: impl FnOnce() -> (R, Option<Status>),
) -> R {
    let source = |index: usize| {
        parameters.get(index).map(|&(name, value)| Argument::new(name, value.as_value()))
    };
    let arguments = Arguments::new(&source);
    let entered = contain(|| operation.enter(&arguments)).flatten();
    let (result, status) = call();
    if let Some(entered) = entered {
        contain(|| entered.exit(&arguments, status.map(i64::from)));
    }
    result
}

/// Runs the hook of the function `name`. `None` if it panicked or did not run.
#[inline(always)]
pub(crate) fn hooked<R>(name: &str, hook: impl FnOnce() -> R) -> Option<R> {
    if is_forked() {
        contain(|| stand_aside(name));
        return None;
    }
    contain(hook)
}

#[cold]
fn stand_aside(name: &str) {
    static TOLD: AtomicBool = AtomicBool::new(false);
    if name.starts_with("clEnqueue") && !in_tool() && !TOLD.swap(true, Relaxed) {
        runtime().lose("kernels and copies", 0, "the process was forked after OpenCL came up");
    }
}

/// Gives our table for a loader whose next one is `target`. The loader fills the empty slots.
///
/// # Safety
/// `target` is a dispatch table.
unsafe fn install(target: &[*const ()]) -> &'static [*const ()] {
    static INSTALLED: ForkOnce<()> = ForkOnce::new();
    let target = &target[..target.len().min(SLOTS)];
    let mut is_first = false;
    INSTALLED.get_or_init(|| {
        is_first = true;
        for (slot, &function) in target.iter().enumerate() {
            // SAFETY: as for this function, and the library is pinned.
            unsafe { NEXT.set(slot, function) };
        }
        // Our thread and our exit handler call into these libraries.
        target.iter().copied().for_each(loaded::pin);
        runtime();
    });
    // A process may have a second loader, such as one that a Python wheel brings. A handle leads to
    // its driver through either, so the first one serves both, except where there is no handle yet.
    let mut table = vec![null(); target.len()];
    for function in FUNCTIONS.iter().filter(|function| function.slot < target.len()) {
        if !NEXT.get(function.slot).is_null() && (is_first || function.role != Role::Entry) {
            table[function.slot] = function.wrapper;
        }
    }
    table.leak()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(
    name: u32,
    room: usize,
    place: Ptr,
    size: *mut usize,
) -> Status {
    let answer = Answer(room, place, size);
    // SAFETY: the loader passes places as OpenCL asks.
    unsafe {
        match name {
            LAYER_API_VERSION => answer.give(&[LAYER_API_VERSION_100]),
            LAYER_NAME => answer.give(c"wavetap".to_bytes_with_nul()),
            _ => INVALID_VALUE,
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    target_len: u32,
    target: *const *const (),
    layer_len: Option<&mut u32>,
    layer: Option<&mut *const *const ()>,
) -> Status {
    let (false, Some(layer_len), Some(layer)) = (target.is_null(), layer_len, layer) else {
        return INVALID_VALUE;
    };
    // SAFETY: the loader passes a dispatch table and its length.
    let table = contain(|| unsafe { install(std::slice::from_raw_parts(target, target_len as _)) });
    let Some(table) = table else { return INVALID_OPERATION };
    (*layer_len, *layer) = (table.len() as u32, table.as_ptr());
    SUCCESS
}

#[cfg(test)]
mod tests {
    use super::*;

    extern "C" fn stand_in() {}

    /// The slots that the layer takes over in a table of this length, where slot 2 is empty.
    fn wrapped(len: usize) -> (usize, Vec<usize>) {
        let mut target = vec![stand_in as *const (); len];
        target[2] = null();
        let (mut layer_len, mut layer) = (0, null());
        // SAFETY: the table has the stated length, and none of its functions is called.
        let layer = unsafe {
            let status =
                clInitLayer(len as u32, target.as_ptr(), Some(&mut layer_len), Some(&mut layer));
            assert_eq!(status, SUCCESS);
            std::slice::from_raw_parts(layer, layer_len as usize)
        };
        (layer.len(), (0..layer.len()).filter(|&slot| !layer[slot].is_null()).collect())
    }

    #[test]
    fn wraps_only_what_the_first_loader_has() {
        assert_eq!(wrapped(8), (8, vec![0, 1, 3, 4, 5, 6, 7]));
        assert_eq!(wrapped(SLOTS + 20), (SLOTS, vec![3, 4, 6, 7]));
    }
}
