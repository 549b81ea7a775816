//! Device time by where its work was launched.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wavetap_trace::schema::{COPIES, KERNELS};
use wavetap_trace::{Rows, Texts, Trace};

use super::events::by_text;
use super::step_markers::without_step_number;
use crate::Error;
use crate::numbering::Numbering;

/// Past this many nodes, work counts as the own of the innermost node that there is for it.
const MAX_NODES: usize = 100_000;

/// What a node stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    /// A marker range, with `N` for a step's number.
    Marker,
    /// A framework's operator.
    Operator,
    /// A frame of a stack.
    Frame,
    /// A leaf: kernels of one name.
    Kernel,
    /// A leaf: copies of one direction.
    Copy,
}

/// The work that was launched in one place. The names are those of the JSON report, and stay.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// How many nodes are above it.
    pub depth: u32,
    /// What it stands for.
    pub kind: NodeKind,
    /// Empty for work with no name.
    pub name: Arc<str>,
    /// The kernels and copies in and below it.
    pub count: u64,
    /// The sum of their durations.
    pub total_ns: u64,
    /// The part of that which is in no marker, operator or frame below it.
    pub self_ns: u64,
    /// The part of the total whose markers were taken from the main thread.
    pub inferred_ns: u64,
}

impl Node {
    /// Whether it is a kernel or a copy, and not a place.
    pub fn is_leaf(&self) -> bool {
        matches!(self.kind, NodeKind::Kernel | NodeKind::Copy)
    }
}

/// Each node is followed by its descendants, and siblings go by falling total. Work that was
/// launched in no known place is in leaves of depth 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tree(pub Vec<Node>);

impl Tree {
    /// The time of all work.
    pub fn total_ns(&self) -> u64 {
        let tops = self.0.iter().filter(|node| node.depth == 0);
        tops.fold(0, |sum, node| sum.saturating_add(node.total_ns))
    }

    /// Adds the nodes of `other` to those with the same path.
    pub fn merge(&mut self, other: &Self) {
        let mut builder = Builder::new();
        let mut path = vec![ROOT];
        for node in self.0.iter().chain(&other.0) {
            path.truncate(node.depth as usize + 1);
            let parent = path[path.len() - 1];
            let position = builder.child(parent, node.kind, &node.name, usize::MAX);
            builder.nodes[position].1.add(node.count, node.total_ns, node.inferred_ns);
            path.push(position);
        }
        *self = builder.in_order();
    }
}

impl Node {
    fn add(&mut self, count: u64, total_ns: u64, inferred_ns: u64) {
        self.count += count;
        self.total_ns = self.total_ns.saturating_add(total_ns);
        self.inferred_ns = self.inferred_ns.saturating_add(inferred_ns);
    }
}

/// By marker, and by stack.
pub(super) fn both(trace: &Trace) -> Result<(Tree, Tree), Error> {
    let (mut by_marker, mut by_stack, mut has_stacks) = (Builder::new(), Builder::new(), false);
    for (table, name, leaf) in
        [(KERNELS, "name", NodeKind::Kernel), (COPIES, "direction", NodeKind::Copy)]
    {
        let columns = [
            name,
            "marker_path",
            "marker",
            "operator",
            "stack",
            "start_ns",
            "end_ns",
            "attribution",
        ];
        for rows in trace.scan(table, &columns) {
            let rows = rows?;
            let text = |column, code: Option<u32>| {
                let texts: &Texts = rows.texts(column);
                code.map(|code| &texts.distinct()[code as usize])
            };
            for ([name, path, marker, operator, stack], (count, total_ns, inferred_ns)) in
                sums(&rows)
            {
                let name = text(0, name).map_or("", |name| name);
                // Traces of the first release have only the innermost marker.
                let mut at = by_marker.place(NodeKind::Marker, text(1, path).or(text(2, marker)));
                if let Some(operator) = text(3, operator) {
                    at = by_marker.child(at, NodeKind::Operator, operator, MAX_NODES);
                }
                by_marker.add(at, leaf, name, (count, total_ns, inferred_ns));
                let at = by_stack.place(NodeKind::Frame, text(4, stack));
                by_stack.add(at, leaf, name, (count, total_ns, 0));
                has_stacks |= stack.is_some();
            }
        }
    }
    Ok((by_marker.finish(), if has_stacks { by_stack.finish() } else { Tree::default() }))
}

/// A count, a total and its inferred part.
type Sums = (u64, u64, u64);

