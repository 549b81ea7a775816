//! The tool that writes events into the journal.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use wavetap_engine::{Context, Error, Filter, Hook, Parts, Sink, Started};
use wavetap_journal::message::Described;
use wavetap_journal::record::{self, TextRef, Work};
use wavetap_journal::{Chunk, Dropped, Settings};
use wavetap_model::{
    CorrelationId, Detail, Device, Event, Kind, MarkerOperation, Phase, RuntimeInfo, RuntimeInit,
    Ticks,
};

use crate::{ranges, switching, writers};

/// Set in the value that is carried from a beginning to its end, above the token, if the beginning
/// was written. An end without one is not written either.
pub(crate) const WRITTEN: u64 = 1 << 32;

/// Subscribes `context` to what a pause leaves out, and `always` to the rest.
pub(crate) fn subscribe(
    context: &'static Context,
    always: &'static Context,
    settings: &'static Settings,
) -> Result<(), Error> {
    let announced = Sink::Timed(Hook::new(|event, _| whole(event, &Parts::default())));
    for kind in [Kind::RUNTIME_INIT, Kind::DEVICE, Kind::LOSS] {
        always.subscribe(Filter::new(kind), announced)?;
    }
    if let Some(only) = &settings.only {
        return crate::selection::subscribe(context, only);
    }
    let calls = Filter { work_only: !settings.all_calls, ..Filter::new(Kind::CALL) };
    context.subscribe(calls, Sink::Timed(Hook::new(call)))?;
    subscribe_to_markers(context)?;
    for kind in [Kind::KERNEL, Kind::COPY, Kind::COLLECTIVE] {
        context.subscribe(Filter::new(kind), Sink::WithOrigin(whole))?;
    }
    let of_memory = if settings.pauses_allocations { context } else { always };
    of_memory.subscribe(Filter::new(Kind::ALLOCATION), Sink::WithOrigin(whole))?;
    wavetap_engine::Ledger { launched, named, awaited }.install();
    Ok(())
}

pub(crate) fn subscribe_to_markers(context: &'static Context) -> Result<(), Error> {
    context.subscribe(Filter::new(Kind::MARKER), Sink::Direct(Hook::new(marker), &ranges::DIRECT))
}

fn launched(runtime: &'static wavetap_model::RuntimeInfo, kernels: i32) {
    write(Dropped::Other, |chunk| {
        let runtime = chunk.constant(runtime.name.bytes())?;
        chunk.put(0, &record::Launched { kernels, runtime, padding: 0 }, None)
    });
}

fn named(call: CorrelationId, name: &[u8]) {
    write(Dropped::Other, |chunk| {
        let kernel = chunk.text(name)?;
        chunk.put(0, &record::Launching { correlation: call.0, kernel, padding: [0; 3] }, None)
    });
}

fn awaited(names: &[u8], are_overdue: bool) {
    write(Dropped::Other, |chunk| {
        let names = chunk.text(names)?;
        chunk.put(are_overdue.into(), &record::Awaited { names, padding: [0; 3] }, None)
    });
}

#[inline(always)]
pub(crate) fn write(what: Dropped, fill: impl Fn(&mut Chunk) -> Option<()>) -> bool {
    writers::with(what, |local| local.writer.write(what, fill)).unwrap_or(false)
}

/// Writes the beginning of something nested, under the thread's next token.
#[inline(always)]
pub(crate) fn begin(
    what: Dropped,
    carried: &mut u64,
    fill: impl Fn(&mut Chunk, u32) -> Option<()>,
) {
    writers::with(what, |local| {
        let token = local.last_token.wrapping_add(1);
        local.last_token = token;
        if local.writer.write(what, |chunk| fill(chunk, token)) {
            *carried = WRITTEN | u64::from(token);
        }
    });
}

#[inline(always)]
fn end(event: &Event, carried: u64, result: Option<i64>) {
    if carried & WRITTEN != 0 {
        let (end, result) = (record::End { end: event.end.0 }, result.map(i64::cast_unsigned));
        write(Dropped::End, |chunk| chunk.put(carried as u32, &end, result));
    }
}

