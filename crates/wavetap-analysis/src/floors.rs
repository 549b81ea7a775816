//! Reads a trace in time order, mostly without a sort on disk.
//!
//! Parts are nearly in order already. A first pass notes each batch's *floor*: the least key in it
//! or later in its part. A second reads the batches of all parts by rising floor, and whatever lies
//! below the next floor is then final. So a reader holds only the batches that overlap in time.

use std::iter::Peekable;
use std::vec;

/// Each holds a file and a page of every column. If more overlap, the rest are read one by one.
const MAX_OPEN_PARTS: usize = 64;

/// What the first pass has seen.
#[derive(Debug)]
pub struct Floors<K> {
    /// The floor and the part of each batch.
    batches: Vec<(K, usize)>,
    /// How many batches each part has.
    counts: Vec<usize>,
}

impl<K> Default for Floors<K> {
    fn default() -> Self {
        Self { batches: Vec::new(), counts: Vec::new() }
    }
}

impl<K: Copy + Ord> Floors<K> {
    /// Takes the least key of each batch of the next part; `None` if no row of it matters.
    pub fn add_part(&mut self, least: &[Option<K>]) {
        let (part, before, mut floor) = (self.counts.len(), self.batches.len(), None);
        for &least in least.iter().rev() {
            floor = floor.into_iter().chain(least).min();
            self.batches.extend(floor.map(|floor| (floor, part)));
        }
        self.counts.push(self.batches.len() - before);
    }

    /// Goes through the same `parts` again. With each batch comes a key that no later batch has a
    /// row below, if one is known.
    pub fn read<I: Iterator>(&self, parts: Vec<I>) -> ByFloor<K, I> {
        let mut order = self.batches.clone();
        order.sort_unstable();
        let parts = parts.into_iter().zip(&self.counts);
        let parts =
            parts.map(|(batches, &left)| Part { batches: Some(batches), left, is_open: false });
        ByFloor {
            order: order.into_iter().peekable(),
            parts: parts.collect(),
            open: 0,
            is_rising: true,
        }
    }
}

/// See [`Floors::read`].
pub struct ByFloor<K, I> {
    order: Peekable<vec::IntoIter<(K, usize)>>,
    parts: Vec<Part<I>>,
    open: usize,
    is_rising: bool,
}

struct Part<I> {
    batches: Option<I>,
    left: usize,
    is_open: bool,
}

impl<K: Copy, I: Iterator> Iterator for ByFloor<K, I> {
    type Item = (I::Item, Option<K>);

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_rising && self.open >= MAX_OPEN_PARTS {
            let mut rest = Vec::from_iter(&mut self.order);
            rest.sort_by_key(|&(_, part)| (!self.parts[part].is_open, part));
            (self.order, self.is_rising) = (rest.into_iter().peekable(), false);
        }
        let part = &mut self.parts[self.order.next()?.1];
        let batch = part.batches.as_mut()?.next()?;
        self.open += usize::from(!std::mem::replace(&mut part.is_open, true));
        part.left -= 1;
        if part.left == 0 {
            (part.batches, self.open) = (None, self.open - 1);
        }
        Some((batch, self.order.peek().filter(|_| self.is_rising).map(|&(floor, _)| floor)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn read(parts: &[Vec<Vec<i8>>]) -> Vec<(&Vec<i8>, Option<i8>)> {
        let mut floors = Floors::default();
        for part in parts {
            floors.add_part(&Vec::from_iter(part.iter().map(|keys| keys.iter().copied().min())));
        }
        floors.read(parts.iter().map(|part| part.iter()).collect()).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn every_key_comes_once_and_none_below_an_earlier_floor(
            parts in vec(vec(vec(any::<i8>(), 0..3), 0..5), 0..4 * MAX_OPEN_PARTS),
        ) {
            let (mut found, mut expected, mut floor) = (Vec::new(), parts.concat().concat(), None);
            for (keys, next) in read(&parts) {
                prop_assert!(keys.iter().all(|&key| Some(key) >= floor));
                found.extend(keys.iter().copied());
                floor = floor.max(next);
            }
            found.sort();
            expected.sort();
            prop_assert_eq!(found, expected);
        }
    }

    #[test]
    fn parts_take_turns_unless_too_many_overlap() {
        let part = |first| vec![vec![first], vec![first + 11, first + 10]];
        let floors = |parts: &[_]| Vec::from_iter(read(parts).into_iter().map(|it| it.1));
        assert_eq!(floors(&[part(1), part(0)]), [Some(1), Some(10), Some(11), None]);
        let known = floors(&vec![part(0); 2 * MAX_OPEN_PARTS]).into_iter().flatten().count();
        assert_eq!(known, MAX_OPEN_PARTS);
    }
}
