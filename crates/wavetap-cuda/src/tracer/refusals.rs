//! Reports allocations that found no memory, of which CUPTI has no records.

use wavetap_engine::as_tool;
use wavetap_model::{Allocation, AllocationOperation, Kind, Memory, Ticks, Value};

use super::Tracer;
use super::hooks::Hook;
use crate::arguments;
use crate::calls::Class;
use crate::sys::CallbackData;

/// The arguments whose product is the size. Those of arrays count elements, not bytes.
const FACTORS: [&str; 6] = ["size", "bytesize", "width", "height", "WidthInBytes", "Height"];

impl Tracer {
    /// At the exit of a call that ran out of memory.
    #[cold]
    pub(super) fn report_refusal(&self, hook: &Hook, data: &CallbackData) -> Option<()> {
        let name = hook.callback.name;
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let may_allocate = hook.callback.class == Class::Memory || name == "cuMemCreate";
        let memory = match () {
            () if !may_allocate || has(&["Free", "Destroy"]) => return None,
            () if has(&["Host"]) => Memory::PINNED,
            () if has(&["Managed"]) => Memory::MANAGED,
            () if has(&["Async"]) => Memory::POOL,
            () if has(&["Array"]) => Memory::ARRAY,
            () => Memory::DEVICE,
        };
        // SAFETY: the parameters are those of this callback.
        let read = |index| unsafe { arguments::read(hook.signature(), data.parameters, index) };
        let factors = (0..).map_while(read).filter_map(|argument| match argument.value.get() {
            Value::Unsigned(factor) if FACTORS.contains(&argument.name.as_str()) => Some(factor),
            _ => None,
        });
        let bytes = factors.reduce(u64::saturating_mul).filter(|_| memory != Memory::ARRAY);
        let ordinal = as_tool(|| self.driver.current_device()).filter(|_| memory != Memory::PINNED);
        let refusal = Allocation {
            device: ordinal.and_then(|ordinal| self.device(ordinal)),
            address: 0,
            bytes: bytes.unwrap_or(0),
            operation: AllocationOperation::FAIL,
            memory,
        };
        self.runtime.launch(&[Kind::ALLOCATION])?.allocation(Ticks::now(), &refusal);
        Some(())
    }
}
