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
use super::slices::Slice;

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

pub(super) struct Sweep {
    /// No slice has a known time after this.
    last_ns: i64,
    /// By track.
    open: Vec<Open>,
    /// The time, track and lane of each end that is still to be written.
    ends: BinaryHeap<Reverse<(i64, usize, u64)>>,
}

impl Sweep {
    pub(super) fn new(last_ns: i64) -> Self {
        Self { last_ns, open: Vec::new(), ends: BinaryHeap::new() }
    }

    /// Adds a track, and gives its number.
    pub(super) fn add(&mut self, nesting: Option<u64>) -> u32 {
        self.open.push(Open { nesting, ..Open::default() });
        self.open.len() as u32 - 1
    }

    /// Slices come in their order.
    #[inline]
    pub(super) fn draw(
        &mut self,
        slice: Slice,
        details: &[u8],
        canvas: &mut impl Canvas,
    ) -> io::Result<()> {
        let [start_ns, end_ns] = [slice.start_ns, slice.end_ns.0].map(|it| it.min(self.last_ns));
        self.end_until(start_ns, canvas)?;
        let (track, open) = (slice.track as usize, &mut self.open[slice.track as usize]);
        let nests =
            open.stack.len() < DEEPEST && open.stack.last().is_none_or(|&end| end_ns <= end);
        let lane = if let Some(lane) = open.nesting.filter(|_| nests) {
            open.stack.push(end_ns);
            lane
        } else if let Some(Reverse(lane)) = open.free_lanes.pop() {
            lane
        } else {
            canvas.lane(track)?
        };
        self.ends.push(Reverse((end_ns, track, lane)));
        canvas.begin(lane, start_ns, details)
    }

    #[inline]
    pub(super) fn end_until(&mut self, time_ns: i64, canvas: &mut impl Canvas) -> io::Result<()> {
        while let Some(&Reverse((end_ns, track, lane))) = self.ends.peek()
            && end_ns <= time_ns
        {
            self.ends.pop();
            canvas.end(lane, end_ns)?;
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
