//! NVTX's extension for payloads: structures that ride on a range, and the schemas that describe them.
//!
//! Only NCCL's are read. The extension's own pushes and pops are followed whoever makes them, since
//! a range that one interface opens may be closed through the other.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavetap_engine::contain;

use crate::intern::Handle;
use crate::nccl;
use crate::nvtx::NVTX;
use crate::text::narrow;

/// The payload type of an event whose payload is the address of some [`Data`].
pub(crate) const EXTENDED: u32 = 0xDFBD_0009;

const MODULE_PAYLOAD: u16 = 2;
/// Bits of [`Schema::fields`].
const HAS_ENTRIES: u64 = 1 << 4 | 1 << 5;
const HAS_ID: u64 = 1 << 8;

/// `nvtxPayloadData_t`.
#[repr(C)]
pub(crate) struct Data {
    schema: u64,
    size: usize,
    bytes: *const u8,
}

/// `nvtxPayloadSchemaAttr_t`, as far as every release has it.
#[repr(C)]
struct Schema {
    fields: u64,
    name_type_and_flags: [u64; 3],
    entries: *const Entry,
    len: usize,
    size_and_alignment: [usize; 2],
    id: u64,
}

/// `nvtxPayloadSchemaEntry_t`.
#[repr(C)]
struct Entry {
    flags: u64,
    value_type: u64,
    name: *const c_char,
    description_and_detail: [u64; 2],
    offset: u64,
    semantics_and_reserved: [u64; 2],
}

/// `nvtxExtModuleInfo_t`, up to what is needed.
#[repr(C)]
struct Module {
    nvtx_version: u16,
    size: u16,
    id: u16,
    /// The high byte rises when the interface breaks.
    compatibility: u16,
    segment_count: usize,
    segments: *const Segment,
}

/// `nvtxExtModuleSegment_t`.
#[repr(C)]
struct Segment {
    id: usize,
    len: usize,
    slots: *mut *const (),
}

/// Reads the first of a range's payloads.
///
/// # Safety
/// `data` is null, or as NVTX's header asks.
pub(crate) unsafe fn read(domain: Handle, data: *const Data, count: usize) {
    if domain.text() != nccl::DOMAIN || count == 0 {
        return;
    }
    // SAFETY: as for this function. A size of all ones says that the schema knows it.
    contain(|| unsafe {
        let data = data.as_ref().filter(|it| !it.bytes.is_null() && it.size.cast_signed() > 0)?;
        nccl::follow(data.schema, std::slice::from_raw_parts(data.bytes, data.size))
    });
}

unsafe extern "C" fn register_schema(domain: Handle, schema: Option<&Schema>) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1 << 32);
    let Some(schema) = schema.filter(|schema| schema.fields & HAS_ID != 0) else {
        return NEXT_ID.fetch_add(1, Relaxed);
    };
    let has_entries = schema.fields & HAS_ENTRIES == HAS_ENTRIES && !schema.entries.is_null();
    if has_entries && domain.text() == nccl::DOMAIN {
        // SAFETY: the schema says that it has this many entries, whose names are null or C strings.
        contain(|| unsafe {
            let entries = std::slice::from_raw_parts(schema.entries, schema.len).iter();
            nccl::describe(
                schema.id,
                entries.map(|it| (narrow(it.name), it.value_type, it.offset)),
            );
        });
    }
    schema.id
}

extern "C" fn push(domain: Handle, _: *const c_void, _: usize) -> c_int {
    NVTX.push(domain.text(), &[])
}

unsafe extern "C" fn pop(domain: Handle, data: *const Data, count: usize) -> c_int {
    // SAFETY: the program passes what the header asks for.
    unsafe { read(domain, data, count) };
    NVTX.pop(domain.text())
}

extern "C" fn start(domain: Handle, _: *const c_void, _: usize) -> u64 {
    NVTX.start(domain.text(), &[])
}

extern "C" fn end(_: Handle, id: u64, _: *const c_void, _: usize) {
    NVTX.end(id);
}

/// By `NVTX3EXT_CBID_…`. NVTX makes the functions that are left out do nothing.
const FUNCTIONS: [(usize, *const ()); 5] =
    [(0, register_schema as _), (3, push as _), (4, pop as _), (5, start as _), (6, end as _)];

/// Gives 1 on success. On 0 NVTX turns that extension off.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(module: Option<&Module>) -> c_int {
    let is_known = |it: &&Module| it.id == MODULE_PAYLOAD && it.compatibility >> 8 == 1;
    let module = module.filter(is_known).filter(|module| module.segment_count > 0);
    // SAFETY: the module has at least one segment.
    let Some(segment) = module.and_then(|module| unsafe { module.segments.as_ref() }) else {
        return 0;
    };
    for (slot, function) in FUNCTIONS.into_iter().filter(|(slot, _)| *slot < segment.len) {
        // SAFETY: the segment has `len` slots.
        unsafe { segment.slots.add(slot).write(function) };
    }
    1
}
