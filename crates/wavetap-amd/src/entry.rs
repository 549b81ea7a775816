//! The two ways in.
//!
//! AMD's own builds hand every table to `rocprofiler_set_api_table`. Other builds of ROCr call
//! `OnLoad`, and their HIP has only a tracer callback.

use std::ffi::{CStr, c_char, c_int, c_void};

use wavetap_engine::contain;

use crate::api::{self, Library, Slots, function};
use crate::observer::{self, Table};
use crate::{hip, hsa};

/// Makes ROCr look for `OnLoad` in this library. Tools with lower numbers are loaded first.
#[unsafe(no_mangle)]
static HSA_AMD_TOOL_PRIORITY: u32 = 1000;

#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(root: *mut c_void, _: u64, _: u64, _: *const *const c_char) -> bool {
    // SAFETY: ROCr passes its root table.
    contain(|| unsafe { hsa::install(root, None) }).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    contain(hsa::close);
}

/// Always gives 0, since a runtime may take any other answer for fatal.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_set_api_table(
    name: *const c_char,
    version: u64,
    _instance: u64,
    tables: *const *mut c_void,
    count: u64,
) -> c_int {
    if !name.is_null() && !tables.is_null() && count > 0 {
        // SAFETY: a runtime passes its name, and that many tables of the layout that goes with it.
        contain(|| unsafe {
            let tables = std::slice::from_raw_parts(tables, count as usize);
            accept(CStr::from_ptr(name).to_bytes(), version, tables);
        });
    }
    0
}

/// # Safety
/// Each of `tables`, of which there is at least one, is null or has the layout that `name` implies.
unsafe fn accept(name: &[u8], version: u64, tables: &[*mut c_void]) {
    // SAFETY: as for this function.
    let slots = |&table: &*mut c_void| unsafe { Slots::after_size(table) };
    let wrap = |library: &'static Library, table| {
        slots(&tables[0]).is_some_and(|slots| library.wrap(table, slots))
    };
    let (library, table) = match name {
        // SAFETY: as for this function.
        b"hsa" => return unsafe { hsa::install(tables[0], Some(version)) },
        b"hip" | b"hip_compiler" => {
            let is_announced = hip::tracer::give_way();
            let is_main = name == b"hip";
            if wrap(&api::HIP, usize::from(!is_main)) && is_main && !is_announced {
                api::HIP.runtime().initialized(version);
            }
            let table = if is_main { Table::Hip } else { Table::HipCompiler };
            return observer::offer(table, version, tables[0]);
        }
        b"roctx" => {
            take_over_roctx(tables.iter().map(slots));
            let offered = [Table::RoctxCore, Table::RoctxControl, Table::RoctxName].into_iter();
            return offered.zip(tables).for_each(|(it, &at)| observer::offer(it, version, at));
        }
        b"rccl" => (&api::RCCL, Table::Rccl),
        b"rocdecode" => (&api::ROCDECODE, Table::RocDecode),
        b"rocjpeg" => (&api::ROCJPEG, Table::RocJpeg),
        _ => return,
    };
    if wrap(library, 0) {
        library.runtime().initialized(version);
        observer::offer(table, version, tables[0]);
    }
}

/// A program reaches AMD's ROCTx, and not the functions that the probe exports, only by asking that
/// very library for them. Its tables then lead to ours too, and so each call is seen once.
fn take_over_roctx(tables: impl Iterator<Item = Option<Slots>>) {
    const LISTS: [&str; 3] = [
        include_str!("generated/roctx_core.txt"),
        include_str!("generated/roctx_control.txt"),
        include_str!("generated/roctx_name.txt"),
    ];
    for (slots, list) in tables.zip(LISTS) {
        for function in function::parse(list) {
            if let (Some(slots), Some(ours)) = (slots, wavetap_markers::roctx(function.name)) {
                slots.set(function.slot, ours as usize);
            }
        }
    }
}
