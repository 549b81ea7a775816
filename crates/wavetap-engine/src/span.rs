//! Delivers something that has a beginning and an end: a call or a range.
//!
//! The order is: external ids, enter callbacks, external ids again, start time, the thing itself,
//! end time, exit callbacks, buffers. So times leave out what callbacks cost, and a push made in an
//! enter callback shows at the exit. The listeners are fixed at the beginning, so that each enter
//! gets its exit even if the context stops in between.

use wavetap_model::{Event, ExternalId, Phase, RuntimeInfo, Text, Ticks};

use crate::context::{Request, Service, Sink};
use crate::site::{Listeners, Sole};
use crate::thread::Thread;

/// What one listener keeps from the beginning to the end.
struct Slot {
    service: &'static Service,
    carried: u64,
    external: ExternalId,
    /// `external` came from a request, and is not read again.
    requested: bool,
}

/// Spans are reused, so that a call or range allocates nothing.
pub(crate) struct Span {
    /// The owner describes the event and sets its ids before [`enter`](Self::enter).
    pub(crate) event: Event,
    /// While the span is open for a sole listener, it needs no slot: the event keeps the external
    /// id and the start.
    sole: Option<&'static Sole>,
    carried: u64,
    slots: Vec<Slot>,
    callbacks: usize,
    start: Ticks,
}

impl Default for Span {
    fn default() -> Self {
        let event = Event::new(RuntimeInfo::NONE);
        Self {
            event,
            sole: None,
            carried: 0,
            slots: Vec::new(),
            callbacks: 0,
            start: Ticks::UNKNOWN,
        }
    }
}

impl Span {
    #[inline(always)]
    pub(crate) fn enter(
        &mut self,
        thread: &Thread,
        to: &'static Listeners,
        operation: &Text<'static>,
    ) {
        let Some(sole) = &to.sole else { return self.enter_all(thread, to, *operation) };
        (self.sole, self.carried) = (Some(sole), 0);
        let (event, source) = (&mut self.event, sole.context.external_source(thread));
        (event.tid, event.phase, event.external) = (thread.tid(), Phase::Enter, source.read());
        (event.start, event.end) = (Ticks::UNKNOWN, Ticks::UNKNOWN);
        if sole.is_timed {
            event.start = Ticks::now();
            sole.tool.run(&sole.hook, event, &mut self.carried);
        } else {
            sole.tool.run(&sole.hook, event, &mut self.carried);
            event.external = source.read();
        }
    }

    #[inline(always)]
    pub(crate) fn exit(&mut self) {
        let Some(sole) = self.sole.take() else { return self.exit_all() };
        if sole.is_timed {
            self.event.end = Ticks::now();
        }
        self.event.phase = Phase::Exit;
        sole.tool.run(&sole.hook, &self.event, &mut self.carried);
    }

    #[inline(never)]
    fn enter_all(&mut self, thread: &Thread, to: &Listeners, operation: Text<'static>) {
        self.listen(thread, to, operation);
        let event = &mut self.event;
        (event.phase, event.start, event.end) = (Phase::Enter, Ticks::UNKNOWN, Ticks::UNKNOWN);

        if self.callbacks > 0 {
            self.slots[..self.callbacks].iter_mut().for_each(|slot| slot.deliver(event));
            for slot in self.slots.iter_mut().filter(|slot| !slot.requested) {
                slot.external = slot.service.context.stacked_external(thread);
            }
        }
        let others = &mut self.slots[self.callbacks..];
        if !others.is_empty() {
            self.start = Ticks::now();
            event.start = self.start;
            others.iter_mut().filter(|slot| slot.is_timed()).for_each(|slot| slot.deliver(event));
        }
    }

    #[inline(never)]
    fn exit_all(&mut self) {
        let event = &mut self.event;
        let (callbacks, others) = self.slots.split_at_mut(self.callbacks);
        let end = if others.is_empty() { Ticks::UNKNOWN } else { Ticks::now() };

        (event.phase, event.start) = (Phase::Exit, Ticks::UNKNOWN);
        callbacks.iter_mut().for_each(|slot| slot.deliver(event));

        (event.start, event.end) = (self.start, end);
        for slot in others {
            event.phase = if slot.is_timed() { Phase::Exit } else { Phase::None };
            slot.deliver(event);
        }
        self.slots.clear();
    }

    /// Delivers the event as one without a length.
    pub(crate) fn instant(&mut self, thread: &Thread, to: &Listeners, operation: Text<'static>) {
        self.listen(thread, to, operation);
        let now = Ticks::now();
        (self.event.phase, self.event.start, self.event.end) = (Phase::None, now, now);
        self.slots.drain(..).for_each(|mut slot| slot.deliver(&mut self.event));
    }

    #[inline(always)]
    fn listen(&mut self, thread: &Thread, to: &Listeners, operation: Text<'static>) {
        self.event.tid = thread.tid();
        self.callbacks = to.callbacks;
        self.slots.clear();
        for &service in &to.services {
            let requested = service.is_requested();
            let external = match requested {
                true => self.request(thread, service, operation),
                false => service.context.stacked_external(thread),
            };
            self.slots.push(Slot { service, carried: 0, external, requested });
        }
    }

    /// A context is asked once, however many of its services listen.
    #[inline(never)]
    fn request(&self, thread: &Thread, service: &Service, operation: Text<'static>) -> ExternalId {
        let context = service.context;
        let earlier = self.slots.iter().find(|slot| slot.service.context.index == context.index);
        let Event { tid, runtime, correlation, .. } = self.event;
        let request = Request { kind: service.filter.kind, tid, runtime, operation, correlation };
        (earlier.map(|slot| slot.external))
            .or_else(|| context.requested_external(thread, &request))
            .unwrap_or_default()
    }
}

impl Slot {
    #[inline]
    fn deliver(&mut self, event: &mut Event) {
        event.external = self.external;
        self.service.deliver(event, &mut self.carried);
    }

    #[inline]
    fn is_timed(&self) -> bool {
        matches!(self.service.sink, Sink::Timed(_) | Sink::Direct(..))
    }
}
