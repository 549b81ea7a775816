//! The interface's clock.

use wavetap_engine::time::boot_ns;
use wavetap_model::Ticks;

use crate::status::{Status, given, reply};

/// Nanoseconds of `CLOCK_BOOTTIME`, and 0 for none.
pub(crate) fn timestamp(ticks: Ticks) -> u64 {
    ticks.known().map_or(0, |ticks| boot_ns(ticks) as u64)
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_get_timestamp(now: Option<&mut u64>) -> Status {
    reply(|| given(now).map(|now| *now = timestamp(Ticks::now())))
}
