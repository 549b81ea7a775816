//! Shared virtual memory.
//!
//! OpenCL cannot be asked about an address, so the blocks are kept here, while nobody listens too.

use std::collections::BTreeMap;
use std::sync::Mutex;

use wavetap_engine::lock;
use wavetap_model::{Allocation, AllocationOperation, Kind, Memory, Ticks};

use crate::command::{Enqueue, Work};
use crate::device::Device;
use crate::layer::runtime;
use crate::queue::Queue;
use crate::sys::*;

#[derive(Clone, Copy)]
pub(crate) struct Block {
    address: usize,
    bytes: usize,
    device: Option<&'static Device>,
    /// The host uses it without mapping it.
    pub(crate) is_fine_grained: bool,
}

impl Block {
    fn describe(&self, operation: AllocationOperation) -> Allocation {
        Allocation {
            device: self.device.map(Device::declared),
            address: self.address as u64,
            bytes: self.bytes as u64,
            operation,
            memory: Memory::MANAGED,
        }
    }

    fn report(&self, operation: AllocationOperation) {
        if let Some(launch) = runtime().launch(&[Kind::ALLOCATION]) {
            launch.allocation(Ticks::now(), &self.describe(operation));
        }
    }
}

/// By first address. A block leaves before the driver frees it and reuses the address.
static BLOCKS: Mutex<BTreeMap<usize, Block>> = Mutex::new(BTreeMap::new());

pub(crate) fn containing(address: Ptr) -> Option<Block> {
    let below = lock(&BLOCKS).range(..=address.addr()).next_back().map(|(_, &block)| block);
    below.filter(|block| address.addr() - block.address < block.bytes)
}

pub(crate) fn allocate(context: Handle, flags: u64, bytes: usize, next: impl Fn() -> Ptr) -> Ptr {
    let address = next();
    if address.succeeded() {
        let block = Block {
            address: address.addr(),
            bytes,
            device: Device::of_context(context),
            is_fine_grained: flags & MEM_SVM_FINE_GRAIN_BUFFER != 0,
        };
        lock(&BLOCKS).insert(block.address, block);
        block.report(AllocationOperation::ALLOCATE);
    } else {
        crate::memory::report_refusal(context, Memory::MANAGED, bytes);
    }
    address
}

pub(crate) fn free(address: Ptr, next: impl Fn()) {
    let block = lock(&BLOCKS).remove(&address.addr());
    // Reported first, so that it precedes another thread's allocation at the same address.
    block.inspect(|block| block.report(AllocationOperation::FREE));
    next();
}

/// # Safety
/// The arguments are those of `clEnqueueSVMFree`.
pub(crate) unsafe fn enqueue_free(
    queue: Handle,
    event: *mut Handle,
    count: u32,
    addresses: *const Ptr,
    own_free: Ptr,
    next: impl Fn(*mut Handle) -> Status,
) -> Status {
    // With a function of its own the program frees the memory itself, and we see that call.
    if !own_free.is_null() || addresses.is_null() {
        return next(event);
    }
    // SAFETY: as for this function.
    let addresses = unsafe { std::slice::from_raw_parts(addresses, count as usize) };
    let remove = |address: &Ptr| lock(&BLOCKS).remove(&address.addr());
    let blocks: Vec<_> = addresses.iter().filter_map(remove).collect();
    let work = |_: &Queue| {
        Some(Work::Free(blocks.iter().map(|it| it.describe(AllocationOperation::FREE)).collect()))
    };
    // SAFETY: as for this function.
    let status = unsafe { Enqueue { queue, event, blocking: 0 }.run(Kind::ALLOCATION, work, next) };
    if !status.succeeded() {
        lock(&BLOCKS).extend(blocks.into_iter().map(|block| (block.address, block)));
    }
    status
}
