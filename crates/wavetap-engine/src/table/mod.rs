//! The engine as a table of C functions, through which `wavetap-sdk` reaches it.
//!
//! A tool carries its own build of this crate, perhaps from another compiler and release, and calls
//! the engine of the process. It asks [`entry`] for the table of the version that it was built
//! against. Once released, a version's table and the types that it takes never change: a later
//! engine keeps answering for it. The types that come out only grow at their end.

mod wire;

use std::sync::OnceLock;

use wavetap_model::{
    Allocation, Arguments, Device, Event, ExternalId, Kernel, Kind, RuntimeInfo, Text, ThreadId,
    Ticks, Transfer,
};

pub use self::wire::{Handle, LaunchHandle, List, Popped, RawFilter, RawOperation, Reply};
use crate::counting::raw::{self, Answer, Choice, CountingHandle, RawCounter, RawSource, Readings};
use crate::counting::{CounterSet, counters_of};
use crate::{
    Backend, Batch, Buffer, BufferOptions, Call, Context, Courier, Error, Hook, Operation, Request,
    Runtime, Sink, Stage, Started, Tool, contain, time,
};

/// The version of [`Table`].
pub const VERSION: u32 = 1;

/// The type of [`entry`]. The probe exports it as `wavetap_engine`.
pub type Entry = extern "C" fn(version: u32) -> Option<&'static Table>;

/// The table of `version`, if this engine has it.
pub extern "C" fn entry(version: u32) -> Option<&'static Table> {
    (version == VERSION).then_some(&TABLE)
}

/// The entry of the probe, if that is in the process. Calling it also sets the probe up, should its
/// constructor not have run yet.
pub fn probe_entry() -> Option<Entry> {
    // SAFETY: the name is a C string, and the probe exports an `Entry` under it.
    unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"wavetap_engine".as_ptr())) }
}

static RECORDER: OnceLock<&'static Context> = OnceLock::new();

/// The recorder's context, if the process is or was recorded.
pub fn recorder() -> Option<&'static Context> {
    RECORDER.get().copied()
}

/// Offers the recorder's context to programs and tools, for their external ids.
pub fn set_recorder(context: &'static Context) {
    let _ = RECORDER.set(context);
}

impl Backend for Hook<(), ()> {
    fn drain(&self) {
        let _ = self.call(&(), &mut ());
    }
}

// These two cannot unwind, so the functions that fall back on them need no stack frame.
#[cold]
#[inline(never)]
extern "C" fn push_external_slowly(context: Handle<Context>, value: u64) -> Reply<()> {
    contain(|| context.get().push_external(value).into()).unwrap_or_default()
}

#[cold]
#[inline(never)]
extern "C" fn pop_external_slowly(context: Handle<Context>) -> Popped {
    contain(|| context.get().pop_external().into()).unwrap_or_default()
}

/// Defines the table and its functions together. One that panics gives its type's default.
macro_rules! table {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {
        /// The functions of the engine. Each does what its namesake in this crate does.
        #[repr(C)]
        #[expect(missing_docs, reason = "the namesakes are documented")]
        pub struct Table {
            $(pub $name: extern "C" fn($($type),*) $(-> $result)?,)*
        }

        /// The table of this build of the engine.
        pub static TABLE: Table = Table {
            $($name: {
                extern "C" fn $name($($parameter: $type),*) $(-> $result)? {
                    contain(|| $body).unwrap_or_default()
                }
                $name
            },)*
        };
    };
}

