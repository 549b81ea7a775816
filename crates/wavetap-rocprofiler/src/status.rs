//! Statuses: what the engine's errors become, and their names.

use std::ffi::{CStr, c_char};

use wavetap_engine::{Error, contain};

use crate::abi::status::*;
use crate::names;

pub(crate) type Status = i32;

/// Runs the body of an exported function.
pub(crate) fn reply(body: impl FnOnce() -> Result<(), Status>) -> Status {
    contain(body).map_or(ERROR, |outcome| outcome.err().unwrap_or(SUCCESS))
}

/// A pointer that must not be null.
pub(crate) fn given<T>(argument: Option<T>) -> Result<T, Status> {
    argument.ok_or(ERROR_INVALID_ARGUMENT)
}

pub(crate) fn require(condition: bool, otherwise: Status) -> Result<(), Status> {
    condition.then_some(()).ok_or(otherwise)
}

pub(crate) fn of(error: Error) -> Status {
    match error {
        Error::UnknownKind => ERROR_KIND_NOT_FOUND,
        Error::UnknownOperation => ERROR_OPERATION_NOT_FOUND,
        Error::AlreadyConfigured => ERROR_SERVICE_ALREADY_CONFIGURED,
        Error::WrongOwner | Error::NoSuchThread | Error::InvalidArgument => ERROR_INVALID_ARGUMENT,
        Error::Stale => ERROR_FINALIZED,
        Error::ShuttingDown => ERROR_CONFIGURATION_LOCKED,
        Error::InCallback | Error::Busy => ERROR_BUFFER_BUSY,
        Error::TooDeep | Error::NoResources => ERROR_OUT_OF_RESOURCES,
        Error::ContextConflict => ERROR_CONTEXT_CONFLICT,
        Error::CountingConflict => ERROR_AGENT_DISPATCH_CONFLICT,
        Error::NoCounters | Error::CountersUnavailable => ERROR_NO_HARDWARE_COUNTERS,
        Error::UnknownCounter => ERROR_COUNTER_NOT_FOUND,
        Error::BadExpression => ERROR_AST_GENERATION_FAILED,
        Error::DoesNotFit => ERROR_EXCEEDS_HW_LIMIT,
        Error::NotSampling => ERROR_CONTEXT_NOT_STARTED,
        _ => ERROR,
    }
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_get_status_name(status: Status) -> *const c_char {
    names::constant("status", status)
}

/// The name in plain words: `Context not found`.
#[unsafe(no_mangle)]
extern "C" fn rocprofiler_get_status_string(status: Status) -> *const c_char {
    let words = || {
        let name = names::value("status", status)?.text().strip_prefix("ROCPROFILER_STATUS_")?;
        let (first, rest) = name.strip_prefix("ERROR_").unwrap_or(name).split_at_checked(1)?;
        Some(names::keep(format!("{first}{}", rest.to_lowercase().replace('_', " "))))
    };
    contain(words).flatten().map_or(std::ptr::null(), CStr::as_ptr)
}
