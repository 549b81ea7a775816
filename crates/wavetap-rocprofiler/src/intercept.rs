//! Hands the runtimes' own tables to tools that wrap functions themselves.

use std::ffi::{c_char, c_int};
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};

use wavetap_amd::observer;
use wavetap_engine::as_tool;

use crate::abi::status::{ERROR, ERROR_KIND_NOT_FOUND, ERROR_NOT_IMPLEMENTED};
use crate::handles::Handles;
use crate::names;
use crate::registration::Client;
use crate::status::{Status, given, reply, require};

/// By bit of `rocprofiler_intercept_table_t`.
const TABLES: [&str; 9] = [
    "HSA",
    "HIP (runtime)",
    "HIP (compiler)",
    "MARKER (ROCTx)",
    "MARKER (ROCTx Control)",
    "MARKER (ROCTx Name)",
    "RCCL",
    "rocDecode",
    "rocJPEG",
];

type Callback = extern "C" fn(c_int, u64, u64, *mut usize, u64, usize);

struct Interceptor {
    callback: Callback,
    tables: c_int,
    data: usize,
    client: Option<&'static Client>,
    /// How many offers it has been shown or spared.
    seen: AtomicUsize,
}

static INTERCEPTORS: Handles<Interceptor> = Handles::new(ERROR);

/// Shows each interceptor the tables that it has not had. A tool may start after a runtime.
pub(crate) fn catch_up() {
    let offers = observer::offers();
    let is_ready = |client: &Client| !client.is_starting() && !client.is_finalized();
    for it in INTERCEPTORS.all().into_iter().filter(|it| it.client.is_none_or(is_ready)) {
        for offer in offers.iter().skip(it.seen.fetch_max(offers.len(), AcqRel)) {
            let (bit, mut table) = (1 << offer.table as u32, offer.address);
            if it.tables & bit != 0 {
                as_tool(|| {
                    (it.callback)(bit, offer.version, offer.instance, &mut table, 1, it.data)
                });
            }
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_at_intercept_table_registration(
    callback: Option<Callback>,
    tables: c_int,
    data: usize,
) -> Status {
    reply(|| {
        let (callback, client) = (given(callback)?, Client::starting().ok());
        require(tables >> TABLES.len() == 0, ERROR_NOT_IMPLEMENTED)?;
        INTERCEPTORS.add(|_| Interceptor { callback, tables, data, client, seen: 0.into() });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_query_intercept_table_name(
    table: u32,
    name: Option<&mut *const c_char>,
    length: Option<&mut u64>,
) -> Status {
    reply(|| {
        let text = TABLES.get(table.trailing_zeros() as usize).filter(|_| table.is_power_of_two());
        names::answer(text.ok_or(ERROR_KIND_NOT_FOUND)?, name, length);
        Ok(())
    })
}
