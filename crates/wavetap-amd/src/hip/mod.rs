//! What HIP's calls mean for the work that they hand to HSA, which knows neither streams nor graphs.

mod capture;
mod refusal;
pub(crate) mod tracer;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use wavetap_engine::{current_thread, lock};
use wavetap_model::{Device, Kind};

pub(crate) use self::capture::Recipe;
use self::capture::{Adds, Step};
use self::refusal::Request;
use crate::api::{self, Function, Values};
use crate::hsa::{self, GraphLaunch, Origin};

/// `hipStreamLegacy` and `hipStreamPerThread`.
const LEGACY_STREAM: u64 = 1;
const THREAD_STREAM: u64 = 2;

/// Parameters are given by their index.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Work {
        stream: Stream,
        /// What the null stream stands for.
        default_stream: u64,
        is_graph: bool,
        dispatches: bool,
        waits: bool,
        adds: Adds,
        allocates: Option<Request>,
    },
    Graphs {
        step: Step,
        default_stream: u64,
    },
    DestroysStream,
    DestroysGraph,
}

/// Where a call names its stream.
#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Nowhere,
    Parameter(usize),
    /// In the structure that the first argument points to.
    Configuration,
}

impl Stream {
    fn of(function: &Function) -> Self {
        match function.name {
            "hipLaunchKernelExC" | "hipDrvLaunchKernelEx" => Self::Configuration,
            _ => function.position(&["stream", "hStream"]).map_or(Self::Nowhere, Self::Parameter),
        }
    }

    fn handle(self, values: Values<'_>) -> Option<u64> {
        match self {
            Self::Nowhere => None,
            Self::Parameter(index) => values.word(index),
            Self::Configuration => {
                // SAFETY: the program passes null or a configuration. Both sorts have it as word 4.
                Some(unsafe { (values.word(0)? as *const [u64; 5]).as_ref() }?[4])
            }
        }
    }
}

fn has_any(name: &str, words: &[&str]) -> bool {
    words.iter().any(|word| name.contains(word))
}

/// Whether the function may put a kernel into a queue. HIP copies and fills with kernels too.
fn dispatches(name: &str) -> bool {
    let words = ["Launch", "Memcpy", "Memset", "WriteValue", "WaitValue", "BatchMemOp"];
    has_any(name, &words) && !has_any(name, &["Node", "HostFunc"])
}

/// Whether the function launches, copies, allocates or waits.
pub(crate) fn is_work(name: &str) -> bool {
    let others = ["Malloc", "Alloc", "Free", "Synchronize", "WaitEvent", "Prefetch", "HostFunc"];
    let mappings = ["hipMemCreate", "hipMemRelease", "hipMemMap", "hipMemUnmap"];
    dispatches(name)
        || mappings.contains(&name)
        || (has_any(name, &others) && !has_any(name, &["Node", "Allocation"]))
}

impl Role {
    pub(crate) fn of(function: &Function) -> Option<Self> {
        let name = function.name;
        let is_query = name.starts_with("hipStreamQuery") || name == "hipEventQuery";
        let default_stream = if name.ends_with("_spt") { THREAD_STREAM } else { 0 };
        match name {
            "hipStreamDestroy" => Some(Self::DestroysStream),
            "hipGraphExecDestroy" => Some(Self::DestroysGraph),
            _ if is_query || is_work(name) => Some(Self::Work {
                stream: Stream::of(function),
                default_stream,
                is_graph: name.starts_with("hipGraphLaunch"),
                dispatches: dispatches(name),
                waits: !has_any(name, &["Launch", "Async", "WaitEvent"]),
                adds: Adds::of(name),
                allocates: Request::of(function),
            }),
            _ => Step::of(function).map(|step| Self::Graphs { step, default_stream }),
        }
    }
}

/// The outermost call on a thread that may lead to work.
#[derive(Default)]
struct Scope {
    depth: u32,
    stream: u64,
    graph: Option<u64>,
    dispatches: bool,
    graph_launch: Option<Arc<GraphLaunch>>,
    /// Shared by all the kernels of the call.
    kernels: Option<Arc<Origin>>,
    /// For an allocation: what its place for the address held before, and where HSA had no room.
    address: u64,
    refused_on: Option<&'static Device>,
}

thread_local! {
    // No destructor, since those of other libraries call HIP. It owns nothing between calls.
    static SCOPE: ManuallyDrop<RefCell<Option<Scope>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Does nothing in a call that a tool makes while the scope is in use.
fn with_scope<T>(body: impl FnOnce(&mut Option<Scope>) -> Option<T>) -> Option<T> {
    SCOPE.with(|scope| body(&mut *scope.try_borrow_mut().ok()?))
}

/// Handles are used again, and so a number is forgotten with its stream or graph.
static STREAMS: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());
static GRAPHS: Mutex<BTreeMap<u64, u32>> = Mutex::new(BTreeMap::new());

