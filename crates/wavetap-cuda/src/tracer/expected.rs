//! How many kernels a launch must lead to.
//!
//! This goes by the driver's calls, which every launch reaches and whose arguments are alike.

use std::ffi::{CStr, c_void};
use std::hash::BuildHasher;
use std::sync::Mutex;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use wavetap_engine::{as_tool, lock};

use super::Tracer;
use super::callback::is_capturing;
use super::hooks::Hook;
use super::lane::{Lane, Notice};
use crate::calls::Class;
use crate::sys::{
    self, CallbackData, EnableNodeParameters, GraphLaunchParameters, InstantiateParameters,
    LaunchExParameters, LaunchParameters,
};

/// A thread that has sent this many names begins again.
const MOST_NAMES_SENT: usize = 4096;
/// CUDA's own limit on graphs within graphs is lower.
const MOST_NESTING: usize = 256;

/// The kernels of each executable graph, by its handle.
#[derive(Default)]
pub(super) struct Graphs(Mutex<HashMap<usize, Graph>>);

struct Graph {
    kernels: usize,
    disabled: HashSet<usize>,
}

/// What a thread keeps of its latest launch of kernels that anyone wants.
#[derive(Clone, Copy)]
pub(super) struct Launching {
    pub(super) id: u32,
    pub(super) is_recorded: bool,
    /// What the latest driver call has announced, once there has been one.
    pub(super) kernels: Option<i32>,
}

impl Tracer {
    /// At either end of a driver call that launches a kernel or a graph. Kernels are announced
    /// before they can have a record, and taken back if the call fails.
    #[inline]
    pub(super) fn expect(
        &self,
        launching: &mut Launching,
        lane: &mut Lane,
        hook: &Hook,
        data: &CallbackData,
    ) {
        let (kernels, name) = if data.site == sys::ENTER {
            (*launching.kernels.insert(self.kernels_of(hook, data)), introduce(lane, hook, data))
        } else {
            (-launching.kernels.replace(0).unwrap_or(0), 0)
        };
        if kernels != 0 {
            self.announce(*launching, lane, kernels, name);
        }
    }

    /// After a launch that succeeded with no word from the driver. CUPTI has then lost track of the
    /// thread, and what it keeps back must count as lost.
    #[cold]
    pub(super) fn expect_unheard(&self, launching: Launching, lane: &mut Lane) {
        if !is_capturing() {
            self.announce(launching, lane, 1, 0);
        }
    }

    #[inline(always)]
    fn announce(&self, launching: Launching, lane: &mut Lane, kernels: i32, name: u64) {
        if launching.is_recorded {
            self.runtime.announce_kernels(kernels);
        }
        lane.send(Notice::Expect(launching.id, kernels, name));
    }

    #[inline]
    fn kernels_of(&self, hook: &Hook, data: &CallbackData) -> i32 {
        if is_capturing() && !self.runs_now(hook, data) {
            return 0;
        }
        if hook.callback.class == Class::Kernel {
            return 1;
        }
        // SAFETY: these are the parameters of a graph's launch.
        let parameters = unsafe { data.parameters.cast::<GraphLaunchParameters>().as_ref() };
        let graphs = lock(&self.graphs.0);
        let graph = parameters.and_then(|it| graphs.get(&it.executable.addr()));
        graph.map_or(0, |it| it.kernels.saturating_sub(it.disabled.len()) as i32)
    }

    /// Whether the launch's own stream is known not to be captured.
    #[cold]
    fn runs_now(&self, hook: &Hook, data: &CallbackData) -> bool {
        let parameters = data.parameters;
        // SAFETY: each is the structure of the call of that name.
        let stream = unsafe {
            match hook.callback.name {
                "cuGraphLaunch" => {
                    parameters.cast::<GraphLaunchParameters>().as_ref().map(|it| it.stream)
                }
                "cuLaunchKernel" | "cuLaunchCooperativeKernel" => {
                    parameters.cast::<LaunchParameters>().as_ref().map(|it| it.config.stream)
                }
                "cuLaunchKernelEx" => (parameters.cast::<LaunchExParameters>().as_ref())
                    .and_then(|it| Some(it.config.as_ref()?.stream)),
                _ => None,
            }
        };
        stream.is_some_and(|stream| {
            let is_own = stream.is_null() && hook.callback.full_name.ends_with("_ptsz");
            let stream = if is_own { sys::STREAM_PER_THREAD as *mut c_void } else { stream };
            as_tool(|| self.driver.is_captured(stream)) == Some(false)
        })
    }

    /// After a call has made, changed or destroyed an executable graph. The runtime's call has the
    /// same parameters as the driver's inside it, and hearing of both does no harm.
    #[cold]
    pub(super) fn graph_changed(&self, class: Class, data: &CallbackData) -> Option<()> {
        // SAFETY: each structure begins as the calls of its class do, and the call has succeeded.
        unsafe {
            if class == Class::Instantiate {
                let made = data.parameters.cast::<InstantiateParameters>().as_ref()?;
                let kernels = as_tool(|| self.count_kernel_nodes(made.graph, MOST_NESTING));
                let graph = Graph { kernels, disabled: HashSet::default() };
                lock(&self.graphs.0).insert(made.executable.as_ref()?.addr(), graph);
            } else if class == Class::EnableNode {
                let change = data.parameters.cast::<EnableNodeParameters>().as_ref()?;
                let sort = as_tool(|| self.driver.node_type(change.node));
                sort.filter(|&sort| sort == sys::KERNEL_NODE)?;
                let mut graphs = lock(&self.graphs.0);
                let disabled = &mut graphs.get_mut(&change.executable.addr())?.disabled;
                match change.is_enabled {
                    0 => disabled.insert(change.node.addr()),
                    _ => disabled.remove(&change.node.addr()),
                };
            } else {
                lock(&self.graphs.0).remove(data.parameters.cast::<usize>().as_ref()?);
            }
        }
        Some(())
    }

    /// The bodies of conditional nodes are left out, since they run any number of times.
    fn count_kernel_nodes(&self, graph: *mut c_void, levels: usize) -> usize {
        let count = |node| match self.driver.node_type(node) {
            Some(sys::KERNEL_NODE) => 1,
            Some(sys::GRAPH_NODE) if levels > 0 => {
                let child = self.driver.child_graph(node);
                child.map_or(0, |child| self.count_kernel_nodes(child, levels - 1))
            }
            _ => 0,
        };
        self.driver.nodes(graph).into_iter().map(count).sum()
    }
}

/// Gives the key of the kernel's name, which the worker learns the first time. CUPTI's own text
/// lasts only as long as the callback.
#[inline]
fn introduce(lane: &mut Lane, hook: &Hook, data: &CallbackData) -> u64 {
    let name = match hook.callback.class {
        // Without a context the call fails, and CUPTI has not looked the function up.
        Class::Kernel if data.context.is_null() || data.symbol.is_null() => return 0,
        // SAFETY: in a launch's callback it is the kernel's name.
        Class::Kernel => unsafe { CStr::from_ptr(data.symbol) }.to_bytes(),
        _ => b"a graph's kernels",
    };
    let key = FixedState::default().hash_one(name);
    if !lane.names_sent.contains(&key) {
        if lane.names_sent.len() >= MOST_NAMES_SENT {
            lane.names_sent.clear();
        }
        lane.names_sent.insert(key);
        lane.send(Notice::Name(key, name.into()));
    }
    key
}
