//! Buffers, images and pipes: their creation and their real destruction.
//!
//! An object outlives its last release while commands or sub-buffers use it, and only a destructor
//! callback tells when it goes. That is added at the first release that anyone listens to, so an
//! object made during a pause needs no record until then.

use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use wavetap_engine::{Launch, contain, in_tool, lock};
use wavetap_model::{Allocation, AllocationOperation, Kind, Memory, Ticks};

use crate::api::Api;
use crate::device::Device;
use crate::layer::{self, NEXT, runtime};
use crate::query::Plain;
use crate::reaper;
use crate::sys::*;

/// An object that has our callback.
struct Watched {
    free: Allocation,
    /// The latest release, which gets the credit for the free.
    release: Option<Launch>,
}

static WATCHED: LazyLock<Mutex<HashMap<Handle, Watched>>> = LazyLock::new(Mutex::default);

fn info<T: Plain>(object: Handle, name: u32) -> Option<T> {
    NEXT.value(Api::clGetMemObjectInfo, object, name)
}

pub(crate) fn kind(object: Handle) -> Memory {
    match (info::<u64>(object, MEM_FLAGS), info(object, MEM_TYPE)) {
        (Some(flags), _) if flags & (MEM_USE_HOST_PTR | MEM_ALLOC_HOST_PTR) != 0 => Memory::PINNED,
        (_, Some(MEM_OBJECT_BUFFER | MEM_OBJECT_PIPE)) => Memory::DEVICE,
        (_, Some(_)) => Memory::ARRAY,
        (_, None) => Memory::default(),
    }
}

/// `None` if it is no object, or only a view of another one's memory.
fn describe(object: Handle, operation: AllocationOperation) -> Option<Allocation> {
    let bytes = info::<usize>(object, MEM_SIZE)? as u64;
    if info(object, MEM_ASSOCIATED_MEMOBJECT).is_some_and(Handle::succeeded) {
        return None;
    }
    let memory = kind(object);
    let context = info(object, MEM_CONTEXT).filter(|_| memory != Memory::PINNED);
    let device = context.and_then(Device::of_context).map(Device::declared);
    Some(Allocation { device, address: object.0 as u64, bytes, operation, memory })
}

pub(crate) fn create(next: impl Fn() -> Handle) -> Handle {
    let object = next();
    if object.succeeded()
        && let Some(launch) = runtime().launch(&[Kind::ALLOCATION])
        && let Some(allocation) = describe(object, AllocationOperation::ALLOCATE)
    {
        launch.allocation(Ticks::now(), &allocation);
    }
    object
}

pub(crate) fn create_buffer(
    context: Handle,
    flags: u64,
    bytes: usize,
    next: impl Fn() -> Handle,
) -> Handle {
    let object = create(next);
    if !object.succeeded() {
        let is_on_host = flags & (MEM_USE_HOST_PTR | MEM_ALLOC_HOST_PTR) != 0;
        report_refusal(context, if is_on_host { Memory::PINNED } else { Memory::DEVICE }, bytes);
    }
    object
}

/// Asking for no bytes is a mistake of another sort, and is left out.
pub(crate) fn report_refusal(context: Handle, memory: Memory, bytes: usize) {
    if bytes > 0
        && let Some(launch) = runtime().launch(&[Kind::ALLOCATION])
    {
        let context = Some(context).filter(|it| it.succeeded() && memory != Memory::PINNED);
        let device = context.and_then(Device::of_context).map(Device::declared);
        let (bytes, operation) = (bytes as u64, AllocationOperation::FAIL);
        launch
            .allocation(Ticks::now(), &Allocation { device, address: 0, bytes, operation, memory });
    }
}

pub(crate) fn release(object: Handle, next: impl Fn() -> Status) -> Status {
    // What a tool retains and releases changes nothing of the program's story.
    if !in_tool() {
        let mut release = runtime().launch(&[Kind::ALLOCATION]);
        if release.is_some() {
            watch(object);
        }
        // The earlier launch is dropped outside the lock, because retiring its id runs tools.
        if let Some(watched) = lock(&WATCHED).get_mut(&object) {
            std::mem::swap(&mut watched.release, &mut release);
        }
    }
    next()
}

fn watch(object: Handle) {
    if lock(&WATCHED).contains_key(&object) {
        return;
    }
    let Some(free) = describe(object, AllocationOperation::FREE) else { return };
    reaper::start();
    // Two threads may both get here. The second callback then finds nothing to report.
    // SAFETY: the program still holds the object, and the callback has the type asked for.
    let status = unsafe {
        NEXT.clSetMemObjectDestructorCallback(object, destroyed as Ptr, std::ptr::null_mut())
    };
    if status.succeeded() {
        lock(&WATCHED).entry(object).or_insert(Watched { free, release: None });
    } else {
        runtime().lose("allocations", 1, "the driver would not tell when a buffer is freed");
    }
}

extern "C" fn destroyed(object: Handle, _: Ptr) {
    contain(|| {
        let watched = (!layer::is_forked()).then(|| lock(&WATCHED).remove(&object)).flatten();
        let Some(Watched { free, release: Some(release) }) = watched else { return };
        let time = Ticks::now();
        let report = move || release.allocation(time, &free);
        // A tool's own call to OpenCL can let the object go, and a tool is never entered twice.
        if in_tool() { reaper::defer(report) } else { report() }
    });
}
