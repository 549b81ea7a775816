//! Kernels, copies and memory, of every runtime.

use wavetap_amd::DispatchFacts;
use wavetap_engine::{Filter, Sink};
use wavetap_model::{Allocation, AllocationOperation, Detail, Direction, Event, Kernel, Kind};
use wavetap_model::{Memory, Phase, Transfer};

use super::{Origin, Service, Source, code, correlation};
use crate::abi::callback_phase::{ENTER, EXIT, NONE};
use crate::abi::kernel_dispatch_operation::{COMPLETE, ENQUEUE};
use crate::abi::{self, *};
use crate::agents;
use crate::status::Status;
use crate::time::timestamp;

impl Service {
    /// The engine tells of work once, and the interface has a call for each side of it.
    fn call_both_sides(&self, event: &Event, operation: i32, payload: impl bytemuck::Pod) {
        let mut own = 0;
        for phase in [ENTER, EXIT] {
            self.call(Origin::of(event), operation, phase, payload, &mut own);
        }
    }
}

pub(crate) fn dispatch_info(name: &[u8], kernel: &Kernel) -> KernelDispatchInfo {
    let extents = |[x, y, z]: [u32; 3]| Dim3 { x, y, z };
    let known = |bytes| if bytes == Kernel::UNKNOWN { 0 } else { bytes };
    // The interface's grid is in threads.
    let threads = [0, 1, 2].map(|axis| kernel.grid[axis].saturating_mul(kernel.block[axis]));
    // Handle 0 is null, and stream 0 is not.
    let (queue_id, threads) = DispatchFacts::current()
        .map_or((kernel.stream.wrapping_add(1), threads), |amd| (amd.queue.into(), amd.threads));
    KernelDispatchInfo {
        agent_id: agents::handle(kernel.device),
        queue_id,
        kernel_id: code::kernel_id(name, kernel),
        dispatch_id: kernel.dispatch_id,
        private_segment_size: known(kernel.scratch_bytes),
        group_segment_size: known(kernel.shared_bytes),
        // Tools divide by it. OpenCL does not say which size it chose, and the grid is then 0.
        workgroup_size: extents(kernel.block.map(|extent| extent.max(1))),
        grid_size: extents(threads),
        ..abi::sized()
    }
}

pub(super) fn listen_to_kernels(service: &'static Service) -> Result<(), Status> {
    let enqueues = !service.is_buffered() && service.wants(ENQUEUE);
    let filter = Filter { enqueues, ..Filter::new(Kind::KERNEL) };
    service.listen(filter, Sink::Callback, |event, _| {
        let Detail::Kernel(kernel) = event.detail() else { return };
        let dispatch_info = dispatch_info(event.name(), kernel);
        let (start_timestamp, end_timestamp) = (timestamp(event.start), timestamp(event.end));
        let payload = CallbackTracingKernelDispatchData {
            start_timestamp,
            end_timestamp,
            dispatch_info,
            ..abi::sized()
        };
        if event.phase == Phase::Enter {
            service.call_both_sides(event, ENQUEUE, payload);
        } else if service.wants(COMPLETE) {
            service.call(Origin::of(event), COMPLETE, NONE, payload, &mut 0);
            service.append(&BufferTracingKernelDispatchRecord {
                kind: service.kind,
                operation: COMPLETE,
                correlation_id: correlation(event),
                thread_id: event.tid.0.into(),
                start_timestamp,
                end_timestamp,
                dispatch_info,
                ..abi::sized()
            });
        }
    })
}

pub(super) fn listen_to_copies(service: &'static Service) -> Result<(), Status> {
    service.listen(Filter::new(Kind::COPY), Sink::Callback, |event, _| {
        if let Detail::Copy(copy) = event.detail() {
            deliver_copy(service, event, copy);
        }
    })
}

