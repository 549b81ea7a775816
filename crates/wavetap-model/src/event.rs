//! The record that callbacks and buffers deliver.

use std::ffi::c_void;
use std::ptr::from_ref;

use crate::clock::Ticks;
use crate::detail::{
    Allocation, CallDetail, Collective, Kernel, Loss, RuntimeInit, Transfer, open_enum,
};
use crate::device::Device;
use crate::ids::{CorrelationId, ExternalId, ThreadId};
use crate::runtime::RuntimeInfo;
use crate::text::Text;

open_enum! {
    /// What an event is about.
    ///
    /// | Kind | Sent when | Its name is |
    /// |---|---|---|
    /// | `RUNTIME_INIT` | a runtime comes up | the runtime's |
    /// | `DEVICE` | a runtime declares a device | the device's |
    /// | `CALL` | the program calls a runtime | the function's |
    /// | `MARKER` | the program annotates a range or an instant | the program's text |
    /// | `KERNEL` | a kernel has finished | the kernel's, mangled if its runtime mangles |
    /// | `COPY` | a copy or memset has finished | the direction's |
    /// | `ALLOCATION` | memory was obtained or given back | the operation's |
    /// | `RETIREMENT` | a correlation id has had its last event | empty |
    /// | `LOSS` | a back end could not report events | what was lost, such as `kernels` |
    /// | `COLLECTIVE` | a rank has asked for an operation between ranks | the operation's |
    Kind {
        RUNTIME_INIT = 1 "runtime_init",
        DEVICE = 2 "device",
        CALL = 3 "call",
        MARKER = 4 "marker",
        KERNEL = 5 "kernel",
        COPY = 6 "copy",
        ALLOCATION = 7 "allocation",
        RETIREMENT = 8 "retirement",
        LOSS = 9 "loss",
        COLLECTIVE = 10 "collective",
    }
}

/// Which side of a call or range an event is on.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The event is whole: it has no sides, or comes from a buffer.
    None,
    /// Before the call, or at the start of the range.
    Enter,
    /// After the call, or at the end of the range.
    Exit,
}

