//! Work that a call hands to a device, and that is reported later on another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;
use wavetap_model::{
    Allocation, Collective, CorrelationId, Detail, Event, ExternalId, Kernel, Kind, Text, ThreadId,
    Ticks, Transfer,
};

use crate::contain;
use crate::context::{Context, Request, Service, Sink};
use crate::correlation::Hold;
use crate::ledger::LEDGER;
use crate::origin::Origin;
use crate::runtime::Runtime;
use crate::site::Sole;
use crate::thread::{self, Scopes, Thread};

const WORK: [Kind; 4] = [Kind::KERNEL, Kind::COPY, Kind::ALLOCATION, Kind::COLLECTIVE];

#[derive(Clone, Copy)]
struct Target {
    service: &'static Service,
    external: ExternalId,
}

/// What was true on the launching thread: the call, where it came from, who listened, and their
/// external ids. Any number of events can be reported through it; its id retires when it and its
/// call are both over.
pub struct Launch {
    runtime: &'static Runtime,
    tid: ThreadId,
    correlation: CorrelationId,
    origin: Origin,
    targets: SmallVec<[Target; 2]>,
    _hold: Option<Arc<Hold>>,
}

impl Runtime {
    fn services(&self, kinds: &[Kind]) -> impl Iterator<Item = &'static Service> {
        // Going by our own list ignores a kind that is named twice, or that is no work.
        let kinds = WORK.iter().filter(move |kind| kinds.contains(kind));
        let lists = kinds.filter_map(|&kind| self.site(kind).listeners());
        lists.flat_map(|listeners| listeners.services.iter().copied())
    }

    /// Notes that the calling thread launches work of these kinds. It shares the id of this
    /// runtime's innermost traced call, or else of any runtime's, or takes a new one. `None` if
    /// nobody listens, or inside a tool.
    #[inline(always)]
    pub fn launch(&'static self, kinds: &[Kind]) -> Option<Launch> {
        let sole = match kinds {
            [kind] if WORK.contains(kind) => self.site(*kind).listeners()?.sole.as_ref(),
            _ => self.services(kinds).next().map(|_| None)?,
        };
        let thread = Thread::current();
        let Scopes { ids, calls, markers, asides, latest } =
            &mut *thread.scopes.try_borrow_mut().ok()?;
        let (correlation, operation, hold) = match calls.launching(self) {
            Some(call) => {
                if call.hold.is_none() {
                    call.hold = Hold::new(call.correlation(), call.operation.runtime);
                }
                (call.correlation(), &call.operation.name, call.hold.clone())
            }
            None => {
                let id = ids.next();
                (id, &Text::EMPTY, Hold::new(id, self))
            }
        };
        let targets = match sole {
            Some(&Sole { service, context, .. }) => {
                let target = Target { service, external: context.stacked_external(thread) };
                SmallVec::from_buf_and_len([target; 2], 1)
            }
            None => self.targets(kinds, thread, *operation, correlation),
        };
        let (tid, origin) = (thread.tid(), latest.origin(markers, asides));
        Some(Launch { runtime: self, tid, correlation, origin, targets, _hold: hold })
    }

    #[inline(never)]
    fn targets(
        &self,
        kinds: &[Kind],
        thread: &Thread,
        operation: Text<'static>,
        correlation: CorrelationId,
    ) -> SmallVec<[Target; 2]> {
        let (tid, mut targets) = (thread.tid(), SmallVec::<[Target; 2]>::new());
        for service in self.services(kinds) {
            let (context, kind) = (service.context, service.filter.kind);
            let request = Request { kind, tid, runtime: self.info, operation, correlation };
            // A context is asked once, however many of its services listen.
            let earlier = targets.iter().find(|target| {
                target.service.context.index == context.index && target.service.filter.kind == kind
            });
            let external = (earlier.map(|target| target.external))
                .or_else(|| context.requested_external(thread, &request))
                .unwrap_or_else(|| context.stacked_external(thread));
            targets.push(Target { service, external });
        }
        targets
    }

    /// Stands in for a launch that was not seen. The work goes to those who listen now, with no
    /// thread, call, marker or external id.
    pub fn unseen_launch(&'static self, kind: Kind) -> Launch {
        let target = |service| Target { service, external: ExternalId::NONE };
        Launch {
            runtime: self,
            tid: ThreadId(0),
            correlation: CorrelationId::NONE,
            origin: Origin::default(),
            targets: self.services(&[kind]).map(target).collect(),
            _hold: None,
        }
    }
}

/// The id from [`Launch::enqueue`], or else a new one.
pub(crate) fn dispatch_id_of(kernel: &Kernel) -> u64 {
    if kernel.dispatch_id == 0 { next_dispatch_id() } else { kernel.dispatch_id }
}

fn next_dispatch_id() -> u64 {
    static DISPATCHES: AtomicU64 = AtomicU64::new(1);
    DISPATCHES.fetch_add(1, Relaxed)
}

