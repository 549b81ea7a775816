//! Lets the program itself say which part to record.

use wavetap_engine::{Context, Error, Filter, Hook, Sink};
use wavetap_journal::CaptureRange;
use wavetap_model::{Event, Kind, Phase};

use crate::switching;

const RESUME: &[&str] = &["roctxProfilerResume"];
const PAUSE: &[&str] = &["roctxProfilerPause"];

/// Subscribes `always`, which runs during pauses too, to the events that switch recording.
pub(crate) fn subscribe(always: &'static Context, range: &CaptureRange) -> Result<(), Error> {
    match range {
        CaptureRange::CudaProfilerApi => calls(
            always,
            &["cudaProfilerStart", "cuProfilerStart"],
            &["cudaProfilerStop", "cuProfilerStop"],
            switching::set,
        ),
        CaptureRange::Roctx => calls(always, RESUME, PAUSE, switching::set),
        CaptureRange::RoctxCounted => calls(always, RESUME, PAUSE, switching::count_range),
        CaptureRange::Marker(name) => marker(always, name.clone()),
    }
}

fn calls(
    always: &'static Context,
    on: &'static [&str],
    off: &[&str],
    set: fn(bool),
) -> Result<(), Error> {
    let operations = on.iter().chain(off).map(|&name| name.to_owned()).collect();
    let switch = move |event: &Event, _: &mut u64| {
        let is_on = on.iter().any(|name| name.as_bytes() == event.name());
        if event.phase == if is_on { Phase::Exit } else { Phase::Enter } {
            set(is_on);
        }
    };
    let filter = Filter { operations, ..Filter::new(Kind::CALL) };
    always.subscribe(filter, Sink::Callback(Hook::new(switch)))
}

/// Records while at least one range of this name is open, on any thread.
fn marker(always: &'static Context, name: String) -> Result<(), Error> {
    let switch = move |event: &Event, _: &mut u64| {
        if event.name() == name.as_bytes() && event.phase != Phase::None {
            switching::count_range(event.phase == Phase::Enter);
        }
    };
    always.subscribe(Filter::new(Kind::MARKER), Sink::Callback(Hook::new(switch)))
}
