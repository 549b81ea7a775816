//! Remembers where the work in a graph was captured.
//!
//! HIP does not say which node a packet is for. But a graph that was captured from one stream and
//! never edited runs in the order of its capture, so its kernels can be counted off. Any other
//! graph gets no recipe, and its work keeps the origin of the graph's launch.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use wavetap_engine::{Origin, lock};

use super::stream_key;
use crate::api::{Function, Values};

/// The origins of a graph's work, in order.
#[derive(Default)]
pub(crate) struct Recipe {
    kernels: Vec<Origin>,
    /// Of the copies and memsets that follow so many kernels. HIP turns each into any number of
    /// packets, so the origin is empty unless they all agree.
    copies: BTreeMap<usize, Origin>,
}

impl Recipe {
    /// The origin of the kernel or copy that follows `kernels` of the program's own.
    pub(crate) fn after(&self, kernels: usize, is_copy: bool) -> Option<&Origin> {
        if is_copy { self.copies.get(&kernels) } else { self.kernels.get(kernels) }
    }
}

struct State {
    /// By stream. `None` once the order is in doubt.
    capturing: BTreeMap<u64, Option<Recipe>>,
    /// Other streams that waited for an event meanwhile, and so may have joined a capture.
    followers: BTreeSet<u64>,
    /// By the handle of a graph or of an executable one.
    recipes: BTreeMap<u64, Arc<Recipe>>,
}

static STATE: Mutex<State> = Mutex::new(State {
    capturing: BTreeMap::new(),
    followers: BTreeSet::new(),
    recipes: BTreeMap::new(),
});
/// Keeps launches off the lock.
static IS_CAPTURING: AtomicBool = AtomicBool::new(false);

/// What a call does to graphs.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    /// The graph that is captured into may have nodes already, unless it is `fresh`.
    Begin {
        fresh: bool,
    },
    End,
    /// Makes a graph out of the second argument, and puts it where the first points.
    Derive,
    /// Makes the first argument like the second.
    Update,
    /// Edits or destroys the graph in this argument.
    Forget(usize),
    /// Edits a graph that it does not name.
    ForgetAll,
}

impl Step {
    pub(super) fn of(function: &Function) -> Option<Self> {
        Some(match function.name.trim_end_matches("_spt") {
            "hipStreamBeginCapture" => Self::Begin { fresh: true },
            "hipStreamBeginCaptureToGraph" => Self::Begin { fresh: false },
            "hipStreamEndCapture" => Self::End,
            "hipGraphExecUpdate" => Self::Update,
            "hipGraphDestroy" | "hipGraphNodeSetEnabled" | "hipGraphRemoveDependencies" => {
                Self::Forget(0)
            }
            "hipGraphDestroyNode" => Self::ForgetAll,
            name if name == "hipGraphClone" || name.starts_with("hipGraphInstantiate") => {
                Self::Derive
            }
            name if name.contains("GraphAdd") => {
                Self::Forget(function.position(&["graph", "hGraph"])?)
            }
            _ => return None,
        })
    }

    /// After the call. A null stream stands for `default_stream`.
    pub(super) fn take(self, values: Values<'_>, default_stream: u64) -> Option<()> {
        let stream = || Some(stream_key(values.word(0)?.max(default_stream)));
        // SAFETY: the program passes null, or a place for the handle.
        let made = |index| unsafe { (values.word(index)? as *const u64).as_ref().copied() };
        let State { capturing, followers, recipes } = &mut *lock(&STATE);
        let (graph, recipe) = match self {
            Self::Begin { fresh } => {
                capturing.entry(stream()?).or_insert_with(|| fresh.then(Recipe::default));
                IS_CAPTURING.store(true, Relaxed);
                return None;
            }
            Self::End => {
                let recipe = capturing.remove(&stream()?)?;
                if capturing.is_empty() {
                    followers.clear();
                    IS_CAPTURING.store(false, Relaxed);
                }
                (made(1)?, recipe.map(Arc::new))
            }
            Self::Derive => (made(0)?, recipes.get(&values.word(1)?).cloned()),
            Self::Update => (values.word(0)?, recipes.get(&values.word(1)?).cloned()),
            Self::Forget(index) => (values.word(index)?, None),
            Self::ForgetAll => {
                recipes.clear();
                return None;
            }
        };
        match recipe {
            Some(recipe) => recipes.insert(graph, recipe),
            None => recipes.remove(&graph),
        };
        Some(())
    }
}

/// What a call adds to a capture of its stream.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Adds {
    Nothing,
    Kernel,
    Copy,
    /// A wait for an event, by which a stream can join another's capture.
    Wait,
    /// Work that cannot be counted off, such as a whole graph.
    Unknown,
}

impl Adds {
    pub(super) fn of(name: &str) -> Self {
        match () {
            () if name.contains("WaitEvent") => Self::Wait,
            () if !super::dispatches(name) => Self::Nothing,
            () if super::has_any(name, &["GraphLaunch", "Multi", "ByPtr"]) => Self::Unknown,
            () if name.contains("Launch") => Self::Kernel,
            () => Self::Copy,
        }
    }

    /// At the start of a call on `stream`.
    #[inline]
    pub(super) fn note(self, stream: u64) {
        if IS_CAPTURING.load(Relaxed) && self != Self::Nothing {
            self.add(stream_key(stream), Origin::here());
        }
    }

    #[cold]
    fn add(self, stream: u64, origin: Origin) {
        let State { capturing, followers, .. } = &mut *lock(&STATE);
        match (capturing.get_mut(&stream), self) {
            (Some(Some(recipe)), Self::Kernel) => recipe.kernels.push(origin),
            (Some(Some(Recipe { kernels, copies })), Self::Copy) => {
                let agreed = copies.entry(kernels.len()).or_insert_with(|| origin.clone());
                if *agreed != origin {
                    *agreed = Origin::default();
                }
            }
            (Some(recipe), Self::Unknown) => *recipe = None,
            (None, Self::Wait) => _ = followers.insert(stream),
            (None, _) if followers.contains(&stream) => {
                capturing.values_mut().for_each(|recipe| *recipe = None);
            }
            _ => {}
        }
    }
}

/// The recipe of an executable graph.
pub(super) fn recipe(graph: u64) -> Option<Arc<Recipe>> {
    lock(&STATE).recipes.get(&graph).cloned()
}
