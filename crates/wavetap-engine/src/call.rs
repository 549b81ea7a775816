//! Calls into a runtime.

use std::mem::swap;
use std::sync::Arc;

use wavetap_model::{Arguments, CallDetail, CorrelationId, Detail, Text};

use crate::correlation::{self, Hold};
use crate::runtime::Runtime;
use crate::site::Site;
use crate::span::Span;
use crate::thread::{Scopes, Thread};

/// Calls nested deeper than this are counted as lost.
const MAX_DEPTH: usize = 64;

/// One function of a runtime.
#[repr(C)]
pub struct Operation {
    /// Comes first, so that the SDK can test it without a call into the engine.
    pub site: Site,
    pub(crate) runtime: &'static Runtime,
    pub(crate) index: u32,
    /// It launches, copies, allocates or waits.
    pub(crate) is_work: bool,
    pub(crate) name: Text<'static>,
    /// Only a filter that names it selects it.
    pub(crate) is_hidden: bool,
}

pub(crate) struct Frame {
    span: Span,
    pub(crate) operation: &'static Operation,
    /// Set once the call launches work that may outlive it.
    pub(crate) hold: Option<Arc<Hold>>,
    next: Option<Box<Frame>>,
}

impl Frame {
    pub(crate) fn correlation(&self) -> CorrelationId {
        self.span.event.correlation
    }
}

/// The traced calls of a thread, as two linked stacks that pass their frames back and forth.
#[derive(Default)]
pub(crate) struct Calls {
    open: Option<Box<Frame>>,
    spare: Option<Box<Frame>>,
    frames: usize,
}

impl Calls {
    #[inline]
    pub(crate) fn innermost(&mut self) -> Option<&mut Frame> {
        self.open.as_deref_mut()
    }

    /// The call that work of `runtime` belongs to. HIP's is not of the HSA call that hands it over.
    #[inline]
    pub(crate) fn launching(&mut self, runtime: &Runtime) -> Option<&mut Frame> {
        if std::ptr::eq(self.open.as_ref()?.operation.runtime, runtime) {
            return self.innermost();
        }
        let mut outward =
            std::iter::successors(self.open.as_deref(), |frame| frame.next.as_deref());
        let steps = outward.position(|frame| std::ptr::eq(frame.operation.runtime, runtime));
        (0..steps.unwrap_or(0)).try_fold(self.innermost()?, |frame, _| frame.next.as_deref_mut())
    }

    #[cold]
    fn grow(&mut self, operation: &'static Operation) -> Option<()> {
        if self.frames == MAX_DEPTH {
            operation.runtime.lose("calls", 1, "they were nested more than 64 deep");
            return None;
        }
        self.frames += 1;
        self.spare =
            Some(Box::new(Frame { span: Span::default(), operation, hold: None, next: None }));
        Some(())
    }
}

/// Moves the top frame of one stack onto the other.
#[inline(always)]
fn shift<'a>(
    from: &mut Option<Box<Frame>>,
    to: &'a mut Option<Box<Frame>>,
) -> Option<&'a mut Frame> {
    from.as_ref()?;
    swap(from, to);
    let frame = to.as_deref_mut()?;
    swap(&mut frame.next, from);
    Some(frame)
}

/// A call whose enter was delivered. It must [`exit`](Self::exit) on the same thread, innermost
/// first.
#[repr(transparent)]
#[must_use]
pub struct Call(&'static Thread);

impl Operation {
    /// The name of the function.
    pub fn name(&self) -> &'static str {
        self.name.as_str()
    }

    /// Reports that the calling thread enters this function. `None` if nobody is told: then no id
    /// is spent and there is nothing to exit.
    #[inline]
    pub fn enter(&'static self, arguments: &Arguments<'_>) -> Option<Call> {
        let listeners = self.site.listeners()?;
        let thread = Thread::current();
        let Scopes { ids, calls, .. } = &mut *thread.scopes.try_borrow_mut().ok()?;
        if calls.spare.is_none() {
            calls.grow(self)?;
        }
        let frame = shift(&mut calls.spare, &mut calls.open)?;
        let ancestor = frame.next.as_ref().map_or(CorrelationId::NONE, |outer| outer.correlation());

        frame.operation = self;
        let detail = CallDetail { arguments: *arguments, result: 0, has_result: false };
        let event = &mut frame.span.event;
        (event.runtime, event.operation) = (self.runtime.info, self.index);
        (event.correlation, event.ancestor) = (ids.next(), ancestor);
        // SAFETY: `detail` outlives `enter`, and `exit` describes the event again before its use.
        unsafe { event.describe(self.name.bytes(), &[], Detail::Call(&detail)) };
        frame.span.enter(thread, listeners, &self.name);
        Some(Call(thread))
    }
}

impl Call {
    /// Reports that the call returns, with its status if it has one.
    #[inline]
    pub fn exit(self, arguments: &Arguments<'_>, result: Option<i64>) {
        let Ok(mut scopes) = self.0.scopes.try_borrow_mut() else { return };
        let calls = &mut scopes.calls;
        let Some(frame) = shift(&mut calls.open, &mut calls.spare) else { return };

        let (has_result, result) = (result.is_some(), result.unwrap_or(0));
        let detail = CallDetail { arguments: *arguments, result, has_result };
        // SAFETY: `detail` outlives `exit`, and `enter` describes the event again before its use.
        unsafe { frame.span.event.set_detail(Detail::Call(&detail)) };
        frame.span.exit();
        match frame.hold {
            Some(_) => frame.hold = None,
            None => correlation::retire(frame.correlation(), frame.operation.runtime),
        }
    }
}
