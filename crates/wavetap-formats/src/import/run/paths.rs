//! Paths of ranges and stacks of frames, as a tree. Most calls launch nothing, so a path becomes
//! text only when some work asks for it.

use foldhash::HashMap;
use wavetap_trace::Name;

use crate::import::error::SPLIT;
use crate::import::output::Output;
use crate::import::{Error, Result, Text};

const MAX_NODES: usize = 1 << 24;
/// Stacks are long and have many variants, and a trace is of use without them.
const MAX_STACK_BYTES: usize = 64 << 20;

/// A path's place in the tree.
pub(super) type Node = u32;

#[derive(Default)]
pub(super) struct Paths {
    entries: Vec<Entry>,
    children: HashMap<(Option<Node>, Name), Node>,
    stack_bytes: usize,
    has_left_stacks_out: bool,
}

struct Entry {
    parent: Option<Node>,
    name: Name,
    text: Text,
}

impl Paths {
    pub(super) fn child(&mut self, parent: Option<Node>, name: Name) -> Result<Node> {
        if self.entries.len() == MAX_NODES {
            let cause = format!("there are more than {MAX_NODES} distinct paths of ranges");
            return Err(Error::new(cause, SPLIT));
        }
        Ok(*self.children.entry((parent, name)).or_insert_with(|| {
            self.entries.push(Entry { parent, name, text: None });
            self.entries.len() as Node - 1
        }))
    }

    /// A path of one name.
    pub(super) fn single(&mut self, name: Text) -> Result<Option<Node>> {
        name.map(|name| self.child(None, name)).transpose()
    }

    pub(super) fn innermost(&self, path: Option<Node>) -> Text {
        Some(self.entries[path? as usize].name)
    }

    fn outwards(&self, path: Node) -> impl Iterator<Item = Name> {
        let nodes = std::iter::successors(Some(path), |&node| self.entries[node as usize].parent);
        nodes.map(|node| self.entries[node as usize].name)
    }

    fn bytes(&self, path: Node, out: &Output) -> usize {
        self.outwards(path).map(|name| out.text(name).len() + 1).sum()
    }

    /// One name to a line, the outermost first.
    pub(super) fn text(&mut self, path: Option<Node>, out: &mut Output) -> Result<Text> {
        let Some(path) = path else { return Ok(None) };
        if self.entries[path as usize].text.is_none() {
            out.has_room_for(self.bytes(path, out))?;
            let lines = self.outwards(path).map(|name| out.text(name).replace('\n', " "));
            let mut lines: Vec<_> = lines.collect();
            lines.reverse();
            self.entries[path as usize].text = Some(out.intern(&lines.join("\n"))?);
        }
        Ok(self.entries[path as usize].text)
    }

    /// As [`text`](Self::text), until the stacks have used up their room.
    pub(super) fn stack(&mut self, path: Option<Node>, out: &mut Output) -> Result<Text> {
        if let Some(new) = path.filter(|&path| self.entries[path as usize].text.is_none()) {
            if self.has_left_stacks_out {
                return Ok(None);
            }
            self.stack_bytes += self.bytes(new, out);
            if self.stack_bytes > MAX_STACK_BYTES {
                self.has_left_stacks_out = true;
                let limit = MAX_STACK_BYTES >> 20;
                out.notes.push(format!("Python stacks beyond the first {limit} MiB are left out"));
                return Ok(None);
            }
        }
        self.text(path, out)
    }
}
