//! What wavetap lacks: PC sampling, thread trace, streaming performance monitors and OMPT.
//!
//! A function that ignores its arguments need not declare them, since the caller clears them away.

use std::ffi::{c_char, c_int, c_void};

use crate::abi::status::ERROR_NOT_AVAILABLE;
use crate::names;
use crate::status::Status;

macro_rules! not_available {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            ERROR_NOT_AVAILABLE
        }
    )*};
}

not_available! {
    rocprofiler_configure_pc_sampling_service
    rocprofiler_query_pc_sampling_agent_configurations
    rocprofiler_configure_device_thread_trace_service
    rocprofiler_configure_dispatch_thread_trace_service
    rocprofiler_thread_trace_decoder_create
    rocprofiler_thread_trace_decoder_destroy
    rocprofiler_thread_trace_decoder_codeobj_load
    rocprofiler_thread_trace_decoder_codeobj_unload
    rocprofiler_trace_decode
    rocprofiler_configure_spm_service
    rocprofiler_spm_configure_buffer_dispatch_service
    rocprofiler_spm_configure_callback_dispatch_service
    rocprofiler_spm_create_counter_config
    rocprofiler_spm_destroy_counter_config
    rocprofiler_spm_iterate_agent_supported_counters
    rocprofiler_spm_query_agent_configurations
    rocprofiler_iterate_runtime_registration_info
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_thread_trace_decoder_info_string() -> *const c_char {
    c"thread trace is not available".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_ompt_is_initialized(answer: Option<&mut c_int>) -> Status {
    answer.into_iter().for_each(|answer| *answer = 0);
    ERROR_NOT_AVAILABLE
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_ompt_is_finalized(answer: Option<&mut c_int>) -> Status {
    rocprofiler_ompt_is_initialized(answer)
}

/// Null tells OpenMP that there is no tool.
#[unsafe(no_mangle)]
extern "C" fn rocprofiler_ompt_start_tool() -> *const c_void {
    std::ptr::null()
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_get_pc_sampling_instruction_type_name(sort: i32) -> *const c_char {
    names::constant("pc_sampling_instruction_type", sort)
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_get_pc_sampling_instruction_not_issued_reason_name(
    reason: i32,
) -> *const c_char {
    names::constant("pc_sampling_instruction_not_issued_reason", reason)
}
