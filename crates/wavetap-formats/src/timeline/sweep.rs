//! Turns sorted slices into begin and end events that a reader pairs up as they were.
//!
//! An end closes the innermost open slice of its lane. So parents come before children, and a slice
//! that does not nest goes to a further lane of its track.
//!
//! An instant is a slice of no length, which Perfetto draws the same way. Its own instant events
//! nest inside each other at equal times, and are dropped when the nesting gets too deep.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use super::Canvas;
use super::slices::Slices;

/// Perfetto drops slices nested 512 deep, and its older releases those nested 255 deep.
const DEEPEST: usize = 250;

/// What is open on a track.
#[derive(Default)]
struct Open {
    /// A thread's own lane, on which slices nest. Elsewhere containment means nothing.
    nesting: Option<u64>,
    /// The ends of the slices on that lane, outermost first.
    stack: Vec<i64>,
    /// The other lanes that hold nothing. The oldest is used first.
    free_lanes: BinaryHeap<Reverse<u64>>,
}

struct Sweep<'a, C> {
    canvas: &'a mut C,
    open: Vec<Open>,
    /// The time, track and lane of each end that is still to be written.
    ends: BinaryHeap<Reverse<(i64, usize, u64)>>,
}

/// Draws `slices`, none of which has a known time after `last_ns`.
pub(super) fn draw(
    slices: Slices,
    nesting: &[Option<u64>],
    last_ns: i64,
    canvas: &mut impl Canvas,
) -> io::Result<()> {
    let open = nesting.iter().map(|&nesting| Open { nesting, ..Open::default() }).collect();
    let mut sweep = Sweep { canvas, open, ends: BinaryHeap::new() };
    slices.drain(|slice, details| {
        let (start_ns, end_ns) = (slice.start_ns.min(last_ns), slice.end_ns.0.min(last_ns));
        sweep.end_until(start_ns)?;
        let lane = sweep.place(slice.track as usize, end_ns)?;
        sweep.canvas.begin(lane, start_ns, details)
    })?;
    sweep.end_until(last_ns)
}

impl<C: Canvas> Sweep<'_, C> {
    /// Finds room for a slice that starts now.
    fn place(&mut self, track: usize, end_ns: i64) -> io::Result<u64> {
        let open = &mut self.open[track];
        let nests =
            open.stack.len() < DEEPEST && open.stack.last().is_none_or(|&end| end_ns <= end);
        let lane = if let Some(lane) = open.nesting.filter(|_| nests) {
            open.stack.push(end_ns);
            lane
        } else if let Some(Reverse(lane)) = open.free_lanes.pop() {
            lane
        } else {
            self.canvas.lane(track)?
        };
        self.ends.push(Reverse((end_ns, track, lane)));
        Ok(lane)
    }

    fn end_until(&mut self, time_ns: i64) -> io::Result<()> {
        while let Some(&Reverse((end_ns, track, lane))) = self.ends.peek()
            && end_ns <= time_ns
        {
            self.ends.pop();
            self.canvas.end(lane, end_ns)?;
            let open = &mut self.open[track];
            if open.nesting == Some(lane) {
                open.stack.pop();
            } else {
                open.free_lanes.push(Reverse(lane));
            }
        }
        Ok(())
    }
}
