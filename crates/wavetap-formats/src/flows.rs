//! Ids for the arrows from a call to the work that it launched.
//!
//! Perfetto joins the slices that share a flow id into a chain. The kernels of a graph launch share
//! a correlation id, and a chain would draw dependencies between them that do not exist. So each
//! piece of work gets an id of its own, and the call carries them all.

use foldhash::HashMap;

/// Correlation ids per page. They are dense, so a launch costs little more than its bit.
const PAGE: i64 = 512;

/// Flow ids from here up belong to work that is not the first of its call.
const FURTHER: u64 = 1 << 63;

/// The launches that have work. All work comes first, then the calls.
#[derive(Default)]
pub(crate) struct Flows {
    /// The page in `launched` for a process and a correlation id divided by [`PAGE`].
    pages: HashMap<(i64, i64), u64>,
    /// A bit per launch, at the position that is the flow id of its first work.
    launched: Vec<u64>,
    /// For launches with more work.
    further: HashMap<u64, Further>,
}

#[derive(Clone, Copy, Default)]
struct Further {
    /// The id that theirs follow.
    base: u64,
    count: u64,
    /// How many of the launch's have been asked for again, the first included.
    given: u64,
}

impl Flows {
    /// The flow id for a kernel or copy.
    #[inline]
    pub(crate) fn work(&mut self, process: i64, correlation_id: i64) -> u64 {
        let next = self.pages.len() as u64;
        let page = *self.pages.entry((process, correlation_id.div_euclid(PAGE))).or_insert(next);
        if page == next {
            self.launched.resize(self.pages.len() * PAGE as usize / 64, 0);
        }
        let first = first_id(page, correlation_id);
        if !set(&mut self.launched, first, true) {
            return first;
        }
        let base = FURTHER | (self.further.len() as u64) << 32;
        let further = self.further.entry(first).or_insert(Further { base, ..Further::default() });
        further.count += 1;
        further.base + further.count
    }

    /// The same ids, for a second pass over all work in any order. Calls may come in between.
    #[inline]
    pub(crate) fn work_again(&mut self, process: i64, correlation_id: i64) -> Option<u64> {
        let first = self.first(process, correlation_id)?;
        let Some(further) = self.further.get_mut(&first) else { return Some(first) };
        further.given += 1;
        Some(if further.given == 1 { first } else { further.base + further.given - 1 })
    }

    /// The flow ids for a call. Of several calls with one correlation id, the first gets them.
    #[inline]
    pub(crate) fn call(
        &mut self,
        process: i64,
        correlation_id: i64,
    ) -> impl Iterator<Item = u64> + use<> {
        let first = self.first(process, correlation_id);
        let first = first.filter(|&first| set(&mut self.launched, first, false));
        let Further { base, count, .. } =
            first.and_then(|first| self.further.get(&first)).copied().unwrap_or_default();
        first.into_iter().chain((0..count).map(move |before| base + before + 1))
    }

    #[inline]
    fn first(&self, process: i64, correlation_id: i64) -> Option<u64> {
        let page = self.pages.get(&(process, correlation_id.div_euclid(PAGE)))?;
        Some(first_id(*page, correlation_id))
    }
}

/// Returns what the bit was.
#[inline]
fn set(bits: &mut [u64], position: u64, value: bool) -> bool {
    let (word, bit) = (&mut bits[position as usize / 64], 1 << (position % 64));
    let was = *word & bit != 0;
    *word = if value { *word | bit } else { *word & !bit };
    was
}

fn first_id(page: u64, correlation_id: i64) -> u64 {
    page * PAGE as u64 + correlation_id.rem_euclid(PAGE) as u64
}
