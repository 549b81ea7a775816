//! Remembers where each node of a graph was captured.
//!
//! CUPTI tells of a node as the capturing call makes it, and again of each copy, as when the graph
//! is instantiated. The records of a replay name those copies. This goes on during pauses too, since
//! programs capture while they warm up.

use std::ffi::c_void;
use std::sync::Mutex;

use foldhash::HashMap;
use wavetap_engine::{Launch, Origin, lock};

use super::Tracer;
use super::callback::is_capturing;
use crate::library::call;
use crate::sys;

/// A generation ends at either limit. A node's records may come after its destruction, so nodes are
/// forgotten by disuse instead: when neither this generation nor the one before has met them.
const GENERATION_NODES: usize = 1 << 18;
const GENERATION_BYTES: usize = 128 << 20;

/// By CUPTI's id of the node.
#[derive(Default)]
struct Nodes {
    young: HashMap<u64, Origin>,
    young_bytes: usize,
    old: HashMap<u64, Origin>,
}

#[derive(Default)]
pub(super) struct Captures(Mutex<Nodes>);

impl Nodes {
    fn insert(&mut self, node: u64, origin: Origin) {
        if self.young.len() >= GENERATION_NODES || self.young_bytes >= GENERATION_BYTES {
            (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
        }
        self.young_bytes += origin.bytes();
        self.young.insert(node, origin);
    }

    fn get(&mut self, node: u64) -> Option<Origin> {
        self.young.get(&node).cloned().or_else(|| {
            let origin = self.old.remove(&node)?;
            self.insert(node, origin.clone());
            Some(origin)
        })
    }
}

impl Captures {
    /// Gives `report` the launch as it is for the work of `node`, which is 0 outside a graph.
    pub(super) fn of_node(&self, launch: &Launch, node: u64, report: impl FnOnce(&Launch)) {
        match (node != 0).then(|| lock(&self.0).get(node)).flatten() {
            Some(capture) => report(&launch.replaying(&capture)),
            None => report(launch),
        }
    }
}

impl Tracer {
    /// A node was created or cloned, on the thread of the call that does it.
    pub(super) fn on_node(&self, event: u32, data: &sys::ResourceData) -> Option<()> {
        // SAFETY: this is what CUPTI describes a node with.
        let nodes = unsafe { data.descriptor.cast::<sys::GraphData>().as_ref() }?;
        if event == sys::NODE_CLONED {
            let (original, copy) = (self.node_id(nodes.original)?, self.node_id(nodes.node)?);
            let mut known = lock(&self.captures.0);
            match known.get(original) {
                Some(origin) => known.insert(copy, origin),
                None => _ = known.young.remove(&copy),
            }
        } else if is_capturing() {
            let origin = Some(Origin::here()).filter(|origin| origin.bytes() > 0)?;
            let node = self.node_id(nodes.node)?;
            let mut known = lock(&self.captures.0);
            // A copy is also announced as a new node, and may be made while another stream captures.
            if known.get(node).is_none() {
                known.insert(node, origin);
            }
        }
        Some(())
    }

    fn node_id(&self, node: *mut c_void) -> Option<u64> {
        let mut id = 0;
        // SAFETY: the node is alive during its callback.
        unsafe { call!(self.cupti, cuptiGetGraphNodeId(node, &mut id)) }.ok().map(|()| id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_is_replayed_outlasts_any_number_of_others() {
        let mut nodes = Nodes::default();
        for node in 0..3 * GENERATION_NODES as u64 {
            nodes.insert(node, Origin::default());
            assert!(node % 100_000 != 0 || nodes.get(0).is_some());
        }
        assert!(nodes.get(1).is_none());
        assert!(nodes.young.len() + nodes.old.len() <= 2 * GENERATION_NODES);
    }
}
