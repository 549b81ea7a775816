//! What AMD's own tools list of a dispatch, an allocation or a device, and the vendor-neutral model
//! has no place for. The recorder and the ROCprofiler-SDK interface ask for it here.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use wavetap_model::{Device, RuntimeInfo, Ticks};

use crate::{Gpu, topology};

/// One dispatch.
#[derive(Clone, Copy, Debug)]
pub struct DispatchFacts {
    /// The hardware queue, counted from 1.
    pub queue: u32,
    /// The loaded kernel, counted from 1; zero if unknown.
    pub kernel_id: u32,
    /// The size of the grid in threads.
    pub threads: [u32; 3],
    /// The scalar registers of a wave; zero if the kernel's descriptor could not be read.
    pub scalar_registers: u16,
    /// How many of a thread's vector registers are for accumulation.
    pub accumulation_registers: u16,
}

thread_local! {
    static REPORTED: Cell<Option<DispatchFacts>> = const { Cell::new(None) };
    static MEMORY_CALL: Cell<Option<(Ticks, Ticks)>> = const { Cell::new(None) };
}

/// The entry and return of the HSA call whose allocation or free this thread is reporting. The
/// event's own time is the one of the two that keeps the uses of an address in order.
pub fn memory_call() -> Option<(Ticks, Ticks)> {
    MEMORY_CALL.get()
}

/// Makes a call, and lets `report` tell of its status while [`memory_call`] has its times.
pub(crate) fn timed<T: Copy>(call: impl FnOnce() -> T, report: impl FnOnce(T)) -> T {
    let (start, status) = (Ticks::now(), call());
    let outer = MEMORY_CALL.replace(Some((start, Ticks::now())));
    report(status);
    MEMORY_CALL.set(outer);
    status
}

impl DispatchFacts {
    /// Those of the kernel that this thread is reporting, if it is AMD's.
    #[inline]
    pub fn current() -> Option<Self> {
        REPORTED.get()
    }

    pub(crate) fn during<T>(self, report: impl FnOnce() -> T) -> T {
        let outer = REPORTED.replace(Some(self));
        let result = report();
        REPORTED.set(outer);
        result
    }
}

/// The numeric columns of rocprofv3's `agent_info` in lower case, and `logical_node_type_id`.
/// `None` unless HSA declared `device` and the driver lists it.
pub fn agent_properties(device: &Device) -> Option<BTreeMap<String, u64>> {
    static GPUS: OnceLock<Vec<Gpu>> = OnceLock::new();
    if device.runtime.id != RuntimeInfo::HSA.id {
        return None;
    }
    let (gpus, wanted) = (GPUS.get_or_init(topology::devices), device.description());
    let index = gpus.iter().map(Gpu::description).position(|listed| {
        (&listed.uuid, &listed.pci_address) == (&wanted.uuid, &wanted.pci_address)
    })?;
    Some(gpus[index].agent_properties(index))
}

impl Gpu {
    /// As [`agent_properties`], for the `index`-th of [`devices`](crate::devices).
    pub fn agent_properties(&self, index: usize) -> BTreeMap<String, u64> {
        // A container hides GPUs and no processor, and the driver lists processors first.
        let processors = topology::processor_nodes();
        let mut properties = self.properties.clone();
        properties.extend(
            [
                ("node_id", self.node.into()),
                ("logical_node_id", (processors + index) as u64),
                ("logical_node_type_id", index as u64),
                // The driver does not list these limits, which ROCr fixes for every GPU.
                ("workgroup_max_size", 1024),
                ("workgroup_max_dim_x", 1024),
                ("workgroup_max_dim_y", 1024),
                ("workgroup_max_dim_z", 1024),
                ("grid_max_size", u32::MAX.into()),
                ("grid_max_dim_x", i32::MAX as u64),
                ("grid_max_dim_y", u16::MAX.into()),
                ("grid_max_dim_z", u16::MAX.into()),
            ]
            .map(|(name, value)| (name.to_owned(), value)),
        );
        properties
    }
}