/// For each combination of codes in the first five columns, in a fixed order.
fn sums(rows: &Rows) -> Vec<([Option<u32>; 5], Sums)> {
    let codes = [0, 1, 2, 3, 4].map(|column| rows.texts(column).codes());
    let is_inferred = by_text(rows.texts(7), |it| it.is_some_and(|it| &**it == "inferred"));
    let (mut keys, mut sums) = (Numbering::default(), Vec::<Sums>::new());
    // For each name, the combination that it was last in, which is mostly the next one too.
    let mut latest = vec![usize::MAX; rows.texts(0).distinct().len() + 1];
    let has_one_place = (1..5).all(|column| rows.is_constant(column));
    for (row, times) in rows.ints(5).iter().zip(rows.ints(6)).enumerate() {
        let (&Some(start_ns), &Some(end_ns)) = times else { continue };
        if start_ns <= end_ns {
            let at = &mut latest[codes[0][row].map_or(0, |code| code as usize + 1)];
            let key = || codes.map(|codes| codes[row]);
            if keys.values.get(*at).is_none_or(|known| !has_one_place && *known != key()) {
                *at = keys.number(key());
                sums.resize(keys.values.len(), Sums::default());
            }
            let (sum, time_ns) = (&mut sums[*at], end_ns.abs_diff(start_ns));
            let inferred_ns = if is_inferred.at(row) { time_ns } else { 0 };
            *sum = (sum.0 + 1, sum.1.saturating_add(time_ns), sum.2.saturating_add(inferred_ns));
        }
    }
    let mut sums: Vec<_> = keys.values.into_iter().zip(sums).collect();
    sums.sort_unstable();
    sums
}

const ROOT: usize = 0;

struct Builder {
    /// Each with its parent, which comes before it.
    nodes: Vec<(usize, Node)>,
    children: HashMap<(usize, NodeKind), HashMap<Arc<str>, usize>>,
    /// The nodes of recent paths.
    places: HashMap<Arc<str>, usize>,
}

impl Builder {
    const MAX_PLACES: usize = 10_000;

    fn new() -> Self {
        let nodes = vec![(ROOT, Self::node(0, NodeKind::Marker, "".into()))];
        Self { nodes, children: HashMap::default(), places: HashMap::default() }
    }

    fn node(depth: u32, kind: NodeKind, name: Arc<str>) -> Node {
        Node { depth, kind, name, count: 0, total_ns: 0, self_ns: 0, inferred_ns: 0 }
    }

    /// `parent` itself, if a new node would be one more than `limit`.
    fn child(&mut self, parent: usize, kind: NodeKind, name: &str, limit: usize) -> usize {
        let children = self.children.entry((parent, kind)).or_default();
        if let Some(&position) = children.get(name) {
            return position;
        } else if self.nodes.len() > limit {
            return parent;
        }
        let depth = if parent == ROOT { 0 } else { self.nodes[parent].1.depth + 1 };
        let name = Arc::<str>::from(name);
        children.insert(name.clone(), self.nodes.len());
        self.nodes.push((parent, Self::node(depth, kind, name)));
        self.nodes.len() - 1
    }

    fn place(&mut self, kind: NodeKind, path: Option<&Arc<str>>) -> usize {
        let Some(path) = path else { return ROOT };
        if let Some(&position) = self.places.get(path) {
            return position;
        }
        let mut at = ROOT;
        for name in path.lines() {
            let name =
                if kind == NodeKind::Marker { without_step_number(name) } else { name.into() };
            match self.child(at, kind, &name, MAX_NODES) {
                child if child == at => break,
                child => at = child,
            }
        }
        if self.places.len() >= Self::MAX_PLACES {
            self.places.clear();
        }
        self.places.insert(path.clone(), at);
        at
    }

    fn add(&mut self, place: usize, leaf: NodeKind, name: &str, sums: Sums) {
        let limit = if place == ROOT { usize::MAX } else { MAX_NODES };
        let position = self.child(place, leaf, name, limit);
        self.nodes[position].1.add(sums.0, sums.1, sums.2);
    }

    /// Adds each node's work to those above it.
    fn finish(mut self) -> Tree {
        for position in (1..self.nodes.len()).rev() {
            let (parent, Node { count, total_ns, inferred_ns, .. }) = self.nodes[position];
            self.nodes[parent].1.add(count, total_ns, inferred_ns);
        }
        self.in_order()
    }

    fn in_order(self) -> Tree {
        let mut children = vec![Vec::new(); self.nodes.len()];
        for (position, (parent, _)) in self.nodes.iter().enumerate().skip(1) {
            children[*parent].push(position);
        }
        let node = |position: usize| &self.nodes[position].1;
        let (mut nodes, mut todo) = (Vec::new(), vec![ROOT]);
        while let Some(position) = todo.pop() {
            let below = &mut children[position];
            below.sort_by_key(|&it| (Reverse(node(it).total_ns), node(it).kind, &node(it).name));
            todo.extend(below.iter().rev());
            if position != ROOT {
                let places = below.iter().map(|&it| node(it)).filter(|it| !it.is_leaf());
                let self_ns =
                    places.fold(node(position).total_ns, |ns, it| ns.saturating_sub(it.total_ns));
                nodes.push(Node { self_ns, ..node(position).clone() });
            }
        }
        Tree(nodes)
    }
}
