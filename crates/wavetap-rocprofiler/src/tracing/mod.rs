//! Callback tracing and buffer tracing.
//!
//! The two have nearly the same kinds, under other numbers. Each kind is a [`Domain`], and one
//! [`Service`] of either sort listens to the engine's events behind it.

mod arguments;
mod calls;
pub(crate) mod code;
mod domain;
mod ranges;
mod retirement;
mod runtimes;
mod streams;
mod work;

use bytemuck::Pod;
use wavetap_engine::{Filter, Hook, Sink, lock};
use wavetap_model::Event;

use self::domain::Style;
pub(crate) use self::domain::{Domain, Source};
pub(crate) use self::work::dispatch_info;
use crate::abi::status::*;
use crate::abi::{self, AsyncCorrelationId, CallbackTracingRecord, CorrelationId, buffer_category};
use crate::buffer::Buffer;
use crate::context::{CONTEXTS, Context};
use crate::registration::Client;
use crate::status::{self, Status, given, reply, require};

type Callback = extern "C" fn(CallbackTracingRecord, &mut u64, usize);

#[derive(Clone, Copy)]
enum To {
    Callback(Callback, usize),
    Buffer(&'static Buffer),
}

/// One kind, traced for one context.
pub(crate) struct Service {
    context: &'static Context,
    kind: i32,
    domain: Domain,
    /// Empty for all.
    operations: Vec<i32>,
    to: To,
    progress: code::Progress,
}

/// Whose a record is.
#[derive(Clone, Copy)]
struct Origin {
    tid: u64,
    id: CorrelationId,
}

impl Origin {
    fn of(event: &Event) -> Self {
        let AsyncCorrelationId { internal, external } = correlation(event);
        let id = CorrelationId { internal, external, ancestor: event.ancestor.0 };
        Self { tid: event.tid.0.into(), id }
    }

    /// The calling thread, in no call.
    fn here() -> Self {
        Self { tid: wavetap_engine::current_thread().0.into(), id: bytemuck::Zeroable::zeroed() }
    }
}

pub(crate) fn correlation(event: &Event) -> AsyncCorrelationId {
    AsyncCorrelationId {
        internal: event.correlation.0,
        external: event.external.get().unwrap_or(0),
    }
}

impl Service {
    fn wants(&self, operation: i32) -> bool {
        self.operations.is_empty() || self.operations.contains(&operation)
    }

    fn is_buffered(&self) -> bool {
        matches!(self.to, To::Buffer(_))
    }

    fn listen(
        &self,
        filter: Filter,
        sink: fn(Hook<Event, u64>) -> Sink,
        listener: impl Fn(&Event, &mut u64) + Send + Sync + 'static,
    ) -> Result<(), Status> {
        self.context.engine.subscribe_beside(filter, sink(Hook::new(listener))).map_err(status::of)
    }

    /// Does nothing for a buffer.
    fn call(&self, from: Origin, operation: i32, phase: i32, mut payload: impl Pod, own: &mut u64) {
        if let To::Callback(callback, data) = self.to {
            let record = CallbackTracingRecord {
                context_id: self.context.handle,
                thread_id: from.tid,
                correlation_id: from.id,
                kind: self.kind,
                operation,
                phase,
                payload: (&raw mut payload) as usize,
                ..bytemuck::Zeroable::zeroed()
            };
            callback(record, own, data);
        }
    }

    /// Does nothing for a callback.
    fn append(&self, record: &impl Pod) {
        if let To::Buffer(buffer) = self.to {
            buffer.append(buffer_category::TRACING, self.kind, record);
        }
    }
}

/// The services of the running contexts whose tools have started.
fn running() -> impl Iterator<Item = &'static Service> {
    let is_ready = |it: &&Context| it.engine.is_running() && !it.client.is_starting();
    CONTEXTS.all().into_iter().filter(is_ready).flat_map(|context| lock(&context.traced).clone())
}

/// Tells a tool that has just started what happened before it.
pub(crate) fn catch_up(client: &Client) {
    let services = running().filter(|it| std::ptr::eq(it.context.client, client));
    services.filter(|it| it.domain.source == Source::Runtimes).for_each(runtimes::catch_up);
    code::catch_up();
}

fn configure(context: u64, kind: i32, operations: &[i32], to: To) -> Result<(), Status> {
    let context = Context::configurable(context)?;
    let style = if matches!(to, To::Buffer(_)) { Style::Buffer } else { Style::Callback };
    let domain = Domain::of(style, kind)?;
    operations.iter().try_for_each(|&number| domain.operation(number).map(drop))?;
    let (operations, progress) = (operations.to_vec(), Default::default());
    let service = Service { context, kind, domain, operations, to, progress };
    let is_same = |it: &&Service| it.kind == kind && it.is_buffered() == service.is_buffered();
    require(!lock(&context.traced).iter().any(is_same), ERROR_SERVICE_ALREADY_CONFIGURED)?;

    let service: &Service = Box::leak(Box::new(service));
    match domain.source {
        Source::Calls(library) => calls::listen(service, library),
        Source::Ranges => ranges::listen(service),
        Source::Streams if service.is_buffered() => Err(ERROR_NOT_IMPLEMENTED),
        Source::Streams => streams::listen(service),
        Source::Kernels => work::listen_to_kernels(service),
        Source::Copies => work::listen_to_copies(service),
        Source::Allocations | Source::Scratch => work::listen_to_memory(service),
        Source::Runtimes => runtimes::listen(service),
        Source::Retirement => retirement::listen(service),
        Source::Code => Ok(()),
        Source::Missing(status) => Err(status),
    }?;
    lock(&context.traced).push(service);
    Ok(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_configure_callback_tracing_service(
    context: u64,
    kind: i32,
    operations: *const i32,
    count: usize,
    callback: Option<Callback>,
    data: usize,
) -> Status {
    // SAFETY: the tool passes null or that many operations.
    let operations = unsafe { abi::items(operations, count) };
    reply(|| configure(context, kind, operations, To::Callback(given(callback)?, data)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_configure_buffer_tracing_service(
    context: u64,
    kind: i32,
    operations: *const i32,
    count: usize,
    buffer: u64,
) -> Status {
    // SAFETY: the tool passes null or that many operations.
    let operations = unsafe { abi::items(operations, count) };
    reply(|| configure(context, kind, operations, To::Buffer(Buffer::get(buffer)?)))
}
