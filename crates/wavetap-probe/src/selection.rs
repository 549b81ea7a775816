//! Subscribes the recorder to some kinds of event only, as `wavetap rocprofv3` asks.

use wavetap_engine::{Context, Error, Filter, Hook, Parts, Sink};
use wavetap_journal::Only;
use wavetap_model::{Detail, Event, Kind, Memory};

use crate::recorder::{call, subscribe_to_markers, whole};

/// `context` gets what a pause leaves out.
pub(crate) fn subscribe(context: &'static Context, only: &'static Only) -> Result<(), Error> {
    if !only.calls.is_empty() {
        // The calls of other runtimes then cost nothing. Libraries' own have no names to list.
        let mut runtimes: Vec<_> = only.calls.iter().map(|api| api.runtime().to_owned()).collect();
        if runtimes.iter().any(|it| it == "hip") {
            runtimes.extend(["cuda", "opencl", "host"].map(String::from));
        }
        let chosen = |event: &Event, carried: &mut u64| {
            let function = event.function().unwrap_or_default();
            if only.calls.contains(&wavetap_journal::Api::of(event.runtime.name.bytes(), function))
            {
                call(event, carried);
            }
        };
        let filter = Filter { runtimes, ..Filter::new(Kind::CALL) };
        context.subscribe(filter, Sink::Timed(Hook::new(chosen)))?;
    }
    if only.markers {
        subscribe_to_markers(context)?;
    }
    for (kind, is_wanted) in [(Kind::KERNEL, only.kernels), (Kind::COPY, only.copies)] {
        if is_wanted {
            context.subscribe(Filter::new(kind), Sink::WithOrigin(whole))?;
        }
    }
    let chosen: fn(&Event, &Parts<'_>) = match (only.allocations, only.scratch) {
        (false, false) => return Ok(()),
        (true, true) => allocation,
        (true, false) => {
            |event, origin| _ = (!is_scratch(event)).then(|| allocation(event, origin))
        }
        (false, true) => |event, origin| _ = is_scratch(event).then(|| allocation(event, origin)),
    };
    context.subscribe(Filter::new(Kind::ALLOCATION), Sink::WithOrigin(chosen))
}

/// To rocprofv3 an allocation lasts as long as its call.
fn allocation(event: &Event, origin: &Parts<'_>) {
    // SAFETY: the copy's borrowed parts are those of `event`, which outlives it.
    let mut timed = unsafe { std::ptr::read(event) };
    (timed.start, timed.end) = wavetap_amd::memory_call().unwrap_or((event.start, event.end));
    whole(&timed, origin);
}

fn is_scratch(event: &Event) -> bool {
    matches!(event.detail(), Detail::Allocation(it) if it.memory == Memory::SCRATCH)
}
