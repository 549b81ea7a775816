//! The coming-up of runtimes.

use wavetap_engine::{Filter, Sink, Started, as_tool};
use wavetap_model::{Detail, Kind};

use super::{Origin, Service};
use crate::abi::{self, callback_phase, runtime_initialization_operation};
use crate::abi::{
    BufferTracingRuntimeInitializationRecord, CallbackTracingRuntimeInitializationData,
};
use crate::status::Status;
use crate::time::timestamp;

pub(super) fn listen(service: &'static Service) -> Result<(), Status> {
    service.listen(Filter::new(Kind::RUNTIME_INIT), Sink::Callback, |event, _| {
        // What comes up while the tool starts is among what it catches up on.
        if let (Detail::RuntimeInit(&init), false) =
            (event.detail(), service.context.client.is_starting())
        {
            deliver(
                service,
                Started { runtime: event.runtime, init, tid: event.tid, time: event.start },
            );
        }
    })
}

/// For a service whose tool has just started: delivers the runtimes that were up before it.
pub(super) fn catch_up(service: &Service) {
    as_tool(|| wavetap_engine::started().into_iter().for_each(|it| deliver(service, it)));
}

fn deliver(service: &Service, Started { runtime, init, tid, time }: Started) {
    // The engine numbers AMD's runtimes as the interface does. The others have no operation.
    let operation = runtime.id.0 as i32;
    if operation < runtime_initialization_operation::LAST && service.wants(operation) {
        let (version, instance, thread_id) = (init.version, init.instance, tid.0.into());
        let payload =
            CallbackTracingRuntimeInitializationData { version, instance, ..abi::sized() };
        let from = Origin { tid: thread_id, ..Origin::here() };
        service.call(from, operation, callback_phase::NONE, payload, &mut 0);
        service.append(&BufferTracingRuntimeInitializationRecord {
            kind: service.kind,
            operation,
            thread_id,
            timestamp: timestamp(time),
            version,
            instance,
            ..abi::sized()
        });
    }
}