/// The part of an event that depends on its kind.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "one variant per `Kind`")]
pub enum Detail<'a> {
    RuntimeInit(&'a RuntimeInit),
    Device(&'static Device),
    Call(&'a CallDetail<'a>),
    Marker,
    Kernel(&'a Kernel),
    Copy(&'a Transfer),
    Allocation(&'a Allocation),
    Retirement,
    Loss(&'a Loss),
    Collective(&'a Collective),
    /// A kind that a later release added.
    Unknown,
}

/// Something that happened in a runtime.
#[repr(C)]
#[derive(Debug)]
pub struct Event {
    kind: Kind,
    /// Which side of a call or range this is.
    pub phase: Phase,
    /// The call's index in its runtime, or the number of the copy's direction or of the operation
    /// of a marker, allocation or collective.
    pub operation: u32,
    /// The thread that made the call or launched the work.
    pub tid: ThreadId,
    /// The runtime that it happened in.
    pub runtime: &'static RuntimeInfo,
    /// The call, or the call that launched the work.
    pub correlation: CorrelationId,
    /// For a call: the traced call around it.
    pub ancestor: CorrelationId,
    /// The value of the receiving context.
    pub external: ExternalId,
    /// When it began or happened.
    pub start: Ticks,
    /// When it ended.
    pub end: Ticks,
    /// For a marker: how many push/pop ranges were open on its thread.
    pub depth: u32,
    name: Text<'static>,
    annotation: Text<'static>,
    detail: *const c_void,
}

// SAFETY: the pointers are shared borrows of plain data; `describe` states how long they live.
unsafe impl Send for Event {}

impl Event {
    /// An event of no kind, with every other field unknown.
    #[inline]
    pub const fn new(runtime: &'static RuntimeInfo) -> Self {
        Self {
            kind: Kind(0),
            phase: Phase::None,
            operation: 0,
            tid: ThreadId(0),
            runtime,
            correlation: CorrelationId::NONE,
            ancestor: CorrelationId::NONE,
            external: ExternalId::NONE,
            start: Ticks::UNKNOWN,
            end: Ticks::UNKNOWN,
            depth: 0,
            name: Text::EMPTY,
            annotation: Text::EMPTY,
            detail: std::ptr::null(),
        }
    }

    /// Sets the kind and the borrowed parts.
    ///
    /// # Safety
    /// The three must stay in place and unchanged for as long as they are read through this event,
    /// and the name of a call for ever.
    #[inline]
    pub unsafe fn describe(&mut self, name: &[u8], annotation: &[u8], detail: Detail<'_>) {
        // SAFETY: the accessors shorten the lifetimes again, and the caller vouches for the rest.
        unsafe {
            self.set_detail(detail);
            (self.name, self.annotation) =
                (Text::new(&*from_ref(name)), Text::new(&*from_ref(annotation)));
        }
    }

    /// Sets the kind and the detail alone.
    ///
    /// # Safety
    /// As for [`describe`](Self::describe).
    #[inline]
    pub unsafe fn set_detail(&mut self, detail: Detail<'_>) {
        fn address<T>(detail: &T) -> *const c_void {
            from_ref(detail).cast()
        }
        (self.kind, self.detail) = match detail {
            Detail::RuntimeInit(detail) => (Kind::RUNTIME_INIT, address(detail)),
            Detail::Device(detail) => (Kind::DEVICE, address(detail)),
            Detail::Call(detail) => (Kind::CALL, address(detail)),
            Detail::Marker => (Kind::MARKER, std::ptr::null()),
            Detail::Kernel(detail) => (Kind::KERNEL, address(detail)),
            Detail::Copy(detail) => (Kind::COPY, address(detail)),
            Detail::Allocation(detail) => (Kind::ALLOCATION, address(detail)),
            Detail::Retirement => (Kind::RETIREMENT, std::ptr::null()),
            Detail::Loss(detail) => (Kind::LOSS, address(detail)),
            Detail::Collective(detail) => (Kind::COLLECTIVE, address(detail)),
            Detail::Unknown => (Kind(0), std::ptr::null()),
        };
    }

    /// The same event without its kind and its borrowed parts.
    pub fn bare(&self) -> Self {
        let Self { kind, name, annotation, detail, .. } = Self::new(self.runtime);
        Self { kind, name, annotation, detail, ..*self }
    }

    /// What the event is about.
    #[inline]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The name of the call, marker, kernel (as its runtime gives it), operation, runtime or
    /// device; for a loss, what was lost.
    #[inline]
    pub fn name(&self) -> &[u8] {
        self.name.bytes()
    }

    /// For a call: the name of the function, which a runtime declares once and for all.
    #[inline]
    pub fn function(&self) -> Option<&'static [u8]> {
        (self.kind == Kind::CALL).then(|| self.name.bytes())
    }

    /// For launched work, the innermost range open at the launch; for a marker, its domain; for a
    /// loss, the reason. Empty if there is none.
    #[inline]
    pub fn annotation(&self) -> &[u8] {
        self.annotation.bytes()
    }

    /// The part that depends on the kind.
    #[inline]
    pub fn detail(&self) -> Detail<'_> {
        // SAFETY: `describe` stored a pointer of the type that goes with the kind.
        unsafe {
            match self.kind {
                Kind::RUNTIME_INIT => Detail::RuntimeInit(&*self.detail.cast()),
                Kind::DEVICE => Detail::Device(&*self.detail.cast()),
                Kind::CALL => Detail::Call(&*self.detail.cast()),
                Kind::MARKER => Detail::Marker,
                Kind::KERNEL => Detail::Kernel(&*self.detail.cast()),
                Kind::COPY => Detail::Copy(&*self.detail.cast()),
                Kind::ALLOCATION => Detail::Allocation(&*self.detail.cast()),
                Kind::RETIREMENT => Detail::Retirement,
                Kind::LOSS => Detail::Loss(&*self.detail.cast()),
                Kind::COLLECTIVE => Detail::Collective(&*self.detail.cast()),
                _ => Detail::Unknown,
            }
        }
    }
}
