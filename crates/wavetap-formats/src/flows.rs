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

/// The launches whose work has been seen. All work comes first, then the calls.
#[derive(Default)]
pub(crate) struct Flows {
    /// The page in `launched` for a process and a correlation id divided by [`PAGE`].
    pages: HashMap<(i64, i64), u64>,
    /// A bit per launch, at the position that is the flow id of its first work.
    launched: Vec<u64>,
    /// For launches with more work: the id that the further ones follow, and their count.
    further: HashMap<u64, (u64, u64)>,
}

impl Flows {
    /// The flow id for a kernel or copy.
    pub(crate) fn work(&mut self, process: i64, correlation_id: i64) -> u64 {
        let next = self.pages.len() as u64;
        let page = *self.pages.entry((process, correlation_id.div_euclid(PAGE))).or_insert(next);
        self.launched.resize(self.pages.len() * PAGE as usize / 64, 0);
        let first = first_id(page, correlation_id);
        if !self.set(first, true) {
            return first;
        }
        let base = FURTHER | (self.further.len() as u64) << 32;
        let (base, count) = self.further.entry(first).or_insert((base, 0));
        *count += 1;
        *base + *count
    }

    /// The flow ids for a call. Of several calls with one correlation id, the first gets them.
    pub(crate) fn call(
        &mut self,
        process: i64,
        correlation_id: i64,
    ) -> impl Iterator<Item = u64> + use<> {
        let page = self.pages.get(&(process, correlation_id.div_euclid(PAGE)));
        let first = page.map(|&page| first_id(page, correlation_id));
        let first = first.filter(|&first| self.set(first, false));
        let (base, count) =
            first.and_then(|first| self.further.get(&first)).copied().unwrap_or((0, 0));
        first.into_iter().chain(base + 1..=base + count)
    }

    /// Returns what the bit was.
    fn set(&mut self, position: u64, value: bool) -> bool {
        let (word, bit) = (&mut self.launched[position as usize / 64], 1 << (position % 64));
        let was = *word & bit != 0;
        *word = if value { *word | bit } else { *word & !bit };
        was
    }
}

fn first_id(page: u64, correlation_id: i64) -> u64 {
    page * PAGE as u64 + correlation_id.rem_euclid(PAGE) as u64
}