/// A time that the device did not give is [`Ticks::UNKNOWN`].
impl Launch {
    /// This launch of a graph, for the work in it that was captured at `capture`.
    pub fn replaying(&self, capture: &Origin) -> Self {
        let (origin, targets) = (self.origin.replaying(capture), self.targets.clone());
        Self { origin, targets, _hold: self._hold.clone(), ..*self }
    }

    /// Tells the listeners that asked for it that the calling thread is handing a kernel to the
    /// device. `kernel` gets its dispatch id now, so that ids follow the order of the launches.
    #[inline]
    pub fn enqueue(&self, name: &[u8], kernel: &mut Kernel) {
        let told = || self.targets.iter().filter(|target| target.service.filter.enqueues);
        kernel.dispatch_id = next_dispatch_id();
        if told().next().is_some() {
            let unknown = Ticks::UNKNOWN;
            self.with_event(0, name, unknown, unknown, Detail::Kernel(kernel), |event| {
                for Target { service, external } in told() {
                    (event.phase, event.external) = (wavetap_model::Phase::Enter, *external);
                    service.deliver(event, &mut 0);
                }
            });
        }
    }

    /// Reports a kernel under the name that its runtime gives it, mangled or not.
    pub fn kernel(&self, name: &[u8], start: Ticks, end: Ticks, kernel: &Kernel) {
        let kernel = Kernel { dispatch_id: dispatch_id_of(kernel), ..*kernel };
        self.report(0, name, start, end, Detail::Kernel(&kernel));
    }

    /// Names the kernel during its call, on that thread. Its event comes only once it has finished,
    /// which a process that hangs or dies never sees.
    #[inline]
    pub fn name_kernel(&self, name: &[u8]) {
        if let Some(ledger) = LEDGER.get().filter(|_| self.is_recorded()) {
            (ledger.named)(self.correlation, name);
        }
    }

    /// Reports a copy or a memset.
    pub fn copy(&self, start: Ticks, end: Ticks, copy: &Transfer) {
        let name = copy.direction.name().unwrap_or_default().as_bytes();
        self.report(copy.direction.0, name, start, end, Detail::Copy(copy));
    }

    /// Reports memory that was obtained or given back.
    pub fn allocation(&self, time: Ticks, allocation: &Allocation) {
        let name = allocation.operation.name().unwrap_or_default().as_bytes();
        self.report(allocation.operation.0, name, time, time, Detail::Allocation(allocation));
    }

    /// Reports an operation between ranks.
    pub fn collective(&self, time: Ticks, collective: &Collective) {
        let name = collective.operation.name().unwrap_or_default().as_bytes();
        self.report(collective.operation.0, name, time, time, Detail::Collective(collective));
    }

    /// Whether anyone will be told of work of this kind.
    pub fn wants(&self, kind: Kind) -> bool {
        self.targets.iter().any(|target| target.service.filter.kind == kind)
    }

    /// Whether the recorder will be told of its kernels.
    #[inline]
    pub fn is_recorded(&self) -> bool {
        let mut services = self.targets.iter().map(|target| target.service);
        services.any(|it| it.filter.kind == Kind::KERNEL && matches!(it.sink, Sink::WithOrigin(_)))
    }

    pub(crate) fn runtime(&self) -> &'static Runtime {
        self.runtime
    }

    /// The context that was counting kernels at the launch, and its external id.
    pub(crate) fn counting_context(&self) -> Option<(&'static Context, ExternalId)> {
        let target = self.targets.iter().find(|it| matches!(it.service.sink, Sink::Counting))?;
        Some((target.service.context, target.external))
    }

    pub(crate) fn report(
        &self,
        operation: u32,
        name: &[u8],
        start: Ticks,
        end: Ticks,
        detail: Detail<'_>,
    ) {
        self.with_event(operation, name, start, end, detail, |event| {
            for Target { service, external } in &self.targets {
                if service.filter.kind == event.kind() && service.filter.accepts_operation(name) {
                    event.external = *external;
                    match service.sink {
                        Sink::WithOrigin(take) => _ = contain(|| take(event, &self.origin.parts())),
                        _ => service.deliver(event, &mut 0),
                    }
                }
            }
        });
    }

    /// Runs `deliver`, which calls into tools, with an event of this launch.
    #[inline]
    pub(crate) fn with_event(
        &self,
        operation: u32,
        name: &[u8],
        start: Ticks,
        end: Ticks,
        detail: Detail<'_>,
        deliver: impl FnOnce(&mut Event),
    ) {
        let mut event = Event::new(self.runtime.info);
        (event.operation, event.tid, event.correlation) = (operation, self.tid, self.correlation);
        (event.start, event.end) = (start, end);
        // SAFETY: all three outlive the event.
        unsafe { event.describe(name, self.origin.parts().marker, detail) };
        thread::as_tool(|| deliver(&mut event));
    }
}