pub(crate) fn call(event: &Event, carried: &mut u64) {
    let Detail::Call(call) = event.detail() else { return };
    if event.phase == Phase::Exit {
        end(event, *carried, call.result());
    } else if switching::admits() {
        begin(Dropped::Call, carried, |chunk, token| {
            let call = record::Call {
                start: event.start.0,
                correlation: event.correlation.0,
                ancestor: event.ancestor.0,
                name: chunk.constant(event.function()?)?,
                runtime: chunk.constant(event.runtime.name.bytes())?,
                padding: 0,
            };
            chunk.put(token, &call, event.external.get())
        });
    }
}

fn marker(event: &Event, carried: &mut u64) {
    let external = event.external.get();
    match (MarkerOperation(event.operation), event.phase) {
        (MarkerOperation::PUSH_POP, Phase::Exit) => end(event, *carried, None),
        (_, Phase::Exit) if *carried & WRITTEN != 0 => {
            let stop = record::Stop { end: event.end.0 };
            write(Dropped::End, |chunk| chunk.put(*carried as u32, &stop, None));
        }
        (_, Phase::Exit) => {}
        _ if !switching::admits() => {}
        (MarkerOperation::PUSH_POP, _) => begin(Dropped::Marker, carried, |chunk, token| {
            let range = range(chunk, event)?;
            chunk.put(token, &range, external)
        }),
        (MarkerOperation::START_END, _) => {
            static TOKENS: AtomicU32 = AtomicU32::new(0);
            let token = TOKENS.fetch_add(1, Relaxed);
            let start = |chunk: &mut Chunk| {
                let range = range(chunk, event)?;
                chunk.put(token, &record::Start { range }, external)
            };
            if write(Dropped::Marker, start) {
                *carried = WRITTEN | u64::from(token);
            }
        }
        _ => {
            write(Dropped::Marker, |chunk| {
                let range = range(chunk, event)?;
                chunk.put(0, &record::Mark { range }, external)
            });
        }
    }
}

#[inline]
fn range(chunk: &mut Chunk, event: &Event) -> Option<record::Push> {
    Some(record::Push {
        start: event.start.0,
        name: chunk.text(event.name())?,
        runtime: chunk.constant(event.runtime.name.bytes())?,
        domain: chunk.text(event.annotation())?,
        depth: event.depth as u16,
    })
}

/// Writes an event that has no sides.
pub(crate) fn whole(event: &Event, origin: &Parts<'_>) {
    let (tid, external) = (event.tid.0, event.external.get());
    match event.detail() {
        Detail::Kernel(kernel) => write(Dropped::Kernel, |chunk| {
            let record = record::Kernel {
                work: work(chunk, event, origin, kernel.device)?,
                dispatch: kernel.dispatch_id,
                stream: kernel.stream,
                graph_node: kernel.graph_node,
                grid: kernel.grid,
                block: kernel.block,
                registers: kernel.registers,
                shared_bytes: kernel.shared_bytes,
                scratch_bytes: kernel.scratch_bytes,
                graph: kernel.graph,
                code_id: kernel.code_id,
                serialised: kernel.serialised.into(),
            };
            let Some(facts) = wavetap_amd::DispatchFacts::current() else {
                return chunk.put(tid, &record, external);
            };
            let record = record::HsaKernel {
                kernel: record,
                threads: facts.threads,
                queue: facts.queue,
                kernel_id: facts.kernel_id,
                scalar_registers: facts.scalar_registers,
                accumulation_registers: facts.accumulation_registers,
            };
            chunk.put(tid, &record, external)
        }),
        Detail::Copy(copy) => write(Dropped::Copy, |chunk| {
            let record = record::Transfer {
                work: work(chunk, event, origin, copy.device)?,
                stream: copy.stream,
                bytes: copy.bytes,
                graph_node: copy.graph_node,
                graph: copy.graph,
                source: copy.source.0 as u16,
                destination: copy.destination.0 as u16,
            };
            chunk.put(tid, &record, external)
        }),
        Detail::Allocation(allocation) => write(Dropped::Allocation, |chunk| {
            let record = record::Allocation {
                work: work(chunk, event, origin, allocation.device)?,
                address: allocation.address,
                bytes: allocation.bytes,
                memory: allocation.memory.0,
                padding: 0,
            };
            chunk.put(tid, &record, external)
        }),
        Detail::Collective(collective) => write(Dropped::Other, |chunk| {
            let record = record::Collective {
                correlation: event.correlation.0,
                communicator: collective.communicator,
                sequence: collective.sequence,
                bytes: collective.bytes,
                operation: chunk.text(event.name())?,
                padding: 0,
                ranks: collective.ranks,
            };
            chunk.put(tid, &record, Some(event.start.0))
        }),
        Detail::RuntimeInit(init) => runtime_up(event.runtime, init, event.start),
        Detail::Device(new) => device_found(new),
        Detail::Loss(loss) => write(Dropped::Other, |chunk| {
            let (what, reason) = (chunk.text(event.name())?, chunk.text(event.annotation())?);
            chunk.put(0, &record::Loss { count: loss.count, what, reason, padding: 0 }, None)
        }),
        _ => false,
    };
}