fn deliver_copy(service: &Service, event: &Event, copy: &Transfer) {
    use memory_copy_operation::*;
    let (host, device) = (agents::handle(None), agents::handle(copy.device));
    let (operation, src_agent_id, dst_agent_id) = match copy.direction {
        Direction::HOST_TO_HOST => (HOST_TO_HOST, host, host),
        Direction::HOST_TO_DEVICE => (HOST_TO_DEVICE, host, device),
        Direction::DEVICE_TO_HOST => (DEVICE_TO_HOST, device, host),
        Direction::DEVICE_TO_DEVICE | Direction::PEER_TO_PEER => (DEVICE_TO_DEVICE, device, device),
        // The interface has no memsets.
        _ => return,
    };
    if !service.wants(operation) {
        return;
    }
    let (start_timestamp, end_timestamp) = (timestamp(event.start), timestamp(event.end));
    let payload = CallbackTracingMemoryCopyData {
        start_timestamp,
        end_timestamp,
        dst_agent_id,
        src_agent_id,
        bytes: copy.bytes,
        ..abi::sized()
    };
    service.call_both_sides(event, operation, payload);
    service.append(&BufferTracingMemoryCopyRecord {
        kind: service.kind,
        operation,
        correlation_id: correlation(event),
        thread_id: event.tid.0.into(),
        start_timestamp,
        end_timestamp,
        dst_agent_id,
        src_agent_id,
        bytes: copy.bytes,
        ..abi::sized()
    });
}

pub(super) fn listen_to_memory(service: &'static Service) -> Result<(), Status> {
    service.listen(Filter::new(Kind::ALLOCATION), Sink::Callback, |event, _| {
        let Detail::Allocation(allocation) = event.detail() else { return };
        match (service.domain.source, allocation.memory == Memory::SCRATCH) {
            (Source::Allocations, false) => deliver_allocation(service, event, allocation),
            (Source::Scratch, true) => deliver_scratch(service, event, allocation),
            _ => {}
        }
    })
}

fn deliver_allocation(service: &Service, event: &Event, allocation: &Allocation) {
    use memory_allocation_operation::*;
    let operation = match allocation.operation {
        AllocationOperation::ALLOCATE => ALLOCATE,
        AllocationOperation::FREE => FREE,
        AllocationOperation::MAP => VMEM_ALLOCATE,
        AllocationOperation::UNMAP => VMEM_FREE,
        _ => return,
    };
    if !service.wants(operation) {
        return;
    }
    let (time, agent_id) = (timestamp(event.start), agents::handle(allocation.device));
    let payload = CallbackTracingMemoryAllocationData {
        start_timestamp: time,
        end_timestamp: time,
        agent_id,
        address: allocation.address,
        allocation_size: allocation.bytes,
        ..abi::sized()
    };
    service.call_both_sides(event, operation, payload);
    service.append(&BufferTracingMemoryAllocationRecord {
        kind: service.kind,
        operation,
        correlation_id: Origin::of(event).id,
        thread_id: event.tid.0.into(),
        start_timestamp: time,
        end_timestamp: time,
        agent_id,
        address: allocation.address,
        allocation_size: allocation.bytes,
        ..abi::sized()
    });
}

fn deliver_scratch(service: &Service, event: &Event, allocation: &Allocation) {
    /// Of `hsa_amd_tool_event_kind_t`: the end of an allocation, and of a release.
    const ALLOCATED: u32 = 2;
    const FREED: u32 = 4;
    let (operation, args_kind) = match allocation.operation {
        AllocationOperation::ALLOCATE => (scratch_memory_operation::ALLOC, ALLOCATED),
        _ => (scratch_memory_operation::FREE, FREED),
    };
    if !service.wants(operation) {
        return;
    }
    let (time, agent_id) = (timestamp(event.start), agents::handle(allocation.device));
    let args = [0, allocation.bytes, 0];
    let payload = CallbackTracingScratchMemoryData { agent_id, args_kind, args, ..abi::sized() };
    service.call_both_sides(event, operation, payload);
    service.append(&BufferTracingScratchMemoryRecord {
        kind: service.kind,
        operation,
        correlation_id: Origin::of(event).id,
        agent_id,
        thread_id: event.tid.0.into(),
        start_timestamp: time,
        end_timestamp: time,
        allocation_size: allocation.bytes,
        ..abi::sized()
    });
}