#[inline(never)]
pub(crate) fn enter(role: Role, values: Values<'_>) {
    let Role::Work { stream, default_stream, is_graph, dispatches, adds, allocates, .. } = role
    else {
        return;
    };
    with_scope(|scope| {
        let scope = scope.get_or_insert_with(|| {
            let given = stream.handle(values).filter(|&handle| handle != 0);
            let graph = values.word(0).filter(|_| is_graph);
            let stream = given.unwrap_or(default_stream);
            let address = allocates.map_or(0, |_| refusal::address(values));
            adds.note(stream);
            Scope { stream, graph, dispatches, address, ..Scope::default() }
        });
        scope.depth += 1;
        Some(())
    });
}

pub(crate) fn exit(role: Role, values: Values<'_>, status: Option<i64>) {
    let handle = || values.word(0).filter(|_| hsa::open().is_some());
    match role {
        Role::DestroysStream => _ = handle().map(|handle| lock(&STREAMS).remove(&handle)),
        Role::DestroysGraph => {
            if let Some(handle) = handle() {
                lock(&GRAPHS).remove(&handle);
                Step::Forget(0).take(values, 0);
            }
        }
        // A capture that was invalidated ends too, with an error.
        Role::Graphs { step, default_stream } => {
            if hsa::open().is_some() && (status.unwrap_or(0) == 0 || matches!(step, Step::End)) {
                step.take(values, default_stream);
            }
        }
        Role::Work { waits, allocates, .. } => {
            let before = || with_scope(|it| Some(it.as_ref().filter(|it| it.depth == 1)?.address));
            if let Some(request) = allocates
                && let Some(before) = before()
            {
                request.report_if_refused(values, before, status);
            }
            let ended = with_scope(|scope| {
                scope.as_mut()?.depth -= 1;
                scope.take_if(|scope| scope.depth == 0)
            });
            if let (Some(_), true, Some(session)) = (ended, waits, hsa::open()) {
                session.settle();
            }
        }
    }
}

/// Whether the calling thread is in a call of HIP's that may lead to work.
pub(crate) fn is_calling() -> bool {
    with_scope(|scope| scope.as_ref().map(drop)).is_some()
}

/// HSA had no room on `device`. Gives whether HIP asked, and so is the one to report that.
pub(crate) fn note_refusal(device: Option<&'static Device>) -> bool {
    with_scope(|scope| scope.as_mut().map(|scope| scope.refused_on = device)).is_some()
}

/// Tells the threads' own default streams apart. No handle is odd.
fn stream_key(handle: u64) -> u64 {
    if handle == THREAD_STREAM { u64::from(current_thread().0) << 1 | 1 } else { handle }
}

/// The origin of the kernels of the calling thread's HIP call, if that is one that dispatches.
pub(crate) fn expected_kernels() -> Option<Arc<Origin>> {
    with_scope(|scope| scope.as_mut().filter(|scope| scope.dispatches)?.kernels())
}

/// The origin of work that the calling thread's HIP call is handing over.
pub(crate) fn origin(kind: Kind) -> Option<Arc<Origin>> {
    with_scope(|scope| match (scope.as_mut()?, kind) {
        (scope, Kind::KERNEL) => scope.kernels(),
        (scope, _) => scope.origin(kind),
    })
}

impl Scope {
    fn kernels(&mut self) -> Option<Arc<Origin>> {
        if self.kernels.is_none() {
            self.kernels = self.origin(Kind::KERNEL);
        }
        self.kernels.clone()
    }

    fn origin(&mut self, kind: Kind) -> Option<Arc<Origin>> {
        static GRAPH_NUMBERS: AtomicU64 = AtomicU64::new(1);
        let launch = api::HIP.runtime().launch(&[kind])?;
        if let (Some(handle), None) = (self.graph, &self.graph_launch) {
            let next = || GRAPH_NUMBERS.fetch_add(1, Relaxed) as u32;
            let graph = *lock(&GRAPHS).entry(handle).or_insert_with(next);
            self.graph_launch = Some(Arc::new(GraphLaunch::new(graph, capture::recipe(handle))));
        }
        let number = |key| *lock(&STREAMS).entry(key).or_insert_with(hsa::next_stream);
        let stream = match self.stream {
            0 | LEGACY_STREAM => 0,
            handle => number(stream_key(handle)),
        };
        Some(Arc::new(Origin { launch, stream, graph: self.graph_launch.clone() }))
    }
}
