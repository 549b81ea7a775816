//! Events in order of host and time, from a thread that reads them by their [`Floors`].

use std::sync::mpsc::{self, Receiver};
use std::{io, mem};

use super::events::Event;
use crate::floors::Floors;
use crate::sorter::Sorter;
use crate::{Error, parallel};

/// A host and a start.
pub(super) type Time = (u32, i64);

/// If more events than these overlap in time, they and all later ones are sorted on disk.
const MAX_HELD: usize = 1 << 20;
/// So many events at a time come from the disk.
const BLOCK_EVENTS: usize = 4096;

/// Lowers `least` to the time of `event`.
#[inline]
pub(super) fn note(least: &mut Option<Time>, event: &Event) {
    if least.is_none_or(|least| event.time() < least) {
        *least = Some(event.time());
    }
}

/// Runs `visit` beside a thread that reads `parts`. `convert` appends a batch's events.
pub(super) fn read<B, T>(
    floors: &Floors<Time>,
    parts: Vec<impl Iterator<Item = Result<B, wavetap_trace::Error>> + Send>,
    convert: impl FnMut(B, &mut Vec<Event>) + Send,
    visit: impl FnOnce(&mut Stream) -> Result<T, Error>,
) -> Result<T, Error> {
    let (sender, blocks) = mpsc::sync_channel(8);
    let (visited, read) = parallel::both(
        || visit(&mut Stream { blocks, block: Vec::new(), next: 0 }),
        move || merge(floors.read(parts), MAX_HELD, convert, |block| sender.send(block).is_ok()),
    );
    read.and(visited)
}

/// Stops early if `emit` wants no more.
fn merge<B>(
    mut batches: impl Iterator<Item = (Result<B, wavetap_trace::Error>, Option<Time>)>,
    max_held: usize,
    mut convert: impl FnMut(B, &mut Vec<Event>),
    mut emit: impl FnMut(Vec<Event>) -> bool,
) -> Result<(), Error> {
    let (mut held, mut waiting) = (Vec::new(), 0);
    while held.len() <= max_held {
        let Some((batch, floor)) = batches.next() else {
            held.sort();
            emit(held);
            return Ok(());
        };
        convert(batch?, &mut held);
        // An event that waits long is not sorted again for every batch.
        if let Some(floor) = floor.filter(|_| held.len() >= 2 * waiting) {
            held.sort();
            let rest = held.split_off(held.partition_point(|event| event.time() < floor));
            waiting = rest.len();
            if !emit(mem::replace(&mut held, rest)) {
                return Ok(());
            }
        }
    }
    let mut sorter = Sorter::new(max_held * size_of::<Event>());
    mem::take(&mut held).into_iter().try_for_each(|event| sorter.push(event))?;
    for (batch, _) in batches {
        convert(batch?, &mut held);
        held.drain(..).try_for_each(|event| sorter.push(event))?;
    }
    Ok(emit_sorted(sorter, emit)?)
}

fn emit_sorted(sorter: Sorter<Event>, mut emit: impl FnMut(Vec<Event>) -> bool) -> io::Result<()> {
    let sorted = sorter.finish()?;
    let mut events = sorted.iter()?;
    loop {
        let next = std::iter::from_fn(|| events.next_if(|_| true).transpose());
        let block = next.take(BLOCK_EVENTS).collect::<io::Result<Vec<_>>>()?;
        if block.is_empty() || !emit(block) {
            return Ok(());
        }
    }
}

/// Events in order. It ends early if they cannot be read, and [`read`] then fails.
pub(super) struct Stream {
    blocks: Receiver<Vec<Event>>,
    block: Vec<Event>,
    next: usize,
}

impl Stream {
    #[inline]
    pub(super) fn peek(&mut self) -> Option<&Event> {
        if self.next == self.block.len() {
            self.receive();
        }
        self.block.get(self.next)
    }

    /// Moves on, and gives the event that it leaves, if that is `wanted`.
    #[inline]
    pub(super) fn next_if(&mut self, wanted: impl FnOnce(&Event) -> bool) -> Option<&Event> {
        self.peek().filter(|event| wanted(event))?;
        self.next += 1;
        Some(&self.block[self.next - 1])
    }

    #[cold]
    fn receive(&mut self) {
        let block = self.blocks.iter().find(|block| !block.is_empty());
        (self.block, self.next) = (block.unwrap_or_default(), 0);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    type Parts = Vec<Vec<Vec<Event>>>;

    fn blocks(parts: &Parts, max_held: usize) -> Vec<Vec<Event>> {
        let (mut floors, mut blocks) = (Floors::default(), Vec::new());
        for part in parts {
            floors
                .add_part(&Vec::from_iter(part.iter().map(|it| it.iter().map(Event::time).min())));
        }
        let batches = floors.read(parts.iter().map(|part| part.iter().map(Ok)).collect());
        let emit = |block| {
            blocks.push(block);
            true
        };
        merge(batches, max_held, |batch, events| events.extend(batch), emit).unwrap();
        blocks
    }

    fn event() -> impl Strategy<Value = Event> {
        let start = prop_oneof![9 => -20..20i64, 1 => Just(i64::MIN), 1 => Just(i64::MAX)];
        (0..2u32, start, 0..3i64).prop_map(|(host, start_ns, end_ns)| Event {
            host,
            start_ns,
            end_ns,
            ..Event::default()
        })
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn events_come_in_order_from_memory_and_from_disk(
            parts in vec(vec(vec(event(), 0..4), 0..5), 0..5),
            max_held in 1..30usize,
        ) {
            let mut expected = parts.concat().concat();
            expected.sort();
            prop_assert_eq!(blocks(&parts, max_held).concat(), expected);
        }
    }

    #[test]
    fn only_what_overlaps_is_held() {
        let part = |shift: i64| {
            let event = |at: i64| Event { start_ns: 3 * at + shift, ..Event::default() };
            (0..100).map(|batch| (10 * batch..10 * batch + 10).map(event).collect()).collect()
        };
        let blocks = blocks(&vec![part(2), part(0), part(1)], 100);
        assert_eq!(blocks.iter().map(Vec::len).sum::<usize>(), 3000);
        assert!(blocks.iter().all(|block| block.len() <= 80));
    }
}
