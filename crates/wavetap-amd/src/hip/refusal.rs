//! Allocations that found no memory. HIP refuses many before it asks HSA, and asks twice for others.

use wavetap_model::{Allocation, AllocationOperation, Kind, Memory, Ticks};

use super::{has_any, tracer, with_scope};
use crate::api::{self, Function, Values};
use crate::hsa;

const OUT_OF_MEMORY: i64 = 2;

/// What a call asks for. Its first argument is where the address goes.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    memory: Memory,
    /// The arguments whose product is the size.
    factors: [Option<usize>; 2],
}

impl Request {
    pub(super) fn of(function: &Function) -> Option<Self> {
        let has = |words: &[&str]| has_any(function.name, words);
        let memory = match () {
            () if !has(&["Malloc", "Alloc", "hipMemCreate"]) => return None,
            () if has(&["Host"]) => Memory::PINNED,
            () if has(&["Managed"]) => Memory::MANAGED,
            () if has(&["Async"]) => Memory::POOL,
            // Its sizes count elements.
            () if has(&["Array"]) => {
                return Some(Self { memory: Memory::ARRAY, factors: [None; 2] });
            }
            () => Memory::DEVICE,
        };
        let width = function.position(&["size", "sizeBytes", "width", "widthInBytes"]);
        Some(Self { memory, factors: [width, function.position(&["height"])] })
    }

    /// After the call. `before` is what [`address`] gave at its start.
    pub(super) fn report_if_refused(self, values: Values<'_>, before: u64, status: Option<i64>) {
        // The tracer callback shows no status, and HIP's last error may be an earlier call's.
        let has_nothing = || [0, before].contains(&address(values));
        if status.or_else(|| has_nothing().then(tracer::last_error)?) != Some(OUT_OF_MEMORY) {
            return;
        }
        let factors = self.factors.into_iter().filter_map(|index| values.word(index?));
        let device = with_scope(|scope| scope.as_ref()?.refused_on);
        let device = device.or_else(|| hsa::open()?.sole_device());
        let refusal = Allocation {
            device: device.filter(|_| self.memory != Memory::PINNED),
            address: 0,
            bytes: factors.reduce(u64::saturating_mul).unwrap_or(0),
            operation: AllocationOperation::FAIL,
            memory: self.memory,
        };
        if let Some(launch) = api::HIP.runtime().launch(&[Kind::ALLOCATION]) {
            launch.allocation(Ticks::now(), &refusal);
        }
    }
}

/// What is now in the place for the address.
pub(super) fn address(values: Values<'_>) -> u64 {
    let place = values.word(0).filter(|&place| place != 0);
    // SAFETY: the program passes null, or a place that begins with a pointer or a handle.
    place.map_or(0, |place| unsafe { (place as *const u64).read_unaligned() })
}
