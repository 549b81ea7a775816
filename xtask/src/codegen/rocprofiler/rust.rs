//! The constants and records that the Rust side uses, as input for the macros of `abi.rs`.

use std::fmt::Write;

use anyhow::{Context, Result};
use wavetap_testbed::rocprofiler::{Field, Interface};

use super::{MADE_BY, short};

const ENUMS: &str = "status buffer_category agent_type agent_version callback_phase buffer_policy \
    code_object_operation code_object_storage_type hip_stream_operation memory_copy_operation \
    memory_allocation_operation kernel_dispatch_operation scratch_memory_operation \
    runtime_initialization_operation counter_info_version_id counter_record_kind counter_flag \
    marker_core_range_api_id callback_tracing_kind buffer_tracing_kind runtime_library";

/// Any other record is, in a field, as many plain words as it takes.
const RECORDS: &str = "version_triplet correlation_id async_correlation_id dim3 record_header \
    callback_tracing_record kernel_dispatch_info counter_record_dimension_info counter_record \
    agent_cache agent_io_link agent_mem_bank agent_v0 buffer_tracing_hip_api_record \
    buffer_tracing_hip_api_ext_record buffer_tracing_rocdecode_api_ext_record \
    buffer_tracing_memory_copy_record buffer_tracing_memory_allocation_record \
    buffer_tracing_kernel_dispatch_record buffer_tracing_scratch_memory_record \
    buffer_tracing_correlation_id_retirement_record buffer_tracing_runtime_initialization_record \
    callback_tracing_hsa_api_data callback_tracing_hip_api_data callback_tracing_marker_api_data \
    callback_tracing_rccl_api_data callback_tracing_rocdecode_api_data \
    callback_tracing_rocjpeg_api_data callback_tracing_code_object_load_data \
    callback_tracing_code_object_kernel_symbol_register_data callback_tracing_kernel_dispatch_data \
    callback_tracing_memory_copy_data callback_tracing_memory_allocation_data \
    callback_tracing_scratch_memory_data callback_tracing_runtime_initialization_data \
    callback_tracing_hip_stream_data counter_info_v0 counter_info_v1 counter_dimension_info \
    counter_record_dimension_instance_info dispatch_counting_service_data \
    dispatch_counting_service_record client_id tool_configure_result";

pub(super) fn types(interface: &Interface) -> Result<String> {
    let mut text = format!("// {MADE_BY}\nconstants! {{\n");
    for name in ENUMS.split(' ') {
        let found = interface.enums.iter().find(|(other, _)| short(other) == name);
        let (_, values) = found.with_context(|| format!("no enumeration {name}"))?;
        let is_shared = |prefix: &&str| values.iter().all(|(name, _)| name.starts_with(prefix));
        let first = values[0].0.as_str();
        let mut prefixes = first.rmatch_indices('_').map(|(at, _)| &first[..=at]);
        let prefix = prefixes.find(is_shared).unwrap_or_default();
        writeln!(text, "    {name} {prefix:?} {{")?;
        for (constant, value) in values {
            let constant = &constant[prefix.len()..];
            let start = if constant.starts_with(|it: char| it.is_ascii_digit()) { "_" } else { "" };
            writeln!(text, "        {start}{constant} = {value},")?;
        }
        text += "    }\n";
    }
    text += "}\nrecords! {\n";
    for name in RECORDS.split(' ') {
        let full = format!("rocprofiler_{name}_t");
        let record = interface.record(&full).with_context(|| format!("no record {name}"))?;
        writeln!(text, "    {} {full:?} {{", camel(name))?;
        let mut end = 0;
        let pad = |text: &mut String, from: usize, to: usize| match to - from {
            0 => Ok(()),
            bytes => writeln!(text, "        padding_{from}: [u8; {bytes}],"),
        };
        // Of the fields that share their place, the widest stands for all, or else the first.
        for field in &record.fields {
            let is_wider = |it: &Field| {
                it.size > field.size && (it.offset..it.offset + it.size).contains(&field.offset)
            };
            if field.offset >= end && !record.fields.iter().any(is_wider) {
                pad(&mut text, end, field.offset)?;
                let name = if field.name == "type" { "r#type" } else { &field.name };
                writeln!(text, "        {name}: {},", rust_type(interface, field))?;
                end = field.offset + field.size;
            }
        }
        pad(&mut text, end, record.size)?;
        text += "    }\n";
    }
    Ok(text + "}\n")
}

fn camel(name: &str) -> String {
    name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// A pointer is its address, and a structure of one handle that handle.
fn rust_type(interface: &Interface, Field { declared, size, .. }: &Field) -> String {
    let is_enum = interface.enums.iter().any(|(name, _)| name == declared);
    match (declared.as_str(), size) {
        (name, _) if RECORDS.split(' ').any(|it| it == short(name)) => camel(short(name)),
        (name, _) if name.ends_with('*') => "usize".into(),
        ("double", _) => "f64".into(),
        ("int64_t", _) => "i64".into(),
        (name, _) if is_enum || name == "rocprofiler_tracing_operation_t" => "i32".into(),
        (name, _) if name.starts_with("uint8_t[") => format!("[u8; {size}]"),
        (_, 1 | 2 | 4 | 8) => format!("u{}", size * 8),
        _ => format!("[u64; {}]", size / 8),
    }
}
