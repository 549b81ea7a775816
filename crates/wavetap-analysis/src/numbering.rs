//! Small numbers for values that repeat.

use std::hash::Hash;

use foldhash::HashMap;

/// Distinct values, numbered in order of first use.
#[derive(Clone, Debug)]
pub(crate) struct Numbering<T> {
    pub(crate) values: Vec<T>,
    numbers: HashMap<T, usize>,
    /// Rows come in runs, so this is often the answer.
    last: usize,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: HashMap::default(), last: 0 }
    }
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    #[inline(always)]
    pub(crate) fn number(&mut self, value: T) -> usize {
        if self.values.get(self.last) != Some(&value) {
            self.look_up(value);
        }
        self.last
    }

    fn look_up(&mut self, value: T) {
        self.last = *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        });
    }

    #[inline(always)]
    pub(crate) fn find(&self, value: &T) -> Option<usize> {
        let is_last = self.values.get(self.last) == Some(value);
        if is_last { Some(self.last) } else { self.numbers.get(value).copied() }
    }
}
