//! Finds the iteration in the order of a stream's kernels and copies, where no marker names it.
//!
//! Each piece of work gets a *context*: a hash of its name and of those of the few before it. A
//! context that occurs once in an iteration comes back at a steady distance, and the greatest such
//! distance is the iteration's length; shorter ones are its layers.

use foldhash::HashMap;

use super::events::{Event, NO_ID};

/// How often the distance must recur.
const MIN_REPEATS: u64 = 3;
/// Contexts past this many are ignored. A sequence with more hardly repeats.
const MAX_CONTEXTS: usize = 1 << 15;

/// Follows a stream.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cursor {
    /// How much work came before.
    pub(super) index: u64,
    /// 16 bits for each of the last four.
    history: u64,
    correlation: Option<i64>,
}

impl Cursor {
    /// Moves past `work`, and gives its context, unless it goes on with a graph's launch.
    pub(super) fn pass(&mut self, work: &Event) -> Option<u64> {
        let is_new = work.correlation == NO_ID || self.correlation != Some(work.correlation);
        self.correlation = Some(work.correlation);
        self.history = self.history << 16 | u64::from(work.name as u16 & !1 | u16::from(is_new));
        self.index += 1;
        is_new.then_some(self.history)
    }
}

/// Where the steps of a stream begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Period {
    pub(super) context: u64,
    /// The indices of the work in all steps.
    pub(super) first: u64,
    pub(super) end: u64,
}

#[derive(Debug, Default)]
struct Recurrence {
    first: u64,
    last: u64,
    count: u64,
    /// Boyer and Moore's vote for the usual distance, and how often it came up since it leads.
    distance: u64,
    lead: u64,
    repeats: u64,
    /// The sum of the logarithms of the gaps in front, which a few long ones do not sway.
    gaps: u64,
}

#[derive(Debug, Default)]
pub(super) struct Search {
    cursor: Cursor,
    end_ns: i64,
    contexts: HashMap<u64, Recurrence>,
}

/// Iterations may differ by a few kernels.
fn is_near(distance: u64, usual: u64) -> bool {
    distance.abs_diff(usual) <= usual / 16
}

impl Search {
    pub(super) fn add(&mut self, work: &Event) {
        let index = self.cursor.index;
        let gap_ns = if index == 0 { 0 } else { work.start_ns.saturating_sub(self.end_ns) };
        self.end_ns = work.end_ns;
        let Some(context) = self.cursor.pass(work) else { return };
        if self.contexts.len() >= MAX_CONTEXTS && !self.contexts.contains_key(&context) {
            return;
        }
        let seen = self
            .contexts
            .entry(context)
            .or_insert(Recurrence { first: index, ..Default::default() });
        if seen.count > 0 {
            let distance = index - seen.last;
            if is_near(distance, seen.distance) {
                (seen.distance, seen.lead, seen.repeats) =
                    (distance, seen.lead + 1, seen.repeats + 1);
            } else if seen.lead <= 1 {
                (seen.distance, seen.lead, seen.repeats) = (distance, 1, 1);
            } else {
                seen.lead -= 1;
            }
        }
        seen.gaps += u64::from(gap_ns.max(1).ilog2());
        (seen.last, seen.count) = (index, seen.count + 1);
    }

    pub(super) fn period(&self) -> Option<Period> {
        let length = self.cursor.index;
        let steady = self.contexts.iter().filter(|(_, it)| {
            let is_regular = it.repeats >= MIN_REPEATS && 3 * it.repeats >= 2 * (it.count - 1);
            is_regular && it.distance > 1 && 2 * (it.repeats + 1) * it.distance >= length
        });
        let longest = steady.clone().map(|(_, it)| it.distance).max()?;
        // A step begins where the host pauses, or else so that the last ends with the stream.
        let merit = |it: &Recurrence| {
            it.gaps as f64 / it.count as f64 + f64::from(u8::from(it.last + it.distance == length))
        };
        let candidates = steady.filter(|(_, it)| is_near(it.distance, longest));
        let (&context, best) = candidates
            .max_by(|(_, a), (_, b)| merit(a).total_cmp(&merit(b)).then(b.first.cmp(&a.first)))?;
        // The first step lacks the context, which reaches back into the step before.
        let first = best.first.checked_sub(best.distance).unwrap_or(best.first);
        let rest = length - best.last;
        let is_whole = rest >= best.distance || is_near(rest, best.distance);
        Some(Period { context, first, end: best.last + if is_whole { best.distance } else { 0 } })
    }
}
