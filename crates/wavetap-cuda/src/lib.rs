//! The CUDA back end, on CUPTI 12 and 13.
//!
//! The driver loads the probe during `cuInit`, and calls [`InitializeInjection`]. CUPTI is found and
//! loaded then, so building needs nothing of NVIDIA's. Its callbacks give the calls, on the
//! program's threads. Its activity records give kernels, copies and allocations, later and in
//! batches, and one thread of ours ties them to their launches.
//!
//! Internal to wavetap: nothing here is a stable interface.

mod arguments;
mod calls;
mod counters;
mod cupti;
mod demo;
mod driver;
mod error;
mod library;
mod locate;
mod sys;
mod tracer;

use std::ffi::c_int;

use wavetap_engine::{Runtime, contain, warn};
use wavetap_model::RuntimeInfo;

pub use crate::counters::Chip;
pub use crate::cupti::Cupti;
pub use crate::demo::demo;
pub use crate::driver::Driver;
pub use crate::error::Error;

/// Begins to trace a CUDA that started before the probe was loaded, if there is one.
pub fn inject_late() {
    if Driver::is_initialized() {
        InitializeInjection();
        tracer::found_initialized();
    }
}

/// The driver's way in, through `CUDA_INJECTION64_PATH`. Gives 1, or the driver would fail the
/// program's `cuInit`.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    static INJECTED: std::sync::Once = std::sync::Once::new();
    contain(|| {
        INJECTED.call_once(|| {
            let driver = Driver::load();
            let version = driver.as_ref().map_or(0, Driver::version);
            if let Err(error) = driver.and_then(tracer::start) {
                warn(format_args!("CUDA is not being traced: {error}"));
                let runtime = Runtime::declare(RuntimeInfo::CUDA, []);
                runtime.initialized(version);
                runtime.lose("CUDA events", 0, &error.to_string());
            }
        });
    });
    1
}
