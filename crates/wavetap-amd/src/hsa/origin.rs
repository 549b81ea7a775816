//! Who asked for a piece of work.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use wavetap_engine::Launch;
use wavetap_model::Kind;

use super::Session;
use crate::api;
use crate::hip::{self, Recipe};

/// What all the work of one kind from one call has in common.
pub(crate) struct Origin {
    pub(crate) launch: Launch,
    pub(crate) stream: u64,
    pub(crate) graph: Option<Arc<GraphLaunch>>,
}

/// One launch of a graph. HIP does not say which node a packet is for, so they are counted.
pub(crate) struct GraphLaunch {
    graph: u32,
    nodes: AtomicU64,
    recipe: Option<Arc<Recipe>>,
    /// The nodes so far that were the program's own kernels.
    kernels: AtomicUsize,
}

impl GraphLaunch {
    pub(crate) fn new(graph: u32, recipe: Option<Arc<Recipe>>) -> Self {
        Self { graph, nodes: AtomicU64::new(0), recipe, kernels: AtomicUsize::new(0) }
    }
}

/// HIP's streams and HSA's queues take their numbers from one count. The null stream is 0.
pub(crate) fn next_stream() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

impl Origin {
    /// The graph and the node of the next piece of work; zeros outside a graph.
    pub(super) fn next_node(&self) -> (u32, u64) {
        self.graph.as_ref().map_or((0, 0), |it| (it.graph, it.nodes.fetch_add(1, Relaxed)))
    }

    /// The origin of the next piece of work, which differs if that was captured into a graph.
    pub(super) fn for_next(self: Arc<Self>, is_copy: bool) -> Arc<Self> {
        let captured = self.graph.as_ref().and_then(|graph| {
            let recipe = graph.recipe.as_ref()?;
            recipe.after(graph.kernels.fetch_add((!is_copy).into(), Relaxed), is_copy)
        });
        let Some(launch) = captured.map(|it| self.launch.replaying(it)) else { return self };
        Arc::new(Self { launch, stream: self.stream, graph: self.graph.clone() })
    }
}

impl Session {
    /// Of work that the calling thread hands over now; on `stream`, unless it comes from HIP. `None`
    /// if nobody wants it.
    pub(super) fn origin(&self, kind: Kind, stream: u64) -> Option<Arc<Origin>> {
        if hip::is_calling() {
            return hip::origin(kind);
        }
        if self.has_opencl.load(Relaxed) {
            return None;
        }
        Some(Arc::new(Origin { launch: api::HSA.runtime().launch(&[kind])?, stream, graph: None }))
    }

    /// Of a kernel that another thread put into a queue, in a call that we did not expect it of.
    pub(super) fn unseen_origin(&self, stream: u64) -> Option<Arc<Origin>> {
        let launch = api::HSA.runtime().unseen_launch(Kind::KERNEL);
        let is_wanted = launch.wants(Kind::KERNEL) && !self.has_opencl.load(Relaxed);
        is_wanted.then(|| Arc::new(Origin { launch, stream, graph: None }))
    }
}

/// Whether anyone wants work of this kind, from HSA or from HIP.
#[inline]
pub(super) fn is_wanted(kind: Kind) -> bool {
    api::HSA.is_wanted(kind) || api::HIP.is_wanted(kind)
}