/// Tells a new journal of the runtimes and devices that came before it.
pub(crate) fn catch_up(runtimes: &[Started], devices: &[&'static Device]) {
    // The trace begins now, and an earlier time would stretch it.
    runtimes.iter().for_each(|it| _ = runtime_up(it.runtime, &it.init, Ticks::now()));
    devices.iter().for_each(|it| _ = device_found(it));
}

fn runtime_up(runtime: &'static RuntimeInfo, init: &RuntimeInit, time: Ticks) -> bool {
    write(Dropped::Other, |chunk| {
        let record = record::RuntimeInit {
            time: time.0,
            version: init.version,
            instance: init.instance as u32,
            runtime: chunk.constant(runtime.name.bytes())?,
            padding: 0,
        };
        chunk.put(0, &record, None)
    })
}

fn device_found(new: &Device) -> bool {
    write(Dropped::Other, |chunk| {
        let device = device(chunk, Some(new))?;
        chunk.put(0, &record::Device { device, padding: [0; 3] }, None)
    })
}

/// Also puts the record that must go before the work's own.
#[inline]
fn work(chunk: &mut Chunk, event: &Event, origin: &Parts<'_>, on: Option<&Device>) -> Option<Work> {
    if *origin != Parts::default() {
        let origin = record::Origin {
            path: chunk.text(origin.path)?,
            operator: chunk.text(origin.operator)?,
            stack: chunk.text(origin.stack)?,
            attribution: origin.attribution as u16,
        };
        chunk.put(0, &origin, None)?;
    }
    Some(Work {
        start: event.start.0,
        end: event.end.0,
        correlation: event.correlation.0,
        name: chunk.text(event.name())?,
        runtime: chunk.constant(event.runtime.name.bytes())?,
        marker: chunk.text(event.annotation())?,
        device: device(chunk, on)?,
    })
}

pub(crate) fn described(device: &Device) -> Described {
    let properties = wavetap_amd::agent_properties(device);
    Described { description: device.description(), properties }
}

/// Refers to the device's description, which is made once for all but an absurd number of devices.
#[inline]
fn device(chunk: &mut Chunk, device: Option<&Device>) -> Option<TextRef> {
    static DESCRIPTIONS: [OnceLock<Vec<u8>>; 256] = [const { OnceLock::new() }; 256];
    let Some(device) = device else { return Some(TextRef::default()) };
    let describe = || serde_json::to_vec(&described(device)).unwrap_or_default();
    match DESCRIPTIONS.get(device.index as usize) {
        Some(description) => chunk.constant(description.get_or_init(describe)),
        None => chunk.text(&describe()),
    }
}
