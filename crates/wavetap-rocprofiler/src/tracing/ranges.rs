//! ROCTx's ranges as wholes, which begin at a push or a start and end at the pop or the stop.

use std::cell::Cell;
use std::ffi::CString;

use wavetap_engine::Filter;
use wavetap_model::{Event, Kind, MarkerOperation, Phase};

use super::calls::{self, Functions, Library};
use super::{Origin, Service, retirement};
use crate::abi::marker_core_range_api_id::{roctxProcessRangeA, roctxThreadRangeA};
use crate::abi::{self, CallbackTracingMarkerApiData, status::ERROR};
use crate::names;
use crate::status::Status;

const BEGINNINGS: [&str; 2] = ["roctxRangePushA", "roctxRangeStartA"];

thread_local! {
    /// The id and the ancestor of the call that is beginning a range. The range takes them.
    static BEGINNING: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

/// What the engine carries from a range's beginning to its end, boxed.
struct Open {
    ids: (u64, u64),
    message: CString,
    own: u64,
}

pub(super) fn listen(service: &'static Service) -> Result<(), Status> {
    let library = Library::named("MARKER").ok_or(ERROR)?;
    let is_beginning = |function: &names::Value| BEGINNINGS.contains(&function.text());
    let beginnings = names::values("marker_core_api_id").iter().filter(|it| is_beginning(it));
    // Marks and the like are calls here too.
    let plain = service.domain.operations().iter().filter(|it| service.wants(it.number));
    let functions = Functions::new(beginnings.chain(plain));
    service.listen(functions.filter("roctx"), calls::sink(service), move |event, own| {
        match functions.of(event) {
            Some((function, _)) if is_beginning(function) => {
                BEGINNING.set((event.correlation.0, event.ancestor.0));
            }
            Some((function, call)) => calls::deliver(service, library, event, function, call, own),
            None => {}
        }
    })?;
    let filter = Filter { runtimes: vec!["roctx".into()], ..Filter::new(Kind::MARKER) };
    service.listen(filter, calls::sink(service), |event, carried| deliver(service, event, carried))
}

fn deliver(service: &Service, event: &Event, carried: &mut u64) {
    let operation = match MarkerOperation(event.operation) {
        MarkerOperation::PUSH_POP if service.wants(roctxThreadRangeA) => roctxThreadRangeA,
        MarkerOperation::START_END if service.wants(roctxProcessRangeA) => roctxProcessRangeA,
        _ => return,
    };
    let mut open = match event.phase {
        // SAFETY: the engine carries what was put there at the beginning, to one end.
        Phase::Exit => unsafe { Box::from_raw(*carried as *mut Open) },
        _ => {
            let message = CString::new(event.name()).unwrap_or_default();
            retirement::hold(BEGINNING.get().0);
            Box::new(Open { ids: BEGINNING.get(), message, own: 0 })
        }
    };
    let mut from = Origin::of(event);
    (from.id.internal, from.id.ancestor) = open.ids;
    let args = [open.message.as_ptr() as u64, 0];
    let payload = CallbackTracingMarkerApiData { args, ..abi::sized() };
    service.call(from, operation, calls::phase(event), payload, &mut open.own);
    match event.phase {
        Phase::Exit => {
            service.append(&calls::record(service, from, operation, event));
            retirement::release(open.ids.0);
        }
        _ => *carried = Box::into_raw(open) as u64,
    }
}
