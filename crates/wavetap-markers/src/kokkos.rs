//! The callbacks of a Kokkos tool, which make its labels into ROCTx ranges.
//!
//! Kokkos looks them up in the library that `KOKKOS_TOOLS_LIBS` names. A label is a terminated
//! string.

use std::ffi::c_char;

use crate::roctx::ROCTX;
use crate::text::narrow;

/// Otherwise Kokkos waits for the device around each kernel.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_request_tool_settings(_count: u32, requires_fencing: Option<&mut bool>) {
    if let Some(requires_fencing) = requires_fencing {
        *requires_fencing = false;
    }
}

macro_rules! kernels {
    ($($begin:ident $end:ident,)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $begin(label: *const c_char, _device: u32, _id: *mut u64) {
            // SAFETY: Kokkos passes a label.
            ROCTX.push(&[], unsafe { narrow(label) });
        }

        #[unsafe(no_mangle)]
        extern "C" fn $end(_id: u64) {
            ROCTX.pop(&[]);
        }
    )*};
}

kernels! {
    kokkosp_begin_parallel_for kokkosp_end_parallel_for,
    kokkosp_begin_parallel_reduce kokkosp_end_parallel_reduce,
    kokkosp_begin_parallel_scan kokkosp_end_parallel_scan,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_push_profile_region(label: *const c_char) {
    // SAFETY: Kokkos passes a label.
    ROCTX.push(&[], unsafe { narrow(label) });
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    ROCTX.pop(&[]);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_profile_event(label: *const c_char) {
    // SAFETY: Kokkos passes a label.
    ROCTX.mark(&[], unsafe { narrow(label) });
}
