//! HIP's streams, as its calls show them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use wavetap_engine::{Sink, lock};
use wavetap_model::{CallDetail, Event, Phase, Value};

use super::calls::{self, Functions};
use super::{Origin, Service};
use crate::abi::hip_stream_operation::{CREATE, DESTROY, SET};
use crate::abi::{self, CallbackTracingHipStreamData, callback_phase};
use crate::names;
use crate::status::Status;

/// What a function does to a stream, and which of its parameters has that.
fn role(function: &names::Value) -> Option<(i32, usize)> {
    let (operation, declared) = match function.text() {
        name if name.contains("StreamCreate") => (CREATE, c"hipStream_t *"),
        "hipStreamDestroy" => (DESTROY, c"hipStream_t"),
        _ => (SET, c"hipStream_t"),
    };
    Some((operation, function.parameters.iter().position(|it| it.declared == declared)?))
}

/// Numbers streams from 1. Handles are used again, so the call that `creates` one takes a new number.
fn number(handle: u64, creates: Option<u64>) -> u64 {
    /// Each handle's number, with the call that made it.
    type Streams = BTreeMap<u64, (u64, u64)>;
    /// With how many there have been.
    static STREAMS: Mutex<(u64, Streams)> = Mutex::new((0, BTreeMap::new()));
    if handle == 0 {
        return 0;
    }
    let (count, streams) = &mut *lock(&STREAMS);
    let (number, maker) = streams.entry(handle).or_default();
    if *number == 0 || creates.is_some_and(|call| call != *maker) {
        *count += 1;
        (*number, *maker) = (*count, creates.unwrap_or(0));
    }
    *number
}

pub(super) fn listen(service: &'static Service) -> Result<(), Status> {
    let all = names::values("hip_runtime_api_id").iter();
    let functions = Functions::new(all.filter(|it| role(it).is_some_and(|it| service.wants(it.0))));
    service.listen(functions.filter("hip"), Sink::Callback, move |event, own| {
        functions
            .of(event)
            .and_then(|(function, call)| deliver(service, event, function, call, own));
    })
}

fn deliver(
    service: &Service,
    event: &Event,
    function: &names::Value,
    call: &CallDetail<'_>,
    own: &mut u64,
) -> Option<()> {
    let (operation, index) = role(function)?;
    let Value::Pointer(argument) = call.arguments.iter().nth(index)?.value.get() else {
        return None;
    };
    let has_succeeded = event.phase == Phase::Exit && call.result().unwrap_or(0) == 0;
    let (handle, phase) = match operation {
        SET => (argument, calls::phase(event)),
        _ if !has_succeeded => return None,
        // SAFETY: the program passes null or the place for the new stream.
        CREATE => (*unsafe { (argument as *const u64).as_ref() }?, callback_phase::NONE),
        _ => (argument, callback_phase::NONE),
    };
    let stream_id = number(handle, (operation == CREATE).then_some(event.correlation.0));
    let payload = CallbackTracingHipStreamData { stream_id, stream_value: handle, ..abi::sized() };
    service.call(Origin::of(event), operation, phase, payload, own);
    Some(())
}
