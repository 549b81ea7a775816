//! The arguments in a record of a call, one by one and as text.

use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::offset_of;

use super::calls::ARGUMENTS_AT;
use super::domain::Style;
use super::{Domain, Source};
use crate::abi::status::{ERROR_INVALID_ARGUMENT, ERROR_NOT_IMPLEMENTED};
use crate::abi::{BufferTracingHipApiExtRecord, BufferTracingHipApiRecord};
use crate::abi::{CallbackTracingRecord, RecordHeader, buffer_category};
use crate::names::Parameter;
use crate::status::{Status, given, reply, require};

type Text = *const c_char;
type CallbackVisitor =
    extern "C" fn(i32, i32, u32, usize, i32, Text, Text, Text, i32, usize) -> c_int;
type BufferVisitor = extern "C" fn(i32, i32, u32, usize, i32, Text, Text, Text, usize) -> c_int;

/// What a pointer may be followed to, with its size. Others point to arrays, or to the device.
const POINTEES: [(&str, usize); 7] = [
    ("void *", 8),
    ("int", 4),
    ("unsigned int", 4),
    ("uint32_t", 4),
    ("uint64_t", 8),
    ("size_t", 8),
    ("float", 4),
];

/// An argument as a visitor gets it.
struct Shown {
    address: usize,
    indirections: i32,
    text: CString,
    /// How many pointers were followed for the text.
    followed: i32,
}

impl Shown {
    /// # Safety
    /// `union` holds the arguments of the parameter's function. Its strings live, and if it `follows`
    /// pointers, so does what those point to.
    unsafe fn new(parameter: &Parameter, union: usize, follows: bool) -> Self {
        let (address, declared) = (union + parameter.offset, parameter.declared.to_string_lossy());
        // SAFETY: as for this function.
        let bytes = |at: usize, size| unsafe { std::slice::from_raw_parts(at as *const u8, size) };
        let value = bytes(address, parameter.size);
        let target = declared.strip_suffix('*').map(str::trim_end).filter(|_| word(value) != 0);
        let pointee = POINTEES.iter().find(|(name, _)| follows && Some(*name) == target);
        let (text, followed) = match (target, pointee) {
            // SAFETY: as for this function.
            (Some("const char"), _) => (unsafe { CStr::from_ptr(word(value) as Text) }.into(), 1),
            (_, Some(&(name, size))) => (show(name, bytes(word(value) as usize, size)), 1),
            _ => (show(&declared, value), 0),
        };
        let indirections = if declared.contains('(') { 1 } else { declared.matches('*').count() };
        Self { address, indirections: indirections as i32, text, followed }
    }
}

fn word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

fn show(declared: &str, bytes: &[u8]) -> CString {
    let is_unsigned = ["unsigned", "uint", "size_t", "bool", "roctx_"];
    let is_unsigned = is_unsigned.iter().any(|start| declared.starts_with(start));
    let text = match bytes.len() {
        _ if declared.contains('*') => format!("{:#x}", word(bytes)),
        4 if declared == "float" => f32::from_bits(word(bytes) as u32).to_string(),
        ..=8 if is_unsigned => word(bytes).to_string(),
        4 => (word(bytes) as i32).to_string(),
        8 if ["int64_t", "hsa_signal_value_t"].contains(&declared) => {
            (word(bytes) as i64).to_string()
        }
        // A handle.
        ..=8 => format!("{:#x}", word(bytes)),
        12 => format!(
            "{{x={}, y={}, z={}}}",
            word(&bytes[..4]),
            word(&bytes[4..8]),
            word(&bytes[8..])
        ),
        _ => format!("{bytes:02x?}"),
    };
    CString::new(text).unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_iterate_callback_tracing_kind_operation_args(
    record: CallbackTracingRecord,
    visit: Option<CallbackVisitor>,
    most_followed: i32,
    data: usize,
) -> Status {
    reply(|| {
        let CallbackTracingRecord { kind, operation, payload, .. } = record;
        let (visit, domain) = (given(visit)?, Domain::of(Style::Callback, kind)?);
        require(matches!(domain.source, Source::Calls(_) | Source::Ranges), ERROR_NOT_IMPLEMENTED)?;
        require(payload != 0, ERROR_INVALID_ARGUMENT)?;
        _ = domain.operation(operation)?.parameters.iter().zip(0..).all(|(it, index)| {
            // SAFETY: the tool passes the record of a callback that is under way.
            let Shown { address, indirections, text, followed } =
                unsafe { Shown::new(it, payload + ARGUMENTS_AT, most_followed > 0) };
            let (declared, name, text) = (it.declared.as_ptr(), it.name.as_ptr(), text.as_ptr());
            visit(
                kind,
                operation,
                index,
                address,
                indirections,
                declared,
                name,
                text,
                followed,
                data,
            ) == 0
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_iterate_buffer_tracing_record_args(
    RecordHeader { hash, payload }: RecordHeader,
    visit: Option<BufferVisitor>,
    data: usize,
) -> Status {
    reply(|| {
        let (visit, category, kind) = (given(visit)?, hash as i32, (hash >> 32) as i32);
        require(category == buffer_category::TRACING && payload != 0, ERROR_INVALID_ARGUMENT)?;
        let domain = Domain::of(Style::Buffer, kind)?;
        require(domain.is_extended, ERROR_NOT_IMPLEMENTED)?;
        // SAFETY: the tool passes a record that is being delivered. An extended one begins so.
        let operation = unsafe { &*(payload as *const BufferTracingHipApiRecord) }.operation;
        let union = payload + offset_of!(BufferTracingHipApiExtRecord, args);
        _ = domain.operation(operation)?.parameters.iter().zip(0..).all(|(it, index)| {
            // SAFETY: as above. Its strings were copied, and no other pointer is followed.
            let Shown { address, indirections, text, .. } = unsafe { Shown::new(it, union, false) };
            let (declared, name, text) = (it.declared.as_ptr(), it.name.as_ptr(), text.as_ptr());
            visit(kind, operation, index, address, indirections, declared, name, text, data) == 0
        });
        Ok(())
    })
}
