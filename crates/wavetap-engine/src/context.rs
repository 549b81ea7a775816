//! A set of services that start and stop together.

use std::mem::discriminant;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavetap_model::{CorrelationId, Event, ExternalId, Kind, RuntimeInfo, Text, ThreadId};

use crate::buffer::Buffer;
use crate::counting::Counts;
use crate::external::{MainStack, ShortCut};
use crate::registry::{reconfigure, registry};
use crate::tool::Tool;
use crate::{Error, Filter, Hook, Parts, correlation};

/// Where a service sends its events.
#[derive(Clone, Copy)]
pub enum Sink {
    /// Called at once on the event's thread: before and after a call, and outside its times.
    Callback(Hook<Event, u64>),
    /// Like a callback, but inside the times and told them, so that a recorder can write down a
    /// beginning when it happens.
    Timed(Hook<Event, u64>),
    /// For the recorder's markers: as `Timed`, with a short cut for pushed ranges.
    Direct(Hook<Event, u64>, &'static crate::direct::Direct),
    /// For the recorder: launched work, with where it came from.
    WithOrigin(fn(&Event, &Parts<'_>)),
    /// Whole events, copied for a later batch.
    Buffer(&'static Buffer),
    /// Nowhere: the context counts kernels, and listens only to be known at their launch.
    Counting,
}

/// One subscription of a context.
pub(crate) struct Service {
    pub(crate) context: &'static Context,
    pub(crate) filter: Filter,
    pub(crate) sink: Sink,
}

impl Service {
    /// Whether its tool is asked for the external ids of its events.
    #[inline]
    pub(crate) fn is_requested(&self) -> bool {
        self.context.requests(self.filter.kind).is_some()
    }

    #[inline]
    pub(crate) fn deliver(&self, event: &Event, carried: &mut u64) {
        match &self.sink {
            Sink::Callback(hook) | Sink::Timed(hook) | Sink::Direct(hook, _) => {
                self.context.tool.run(hook, event, carried)
            }
            Sink::Buffer(buffer) => buffer.append(event),
            // Only a launch knows an origin.
            Sink::WithOrigin(_) | Sink::Counting => {}
        }
    }
}

/// What a tool is told when it is asked for an external id.
#[repr(C)]
#[derive(Debug)]
pub struct Request {
    /// The kind of event that the id is for.
    pub kind: Kind,
    /// The calling thread.
    pub tid: ThreadId,
    /// The runtime that it is calling.
    pub runtime: &'static RuntimeInfo,
    /// The call being made or launching the work, or the marker's operation; may be empty.
    pub operation: Text<'static>,
    /// The id that the event will have.
    pub correlation: CorrelationId,
}

/// The kinds that start on a thread of the program, and so have an external id.
const CORRELATED: [Kind; 6] =
    [Kind::CALL, Kind::MARKER, Kind::KERNEL, Kind::COPY, Kind::ALLOCATION, Kind::COLLECTIVE];

pub(crate) struct Requests {
    /// Bit `k` stands for `Kind(k)`.
    kinds: u32,
    pub(crate) hook: Hook<Request, ExternalId>,
}

/// A set of services, and the external ids that their events carry.
pub struct Context {
    pub(crate) index: usize,
    /// Which of each thread's stacks holds its external ids.
    pub(crate) stack: usize,
    pub(crate) tool: &'static Tool,
    pub(crate) main_stack: MainStack,
    pub(crate) short_cut: ShortCut,
    requests: OnceLock<Requests>,
    pub(crate) counts: OnceLock<Counts>,
    running: AtomicBool,
}

impl Context {
    /// A stopped context without services.
    pub fn new(tool: &'static Tool) -> Result<&'static Self, Error> {
        Self::create(tool, None)
    }

    /// A new context that starts and stops on its own, but shares this one's external ids.
    pub fn sibling(&self) -> Result<&'static Self, Error> {
        Self::create(self.tool, Some(self.stack))
    }

    fn create(tool: &'static Tool, stack: Option<usize>) -> Result<&'static Self, Error> {
        let mut registry = registry();
        tool.check_active()?;
        let index = registry.contexts.len();
        let stack = stack.unwrap_or(index);
        let context = Box::leak(Box::new(Self {
            index,
            stack,
            tool,
            main_stack: MainStack::new(stack),
            short_cut: ShortCut::new(stack),
            requests: OnceLock::new(),
            counts: OnceLock::new(),
            running: AtomicBool::new(false),
        }));
        registry.contexts.push(context);
        Ok(context)
    }

    pub(crate) fn owned_by(&'static self, tool: &Tool) -> Result<&'static Self, Error> {
        self.tool.check_present()?;
        std::ptr::eq(self.tool, tool).then_some(self).ok_or(Error::WrongOwner)
    }

    /// Sends the events that `filter` selects to `sink`. Each sort of sink takes a kind once.
    pub fn subscribe(&'static self, filter: Filter, sink: Sink) -> Result<(), Error> {
        self.add_service(filter, sink, true)
    }

    /// As [`subscribe`](Self::subscribe), whatever else takes the kind. ROCprofiler-SDK has a kind
    /// for the calls of each table.
    pub fn subscribe_beside(&'static self, filter: Filter, sink: Sink) -> Result<(), Error> {
        self.add_service(filter, sink, false)
    }

    fn add_service(&'static self, filter: Filter, sink: Sink, alone: bool) -> Result<(), Error> {
        self.tool.check_active()?;
        filter.validate()?;
        if let Sink::Buffer(buffer) = sink {
            buffer.check_owner(self)?;
        }
        reconfigure(|registry| {
            let clashes = |other: &&Service| {
                other.context.index == self.index
                    && other.filter.kind == filter.kind
                    && discriminant(&other.sink) == discriminant(&sink)
            };
            if alone && registry.services.iter().any(clashes) {
                return Err(Error::AlreadyConfigured);
            }
            if filter.kind == Kind::RETIREMENT {
                correlation::track_retirement();
            }
            registry.services.push(Box::leak(Box::new(Service { context: self, filter, sink })));
            Ok(())
        })
    }

    /// Asks `hook` for the external id of each event of these kinds; `None` means all that have one.
    pub fn request_external_ids(
        &self,
        kinds: Option<&[Kind]>,
        hook: Hook<Request, ExternalId>,
    ) -> Result<(), Error> {
        self.tool.check_active()?;
        let kinds = kinds.unwrap_or(&CORRELATED);
        if kinds.is_empty() {
            return Err(Error::InvalidArgument);
        }
        if !kinds.iter().all(|kind| CORRELATED.contains(kind)) {
            return Err(Error::UnknownKind);
        }
        let kinds = kinds.iter().fold(0, |bits, kind| bits | 1 << kind.0);
        reconfigure(|registry| {
            self.requests.set(Requests { kinds, hook }).map_err(|_| Error::AlreadyConfigured)?;
            registry.forget_lists();
            Ok(())
        })
    }

    #[inline]
    pub(crate) fn requests(&self, kind: Kind) -> Option<&Requests> {
        self.requests.get().filter(|requests| requests.kinds >> kind.0 & 1 != 0)
    }

    /// Starts the services. Gives whether the context was stopped.
    pub fn start(&self) -> Result<bool, Error> {
        // Checked under the lock, so that a start cannot slip in after shut-down stopped us.
        reconfigure(|registry| {
            self.tool.check_active()?;
            registry.check_start(self)?;
            Ok(!self.running.swap(true, Relaxed))
        })
    }

    /// Stops the services, except for calls and work under way. Gives whether it was running.
    pub fn stop(&self) -> Result<bool, Error> {
        self.tool.check_present()?;
        Ok(reconfigure(|_| self.halt()))
    }

    /// Whether the context is started.
    pub fn is_running(&self) -> bool {
        self.running.load(Relaxed)
    }

    /// Marks the context as stopped. The caller holds the registry, and publishes.
    pub(crate) fn halt(&self) -> bool {
        self.running.swap(false, Relaxed)
    }
}
