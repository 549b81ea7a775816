//! Turns CUPTI's activity records into events.

use std::ffi::CStr;
use std::ptr;

use wavetap_engine::Launch;
use wavetap_model::{
    Allocation, AllocationOperation, Direction, Kernel, Kind, Memory, Ticks, Transfer,
};

use super::Tracer;
use super::buffers::Filled;
use super::launches::Launches;
use crate::sys::{self, CopyRecord, KernelRecord, MemoryRecord, MemsetRecord, PeerCopyRecord};

/// Reports one of the three records of copies, whose fields have the same names.
macro_rules! transfer {
    ($self:ident, $launches:ident, $record:ident, $direction:expr, $source:expr, $destination:expr) => {{
        let transfer = Transfer {
            device: $self.device($record.device),
            stream: $record.stream.into(),
            bytes: $record.bytes,
            direction: $direction,
            source: $source,
            destination: memory($destination.into()),
            graph: $record.graph,
            graph_node: node_in_graph($record.graph_node),
        };
        $self.through($launches, $record.correlation, Kind::COPY, |launch| {
            $self.captures.of_node(launch, $record.graph_node, |launch| {
                launch.copy(Ticks($record.start), Ticks($record.end), &transfer);
            });
        });
    }};
}

impl Tracer {
    pub(super) fn report_records(&self, filled: &Filled, launches: &Launches) {
        // SAFETY: each record begins with its kind, which tells its type.
        let report = |record: *const u32| unsafe {
            match *record {
                sys::KERNEL => self.kernel(&*record.cast(), launches),
                sys::MEMCPY => self.copy(&*record.cast(), launches),
                sys::PEER_MEMCPY => self.peer_copy(&*record.cast(), launches),
                sys::MEMSET => self.memset(&*record.cast(), launches),
                sys::MEMORY => self.memory(&*record.cast(), launches),
                _ => {}
            }
        };
        match &filled.copy {
            Some((words, offsets)) => {
                offsets.iter().for_each(|&at| report(words.as_ptr().wrapping_byte_add(at).cast()));
            }
            // SAFETY: CUPTI filled this much of the buffer, which is ours until it is recycled.
            None => unsafe { self.records(filled.address as *mut u8, filled.used_bytes) }
                .for_each(report),
        }
    }

    /// # Safety
    /// CUPTI must have filled this much of the buffer, which must outlast the result.
    pub(super) unsafe fn records(
        &self,
        start: *mut u8,
        used_bytes: usize,
    ) -> impl Iterator<Item = *const u32> {
        let (next, mut record) = (self.cupti.functions.cuptiActivityGetNextRecord, ptr::null_mut());
        // SAFETY: as for this function.
        std::iter::from_fn(move || unsafe {
            (next(start, used_bytes, &mut record) == 0).then_some(record.cast_const())
        })
    }

    fn through(&self, launches: &Launches, id: u32, kind: Kind, report: impl FnOnce(&Launch)) {
        match launches.find(id, kind) {
            Some(launch) => launch.map_or((), report),
            None if kind != Kind::ALLOCATION && self.hooks.seam.hides(id) => {}
            None => report(&self.runtime.unseen_launch(kind)),
        }
    }

    fn kernel(&self, record: &KernelRecord, launches: &Launches) {
        // SAFETY: CUPTI keeps kernels' names for the life of the process.
        let name = unsafe { record.name.as_ref().map(|name| CStr::from_ptr(name).to_bytes()) };
        let kernel = Kernel {
            grid: [record.grid_x, record.grid_y, record.grid_z],
            block: [record.block_x, record.block_y, record.block_z],
            registers: record.registers.into(),
            shared_bytes: record.static_shared_bytes.saturating_add(record.dynamic_shared_bytes),
            scratch_bytes: record.local_bytes,
            graph: record.graph,
            graph_node: node_in_graph(record.graph_node),
            ..Kernel::on(self.device(record.device), record.stream.into())
        };
        self.through(launches, record.correlation, Kind::KERNEL, |launch| {
            if !launches.tick_off(record.correlation) && launch.is_recorded() {
                self.runtime.announce_kernels(1);
            }
            self.captures.of_node(launch, record.graph_node, |launch| {
                let (start, end) = (Ticks(record.start), Ticks(record.end));
                launch.kernel(name.unwrap_or_default(), start, end, &kernel);
            });
        });
    }

    fn copy(&self, record: &CopyRecord, launches: &Launches) {
        let direction = match record.direction.into() {
            sys::HOST_TO_DEVICE | sys::HOST_TO_ARRAY => Direction::HOST_TO_DEVICE,
            sys::DEVICE_TO_HOST | sys::ARRAY_TO_HOST => Direction::DEVICE_TO_HOST,
            sys::ARRAY_TO_ARRAY..=sys::DEVICE_TO_DEVICE => Direction::DEVICE_TO_DEVICE,
            sys::HOST_TO_HOST => Direction::HOST_TO_HOST,
            sys::PEER_TO_PEER => Direction::PEER_TO_PEER,
            _ => Direction::default(),
        };
        transfer!(
            self,
            launches,
            record,
            direction,
            memory(record.source.into()),
            record.destination
        );
    }

    fn peer_copy(&self, record: &PeerCopyRecord, launches: &Launches) {
        let source = memory(record.source.into());
        transfer!(self, launches, record, Direction::PEER_TO_PEER, source, record.destination);
    }

    fn memset(&self, record: &MemsetRecord, launches: &Launches) {
        transfer!(self, launches, record, Direction::MEMSET, Memory::default(), record.memory);
    }

    fn memory(&self, record: &MemoryRecord, launches: &Launches) {
        // A module's variables come and go with it; the program did not allocate them.
        if matches!(record.memory, sys::DEVICE_STATIC | sys::MANAGED_STATIC) {
            return;
        }
        let is_on_host = matches!(record.memory, sys::PAGEABLE | sys::PINNED);
        let allocation = Allocation {
            device: self.device(record.device).filter(|_| !is_on_host),
            address: record.address,
            bytes: record.bytes,
            operation: match record.operation {
                sys::ALLOCATION => AllocationOperation::ALLOCATE,
                _ => AllocationOperation::FREE,
            },
            memory: if record.pool == sys::NO_POOL { memory(record.memory) } else { Memory::POOL },
        };
        self.through(launches, record.correlation, Kind::ALLOCATION, |launch| {
            launch.allocation(Ticks(record.time), &allocation);
        });
    }
}

fn memory(kind: u32) -> Memory {
    match kind {
        sys::PAGEABLE => Memory::PAGEABLE,
        sys::PINNED => Memory::PINNED,
        sys::DEVICE | sys::DEVICE_STATIC => Memory::DEVICE,
        sys::ARRAY => Memory::ARRAY,
        sys::MANAGED | sys::MANAGED_STATIC => Memory::MANAGED,
        _ => Memory::default(),
    }
}

/// CUPTI's id of a node has the graph's in its high half.
fn node_in_graph(id: u64) -> u64 {
    id & 0xffff_ffff
}
