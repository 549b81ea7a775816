//! Copies of events, with all that they point to.

use std::ops::Range;

use wavetap_model::{
    Allocation, Arguments, CallDetail, Collective, Detail, Device, Event, Kernel, Loss,
    RuntimeInit, Transfer,
};

/// A call without its arguments.
struct Returned(CallDetail<'static>);

// SAFETY: it points at nothing, as it has no arguments.
unsafe impl Send for Returned {}

enum Owned {
    RuntimeInit(RuntimeInit),
    Device(&'static Device),
    /// With its name, which needs no copy.
    Call(Returned, &'static [u8]),
    Marker,
    Kernel(Kernel),
    Copy(Transfer),
    Allocation(Allocation),
    Retirement,
    Loss(Loss),
    Collective(Collective),
    Unknown,
}

struct Record {
    /// Bare until the half is delivered, because the vectors may move before then.
    event: Event,
    detail: Owned,
    name: Range<u32>,
    annotation_end: u32,
}

/// One of a buffer's two halves: one fills while the other is delivered.
#[derive(Default)]
pub(super) struct Half {
    records: Vec<Record>,
    texts: Vec<u8>,
    /// Plain records, each as its tag, its length and its words.
    words: Vec<u64>,
    /// What those take without tags and lengths.
    plain_bytes: usize,
}

impl Half {
    /// How many bytes of a buffer `event` takes.
    pub(super) fn cost(event: &Event) -> usize {
        let name_bytes = if event.function().is_none() { event.name().len() } else { 0 };
        size_of::<Record>() + name_bytes + event.annotation().len()
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.records) + self.texts.len() + self.plain_bytes
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.words.is_empty()
    }

    pub(super) fn push_plain(&mut self, tag: u64, record: &[u64]) {
        self.words.extend([tag, record.len() as u64]);
        self.words.extend_from_slice(record);
        self.plain_bytes += size_of_val(record);
    }

    pub(super) fn push(&mut self, event: &Event) {
        let detail = match event.detail() {
            Detail::RuntimeInit(init) => Owned::RuntimeInit(*init),
            Detail::Device(device) => Owned::Device(device),
            Detail::Call(&CallDetail { result, has_result, .. }) => {
                let call = CallDetail { arguments: Arguments::NONE, result, has_result };
                Owned::Call(Returned(call), event.function().unwrap_or_default())
            }
            Detail::Marker => Owned::Marker,
            Detail::Kernel(kernel) => Owned::Kernel(*kernel),
            Detail::Copy(copy) => Owned::Copy(*copy),
            Detail::Allocation(allocation) => Owned::Allocation(*allocation),
            Detail::Retirement => Owned::Retirement,
            Detail::Loss(loss) => Owned::Loss(*loss),
            Detail::Collective(collective) => Owned::Collective(*collective),
            Detail::Unknown => Owned::Unknown,
        };
        let start = self.texts.len() as u32;
        self.texts.extend_from_slice(if event.function().is_none() { event.name() } else { &[] });
        let name = start..self.texts.len() as u32;
        self.texts.extend_from_slice(event.annotation());
        let annotation_end = self.texts.len() as u32;
        self.records.push(Record { event: event.bare(), detail, name, annotation_end });
    }

    /// Shows the events to `read`, and empties the half.
    pub(super) fn drain(&mut self, read: impl FnOnce(&[&Event], &mut [u64])) {
        let mut events = Vec::with_capacity(self.records.len());
        for Record { event, detail, name, annotation_end } in &mut self.records {
            let function = if let Owned::Call(_, name) = *detail { Some(name) } else { None };
            let detail = match &*detail {
                Owned::RuntimeInit(init) => Detail::RuntimeInit(init),
                Owned::Device(device) => Detail::Device(device),
                Owned::Call(Returned(call), _) => Detail::Call(call),
                Owned::Marker => Detail::Marker,
                Owned::Kernel(kernel) => Detail::Kernel(kernel),
                Owned::Copy(copy) => Detail::Copy(copy),
                Owned::Allocation(allocation) => Detail::Allocation(allocation),
                Owned::Retirement => Detail::Retirement,
                Owned::Loss(loss) => Detail::Loss(loss),
                Owned::Collective(collective) => Detail::Collective(collective),
                Owned::Unknown => Detail::Unknown,
            };
            let text = |from: u32, to: u32| &self.texts[from as usize..to as usize];
            let annotation = text(name.end, *annotation_end);
            let name = function.unwrap_or(text(name.start, name.end));
            // SAFETY: nothing moves until the events are cleared below.
            unsafe { event.describe(name, annotation, detail) };
            events.push(&*event);
        }
        read(&events, &mut self.words);
        self.words.clear();
        self.plain_bytes = 0;
        self.records.clear();
        self.texts.clear();
    }
}
