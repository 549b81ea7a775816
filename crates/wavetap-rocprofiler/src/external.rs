//! External correlation.

use std::ffi::{c_char, c_int};

use foldhash::HashMap;
use wavetap_engine::{Hook, Request};
use wavetap_model::{ExternalId, Kind, RuntimeInfo, ThreadId};

use crate::abi::marker_core_range_api_id as range;
use crate::abi::status::{ERROR_INVALID_ARGUMENT, ERROR_KIND_NOT_FOUND};
use crate::abi::{self, kernel_dispatch_operation};
use crate::context::{CONTEXTS, Context};
use crate::names;
use crate::status::{self, Status, given, reply, require};
use crate::tracing::{Domain, Source};

const KINDS: &str = "external_correlation_id_request_kind";
const PREFIX: &str = "ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_";

type Callback = extern "C" fn(u64, u64, i32, i32, u64, &mut u64, usize) -> c_int;

fn kind_name(kind: i32) -> Result<&'static str, Status> {
    let name = names::value(KINDS, kind).and_then(|value| value.text().strip_prefix(PREFIX));
    name.ok_or(ERROR_KIND_NOT_FOUND)
}

/// The kind and the operation that the engine's requests stand for, of those that a tool wants.
#[derive(Default)]
struct Wanted {
    /// By function, or by the engine's name for a sort of range.
    named: HashMap<&'static [u8], (i32, i32)>,
    work: HashMap<Kind, (i32, i32)>,
    kinds: Vec<Kind>,
}

impl Wanted {
    fn add(&mut self, kind: i32, domain: Domain) {
        let mut work = |sort, operation| {
            self.work.entry(sort).or_insert((kind, operation));
            sort
        };
        let sort = match domain.source {
            Source::Calls(_) => {
                let functions = domain.operations().iter();
                self.named.extend(functions.map(|it| (it.name.to_bytes(), (kind, it.number))));
                Kind::CALL
            }
            Source::Ranges => {
                self.named.insert(b"push_pop", (kind, range::roctxThreadRangeA));
                self.named.insert(b"start_end", (kind, range::roctxProcessRangeA));
                Kind::MARKER
            }
            Source::Kernels => work(Kind::KERNEL, kernel_dispatch_operation::ENQUEUE),
            // The engine asks before it knows the operation.
            Source::Copies => work(Kind::COPY, 0),
            Source::Allocations | Source::Scratch => work(Kind::ALLOCATION, 0),
            _ => return,
        };
        self.kinds.push(sort);
    }

    fn of(&self, request: &Request) -> Option<(i32, i32)> {
        match request.kind {
            Kind::MARKER if request.runtime.id != RuntimeInfo::ROCTX.id => None,
            Kind::CALL | Kind::MARKER => self.named.get(request.operation.bytes()).copied(),
            kind => self.work.get(&kind).copied(),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_configure_external_correlation_id_request_service(
    context: u64,
    kinds: *const i32,
    count: usize,
    callback: Option<Callback>,
    data: usize,
) -> Status {
    reply(|| {
        let (context, callback) = (Context::configurable(context)?, given(callback)?);
        require(kinds.is_null() || count > 0, ERROR_INVALID_ARGUMENT)?;
        // SAFETY: the tool passes null or that many kinds.
        let mut kinds = unsafe { abi::items(kinds, count) }.to_vec();
        if kinds.is_empty() {
            // Backwards, so that allocations are asked for as such, and not as scratch memory.
            kinds.extend(names::values(KINDS)[1..].iter().rev().map(|kind| kind.number));
        }
        let mut wanted = Wanted::default();
        for kind in kinds {
            wanted.add(kind, Domain::named(kind_name(kind)?).ok_or(ERROR_KIND_NOT_FOUND)?);
        }
        let sorts =
            if wanted.kinds.is_empty() { vec![Kind::COLLECTIVE] } else { wanted.kinds.clone() };
        let answer = Hook::new(move |request: &Request, id: &mut ExternalId| {
            let Some((kind, operation)) = wanted.of(request) else { return };
            let (tid, internal, mut value) = (request.tid.0.into(), request.correlation.0, 0);
            if callback(tid, context.handle, kind, operation, internal, &mut value, data) == 0 {
                *id = Some(value).into();
            }
        });
        context.engine.request_external_ids(Some(&sorts), answer).map_err(status::of)
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_query_external_correlation_id_request_kind_name(
    kind: i32,
    name: Option<&mut *const c_char>,
    length: Option<&mut u64>,
) -> Status {
    reply(|| kind_name(kind).map(|text| names::answer(text, name, length)))
}

fn thread(tid: u64) -> Result<ThreadId, Status> {
    given(i32::try_from(tid).ok().filter(|&tid| tid > 0)).map(|tid| ThreadId(tid as u32))
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_push_external_correlation_id(context: u64, tid: u64, id: u64) -> Status {
    reply(|| {
        let tid = thread(tid)?;
        CONTEXTS.get(context)?.engine.push_external_on(tid, id).map_err(status::of)
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_pop_external_correlation_id(
    context: u64,
    tid: u64,
    id: Option<&mut u64>,
) -> Status {
    reply(|| {
        let tid = thread(tid)?;
        let popped = CONTEXTS.get(context)?.engine.pop_external_on(tid).map_err(status::of)?;
        id.into_iter().for_each(|id| *id = popped.unwrap_or(0));
        Ok(())
    })
}