table! {
    fn now() -> Ticks { Ticks::now() }
    fn unix_ns(ticks: Ticks) -> i64 { time::unix_ns(ticks) }
    fn add_ns(ticks: Ticks, ns: i64) -> Ticks { time::add_ns(ticks, ns) }
    fn current_thread() -> ThreadId { crate::current_thread() }
    fn stage() -> Stage { crate::stage() }
    fn runtime_at(index: usize) -> Option<&'static RuntimeInfo> {
        crate::runtimes().get(index).copied()
    }
    fn started_at(index: usize) -> Reply<Started> {
        crate::started().get(index).copied().ok_or(Error::InvalidArgument).into()
    }
    fn device_at(index: usize) -> Option<&'static Device> { crate::devices().get(index).copied() }

    fn tool_begin(name: Text<'_>) -> Reply<Handle<Tool>> {
        Tool::begin(name.as_str()).map(Handle::new).into()
    }
    fn tool_started(tool: Handle<Tool>, succeeded: bool) { tool.get().started(succeeded) }
    fn tool_index(tool: Handle<Tool>) -> usize { tool.get().index() }
    fn tool_on_shutdown(tool: Handle<Tool>, hook: Hook<(), ()>) { tool.get().on_shutdown(hook) }
    fn tool_around_spawn(tool: Handle<Tool>, hook: Hook<bool, ()>) { tool.get().around_spawn(hook) }
    fn tool_shut_down(tool: Handle<Tool>) -> Reply<()> { tool.get().shut_down().into() }

    fn context_new(tool: Handle<Tool>) -> Reply<Handle<Context>> {
        Context::new(tool.get()).map(Handle::new).into()
    }
    fn context_of_recorder() -> Option<Handle<Context>> { recorder().map(Handle::new) }
    fn context_start(context: Handle<Context>) -> Reply<bool> { context.get().start().into() }
    fn context_stop(context: Handle<Context>) -> Reply<bool> { context.get().stop().into() }
    fn context_is_running(context: Handle<Context>) -> bool { context.get().is_running() }
    fn subscribe_callback(
        tool: Handle<Tool>,
        context: Handle<Context>,
        filter: &RawFilter<'_>,
        hook: Hook<Event, u64>,
    ) -> Reply<()> {
        let context = context.get().owned_by(tool.get());
        context.and_then(|context| context.subscribe(filter.get(), Sink::Callback(hook))).into()
    }
    fn subscribe_buffer(
        tool: Handle<Tool>,
        context: Handle<Context>,
        filter: &RawFilter<'_>,
        buffer: Handle<Buffer>,
    ) -> Reply<()> {
        let (context, sink) = (context.get().owned_by(tool.get()), Sink::Buffer(buffer.get()));
        context.and_then(|context| context.subscribe(filter.get(), sink)).into()
    }
    fn request_external_ids(
        tool: Handle<Tool>,
        context: Handle<Context>,
        kinds: Option<&List<'_, Kind>>,
        hook: Hook<Request, ExternalId>,
    ) -> Reply<()> {
        let context = context.get().owned_by(tool.get());
        context.and_then(|context| context.request_external_ids(kinds.map(List::get), hook)).into()
    }
    fn push_external(context: Handle<Context>, value: u64) -> Reply<()> {
        let done = context.get().push_external_at_once(value);
        done.map_or_else(|| push_external_slowly(context, value), |()| Ok(()).into())
    }
    fn pop_external(context: Handle<Context>) -> Popped {
        let done = context.get().pop_external_at_once();
        done.map_or_else(|| pop_external_slowly(context), |id| Ok(id).into())
    }
    fn push_external_on(context: Handle<Context>, tid: ThreadId, value: u64) -> Reply<()> {
        context.get().push_external_on(tid, value).into()
    }
    fn pop_external_on(context: Handle<Context>, tid: ThreadId) -> Popped {
        context.get().pop_external_on(tid).into()
    }

    fn courier_new(tool: Handle<Tool>) -> Reply<Handle<Courier>> {
        Courier::new(tool.get()).map(Handle::new).into()
    }
    fn buffer_new(
        tool: Handle<Tool>,
        context: Handle<Context>,
        options: &BufferOptions,
        courier: Option<Handle<Courier>>,
        hook: Hook<Batch, ()>,
    ) -> Reply<Handle<Buffer>> {
        let new = |context| Buffer::new(context, *options, courier.map(Handle::get), hook);
        context.get().owned_by(tool.get()).and_then(new).map(Handle::new).into()
    }
    fn buffer_flush(buffer: Handle<Buffer>) -> Reply<()> { buffer.get().flush().into() }
    fn buffer_destroy(buffer: Handle<Buffer>) -> Reply<()> { buffer.get().destroy().into() }

    fn runtime_declare(
        name: Text<'_>,
        pretty_name: Text<'_>,
        operations: List<'_, RawOperation<'_>>,
    ) -> Reply<Handle<Runtime>> {
        let operations = operations.get().iter().map(|call| (call.name.as_str(), call.is_work));
        let runtime = Runtime::declare_named(name.as_str(), pretty_name.as_str(), operations);
        runtime.map(Handle::new).into()
    }
    fn runtime_info(runtime: Handle<Runtime>) -> Option<&'static RuntimeInfo> {
        Some(runtime.get().info)
    }
    fn runtime_operation(runtime: Handle<Runtime>, name: Text<'_>) -> Option<Handle<Operation>> {
        runtime.get().operations().iter().find(|call| call.name() == name.as_str()).map(Handle::new)
    }
    fn runtime_initialized(runtime: Handle<Runtime>, version: u64) {
        runtime.get().initialized(version)
    }
    fn runtime_on_drain(runtime: Handle<Runtime>, hook: Hook<(), ()>) {
        runtime.get().attach(Box::leak(Box::new(hook)))
    }
    fn runtime_add_device(runtime: Handle<Runtime>, like: &Device) -> Option<&'static Device> {
        Some(runtime.get().add_device(&like.description()))
    }
    fn runtime_lose(runtime: Handle<Runtime>, what: Text<'_>, count: u64, reason: Text<'_>) {
        runtime.get().lose(what.as_str(), count, reason.as_str())
    }
    fn call_enter(operation: Handle<Operation>, arguments: &Arguments<'_>) -> Option<Call> {
        operation.get().enter(arguments)
    }
    fn call_exit(call: Call, arguments: &Arguments<'_>, result: Option<&i64>) {
        call.exit(arguments, result.copied())
    }
    fn push_range(runtime: Handle<Runtime>, name: Text<'_>) {
        runtime.get().push_range(&[], name.bytes());
    }
    fn pop_range(runtime: Handle<Runtime>) {
        runtime.get().pop_range(&[]);
    }
    fn mark(runtime: Handle<Runtime>, name: Text<'_>) { runtime.get().mark(&[], name.bytes()) }

    fn launch(runtime: Handle<Runtime>, kinds: List<'_, Kind>) -> Option<LaunchHandle> {
        let launch = runtime.get().launch(kinds.get());
        launch.map(|launch| LaunchHandle(Box::leak(Box::new(launch)).into()))
    }
    fn launch_kernel(launch: &LaunchHandle, name: Text<'_>, from: Ticks, to: Ticks, it: &Kernel) {
        launch.get().kernel(name.bytes(), from, to, it)
    }
    fn launch_copy(launch: &LaunchHandle, from: Ticks, to: Ticks, it: &Transfer) {
        launch.get().copy(from, to, it)
    }
    fn launch_allocation(launch: &LaunchHandle, time: Ticks, it: &Allocation) {
        launch.get().allocation(time, it)
    }
    fn launch_end(launch: LaunchHandle) {
        // SAFETY: `launch` leaked the box, and the handle cannot be copied.
        drop(unsafe { Box::from_raw(launch.0.as_ptr()) })
    }

    fn counter_at(device: &Device, index: usize) -> Answer<RawCounter> {
        raw::counter_at(device, index).into()
    }
    fn counter_named(device: &Device, name: Text<'_>) -> Answer<RawCounter> {
        counters_of(device).and_then(|counters| counters.counter(name.as_str())).into()
    }
    fn counter_set(
        device: &Device,
        request: List<'_, Text<'_>>,
        interval_ns: Option<&u64>,
    ) -> Answer<CounterSet> {
        raw::counter_set(device, request.get(), interval_ns.copied()).into()
    }
    fn count_dispatches(
        tool: Handle<Tool>,
        context: Handle<Context>,
        choose: Hook<Event, Choice>,
        report: Hook<Readings, ()>,
    ) -> Reply<()> {
        context.get().owned_by(tool.get()).and_then(|it| it.count_dispatches(choose, report)).into()
    }
    fn count_devices(
        tool: Handle<Tool>,
        context: Handle<Context>,
        choose: Hook<&'static Device, Choice>,
        report: Hook<Readings, ()>,
    ) -> Reply<()> {
        context.get().owned_by(tool.get()).and_then(|it| it.count_devices(choose, report)).into()
    }
    fn context_sample_now(context: Handle<Context>) -> Reply<()> { context.get().sample_now().into() }
    fn runtime_offer_counters(runtime: Handle<Runtime>, on: &'static Device, source: &RawSource) {
        runtime.get().offer_provided(on, *source)
    }
    fn launch_count(launch: &LaunchHandle, name: Text<'_>, it: &Kernel) -> CountingHandle {
        launch.get().count(name.bytes(), it).map(CountingHandle::new).unwrap_or_default()
    }
    fn launch_counted(
        launch: &LaunchHandle,
        name: Text<'_>,
        time: &[Ticks; 2],
        it: &Kernel,
        counting: CountingHandle,
        values: Option<&List<'_, f64>>,
        reason: Text<'_>,
    ) {
        let values = values.map(List::get).ok_or(reason.as_str());
        if let Some(counting) = counting.take() {
            launch.get().counted_kernel(name.bytes(), time[0], time[1], it, counting, values);
        }
    }
    fn counting_end(counting: CountingHandle) { _ = counting.take() }
}
