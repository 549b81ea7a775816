//! The dictionary behind text columns.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// A text, as its position in a [`Names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name(pub(crate) u32);

impl Name {
    /// The position, counted from 0 in order of first use.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Distinct texts, each stored once.
#[derive(Clone, Debug, Default)]
pub struct Names {
    texts: Vec<Arc<str>>,
    positions: HashMap<Arc<str>, Name>,
}

impl Names {
    /// The name of `text`, which is added if it is new.
    pub fn intern(&mut self, text: &str) -> Name {
        if let Some(&name) = self.positions.get(text) {
            return name;
        }
        let name = Name(self.texts.len() as u32);
        let text: Arc<str> = text.into();
        self.texts.push(text.clone());
        self.positions.insert(text, name);
        name
    }

    /// The text of a name that this dictionary gave out.
    pub fn text(&self, name: Name) -> &Arc<str> {
        &self.texts[name.index()]
    }

    /// The texts, by [`Name::index`].
    pub fn texts(&self) -> &[Arc<str>] {
        &self.texts
    }

    /// How many texts there are.
    pub fn len(&self) -> usize {
        self.texts.len()
    }

    /// Whether there are no texts.
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }
}
