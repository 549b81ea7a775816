//! Memory that is obtained from HSA and given back.

use std::sync::Mutex;

use foldhash::HashMap;
use wavetap_engine::lock;
use wavetap_model::{Allocation, AllocationOperation as Operation, Device, Kind, Memory, Ticks};

use super::functions::{Functions, Handle, Out, SUCCESS, Status};
use super::{Session, real, with};
use crate::facts::timed;
use crate::hip;

/// `HSA_STATUS_ERROR_INVALID_ALLOCATION` and `HSA_STATUS_ERROR_OUT_OF_RESOURCES`.
const NO_ROOM: [Status; 2] = [0x1003, 0x1008];

/// What is allocated, by address or handle, since a free names nothing else.
#[derive(Default)]
pub(super) struct Ledger(Mutex<HashMap<u64, Allocation>>);

pub(super) fn replace(ours: &mut Functions) {
    ours.hsa_amd_memory_pool_allocate = pool_allocate;
    ours.hsa_amd_memory_pool_free = pool_free;
    ours.hsa_memory_allocate = region_allocate;
    ours.hsa_memory_free = region_free;
    ours.hsa_amd_vmem_handle_create = create;
    ours.hsa_amd_vmem_handle_release = release;
    ours.hsa_amd_vmem_map = map;
    ours.hsa_amd_vmem_unmap = unmap;
}

unsafe extern "C" fn pool_allocate(pool: Handle, bytes: u64, flags: u32, out: Out) -> Status {
    // SAFETY: the arguments are the program's.
    unsafe {
        obtaining(
            || (real().hsa_amd_memory_pool_allocate)(pool, bytes, flags, out),
            pool,
            bytes,
            out,
        )
    }
}

unsafe extern "C" fn region_allocate(region: Handle, bytes: u64, out: Out) -> Status {
    // SAFETY: the arguments are the program's.
    unsafe { obtaining(|| (real().hsa_memory_allocate)(region, bytes, out), region, bytes, out) }
}

unsafe extern "C" fn create(pool: Handle, bytes: u64, kind: u32, flags: u64, out: Out) -> Status {
    let real = real().hsa_amd_vmem_handle_create;
    // SAFETY: the arguments are the program's.
    unsafe { obtaining(|| real(pool, bytes, kind, flags, out), pool, bytes, out) }
}

unsafe extern "C" fn map(address: u64, bytes: u64, offset: u64, of: Handle, flags: u64) -> Status {
    // SAFETY: the arguments are the program's.
    let status = unsafe { (real().hsa_amd_vmem_map)(address, bytes, offset, of, flags) };
    with(|session| {
        let backing = lock(&session.ledger.0).get(&of).copied().unwrap_or_default();
        let mapping = Allocation { operation: Operation::MAP, address, bytes, ..backing };
        (status == SUCCESS).then(|| session.obtain(mapping))
    });
    status
}

unsafe extern "C" fn pool_free(address: u64) -> Status {
    // SAFETY: the argument is the program's.
    giving_back(address, || unsafe { (real().hsa_amd_memory_pool_free)(address) })
}

unsafe extern "C" fn region_free(address: u64) -> Status {
    // SAFETY: the argument is the program's.
    giving_back(address, || unsafe { (real().hsa_memory_free)(address) })
}

unsafe extern "C" fn release(handle: Handle) -> Status {
    // SAFETY: the argument is the program's.
    giving_back(handle, || unsafe { (real().hsa_amd_vmem_handle_release)(handle) })
}

unsafe extern "C" fn unmap(address: u64, bytes: u64) -> Status {
    // SAFETY: the arguments are the program's.
    giving_back(address, || unsafe { (real().hsa_amd_vmem_unmap)(address, bytes) })
}

/// # Safety
/// If `call` succeeds, `out` holds the address or handle.
unsafe fn obtaining(call: impl FnOnce() -> Status, pool: Handle, bytes: u64, out: Out) -> Status {
    // SAFETY: as for this function.
    timed(call, |status| unsafe { obtained(status, pool, bytes, out) })
}

/// # Safety
/// If `status` is success, `out` holds the address or handle.
unsafe fn obtained(status: Status, pool: Handle, bytes: u64, out: Out) {
    with(|session| {
        let owner = session.agents.iter().find(|agent| agent.pools.contains(&pool));
        let (device, memory) = match owner.map(|agent| agent.device) {
            Some(None) => (None, Memory::PINNED),
            Some(device) => (device, Memory::DEVICE),
            None => (None, Memory::default()),
        };
        let refusal = Allocation { device, address: 0, bytes, operation: Operation::FAIL, memory };
        if status == SUCCESS {
            // SAFETY: as for this function.
            let address = unsafe { *out };
            session.obtain(Allocation { address, operation: Operation::ALLOCATE, ..refusal });
        } else if NO_ROOM.contains(&status) && !hip::note_refusal(device) {
            session.report_memory(Ticks::now(), &refusal);
        }
        Some(())
    });
}

fn giving_back(address: u64, free: impl FnOnce() -> Status) -> Status {
    // Before the call, since another thread may get the address straight after.
    let found = with(|session| Some((lock(&session.ledger.0).remove(&address)?, Ticks::now())));
    timed(free, |status| {
        with(|session| {
            let (allocation, time) = found?;
            match status {
                SUCCESS => session.report_memory(time, &undone(allocation)),
                _ => _ = lock(&session.ledger.0).insert(address, allocation),
            }
            Some(())
        });
    })
}

fn undone(allocation: Allocation) -> Allocation {
    let is_mapping = allocation.operation == Operation::MAP;
    Allocation {
        operation: if is_mapping { Operation::UNMAP } else { Operation::FREE },
        ..allocation
    }
}

impl Session {
    /// The GPU, if there is only one.
    pub(crate) fn sole_device(&self) -> Option<&'static Device> {
        let mut devices = self.agents.iter().filter_map(|agent| agent.device);
        devices.next().filter(|_| devices.next().is_none())
    }

    pub(super) fn obtain(&self, allocation: Allocation) {
        lock(&self.ledger.0).insert(allocation.address, allocation);
        self.report_memory(Ticks::now(), &allocation);
    }

    /// Reports that what is at `address` is freed, if there is anything.
    pub(super) fn give_back(&self, address: u64) {
        let found = lock(&self.ledger.0).remove(&address);
        if let Some(allocation) = found {
            self.report_memory(Ticks::now(), &undone(allocation));
        }
    }

    fn report_memory(&self, time: Ticks, allocation: &Allocation) {
        if let Some(origin) = self.origin(Kind::ALLOCATION, 0) {
            origin.launch.allocation(time, allocation);
        }
    }
}
