//! Calls into AMD's runtimes.

use std::mem::offset_of;

use foldhash::HashMap;
use wavetap_engine::{Filter, Sink};
use wavetap_model::{CallDetail, Detail, Event, Kind, Phase, Value};

use super::{Origin, Service};
use crate::abi::{self, callback_phase, *};
use crate::names::{self, Parameter};
use crate::status::Status;
use crate::time::timestamp;

/// The arguments follow the size, in the payload of every library.
pub(super) const ARGUMENTS_AT: usize = offset_of!(CallbackTracingHsaApiData, args);

/// A runtime, and the shape of the payload of its calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Library {
    runtime: &'static str,
    payload_bytes: usize,
    result_at: usize,
}

impl Library {
    /// By the first word of a kind.
    pub(super) fn named(word: &str) -> Option<Self> {
        macro_rules! with {
            ($runtime:literal, $payload:ty) => {
                ($runtime, size_of::<$payload>(), offset_of!($payload, retval))
            };
        }
        let (runtime, payload_bytes, result_at) = match word {
            "HSA" => with!("hsa", CallbackTracingHsaApiData),
            "HIP" => with!("hip", CallbackTracingHipApiData),
            "MARKER" => with!("roctx", CallbackTracingMarkerApiData),
            "RCCL" => with!("rccl", CallbackTracingRcclApiData),
            "ROCDECODE" => with!("rocdecode", CallbackTracingRocdecodeApiData),
            "ROCJPEG" => with!("rocjpeg", CallbackTracingRocjpegApiData),
            _ => return None,
        };
        Some(Self { runtime, payload_bytes, result_at })
    }
}

/// Some functions of a runtime, by name.
pub(super) struct Functions(HashMap<&'static [u8], &'static names::Value>);

impl Functions {
    pub(super) fn new(functions: impl Iterator<Item = &'static names::Value>) -> Self {
        Self(functions.map(|function| (function.name.to_bytes(), function)).collect())
    }

    pub(super) fn filter(&self, runtime: &str) -> Filter {
        let operations = self.0.values().map(|function| function.text().to_owned()).collect();
        Filter { runtimes: vec![runtime.to_owned()], operations, ..Filter::new(Kind::CALL) }
    }

    pub(super) fn of<'a>(
        &self,
        event: &'a Event,
    ) -> Option<(&'static names::Value, &'a CallDetail<'a>)> {
        let Detail::Call(call) = event.detail() else { return None };
        Some((*self.0.get(event.name())?, call))
    }
}

/// A buffer's service is timed, and so gets the arguments and both times as the call returns.
pub(super) fn sink(service: &Service) -> fn(wavetap_engine::Hook<Event, u64>) -> Sink {
    if service.is_buffered() { Sink::Timed } else { Sink::Callback }
}

pub(super) fn phase(event: &Event) -> i32 {
    if event.phase == Phase::Exit { callback_phase::EXIT } else { callback_phase::ENTER }
}

pub(super) fn listen(service: &'static Service, library: Library) -> Result<(), Status> {
    let wanted = service.domain.operations().iter().filter(|it| service.wants(it.number));
    let functions = Functions::new(wanted);
    service.listen(functions.filter(library.runtime), sink(service), move |event, own| {
        if let Some((function, call)) = functions.of(event) {
            deliver(service, library, event, function, call, own);
        }
    })
}

pub(super) fn deliver(
    service: &Service,
    library: Library,
    event: &Event,
    function: &names::Value,
    call: &CallDetail<'_>,
    own: &mut u64,
) {
    if !service.is_buffered() {
        // HSA's payload is the largest, and has room for any other.
        let mut payload: CallbackTracingHsaApiData = abi::sized();
        payload.size = library.payload_bytes as u64;
        let bytes = bytemuck::bytes_of_mut(&mut payload);
        write_arguments(&mut bytes[ARGUMENTS_AT..], &function.parameters, call, borrowed);
        bytes[library.result_at..][..8].copy_from_slice(&call.result.to_ne_bytes());
        service.call(Origin::of(event), function.number, phase(event), payload, own);
    } else if event.phase == Phase::Exit {
        let record = record(service, Origin::of(event), function.number, event);
        macro_rules! extended {
            ($type:ty) => {{
                let mut all: $type = abi::sized();
                let plain = &bytemuck::bytes_of(&record)[8..];
                bytemuck::bytes_of_mut(&mut all)[8..][..plain.len()].copy_from_slice(plain);
                // The program's strings are gone by the time that the buffer is read.
                let arguments = bytemuck::cast_slice_mut(&mut all.args);
                write_arguments(arguments, &function.parameters, call, |it| names::address_of(it));
                let result = &mut bytemuck::bytes_of_mut(&mut all)[offset_of!($type, retval)..];
                result[..8].copy_from_slice(&call.result.to_ne_bytes());
                service.append(&all)
            }};
        }
        match (service.domain.is_extended, library.runtime) {
            (true, "hip") => extended!(BufferTracingHipApiExtRecord),
            (true, _) => extended!(BufferTracingRocdecodeApiExtRecord),
            (false, _) => service.append(&record),
        }
    }
}

/// The buffered calls of all libraries have this layout.
pub(super) fn record(
    service: &Service,
    from: Origin,
    operation: i32,
    event: &Event,
) -> BufferTracingHipApiRecord {
    BufferTracingHipApiRecord {
        kind: service.kind,
        operation,
        correlation_id: from.id,
        start_timestamp: timestamp(event.start),
        end_timestamp: timestamp(event.end),
        thread_id: from.tid,
        ..abi::sized()
    }
}

/// A text among the arguments is the program's own string, and so has its terminator behind it.
fn borrowed(text: &[u8]) -> usize {
    if text.is_empty() { c"".as_ptr() as usize } else { text.as_ptr() as usize }
}

fn write_arguments(
    union: &mut [u8],
    parameters: &[Parameter],
    call: &CallDetail<'_>,
    address_of: fn(&[u8]) -> usize,
) {
    for (parameter, argument) in parameters.iter().zip(call.arguments.iter()) {
        let mut write = |bytes: &[u8]| {
            let place = union.iter_mut().skip(parameter.offset).take(parameter.size);
            place.zip(bytes).for_each(|(place, &byte)| *place = byte);
        };
        match argument.value.get() {
            Value::Signed(number) => write(&number.to_le_bytes()),
            Value::Unsigned(number) | Value::Pointer(number) => write(&number.to_le_bytes()),
            Value::Float(number) => write(&(number as f32).to_le_bytes()),
            Value::Text(text) => write(&address_of(text).to_le_bytes()),
            Value::Dimensions(extents) => write(bytemuck::cast_slice(&extents)),
            Value::Bytes(bytes) => write(bytes),
            _ => {}
        }
    }
}
