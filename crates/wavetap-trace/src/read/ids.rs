//! A set of correlation or dispatch ids.

use foldhash::HashMap;

/// Ids for each page. They are dense within a process, so one costs little more than its bit.
const PAGE: i64 = 256;

/// Correlation or dispatch ids, each with its process.
#[derive(Debug, Default)]
pub struct Ids {
    /// By process, and by id divided by [`PAGE`].
    pages: HashMap<(i64, i64), [u64; PAGE as usize / 64]>,
    /// The least and the greatest id of any process.
    pub(super) bounds: Option<(i64, i64)>,
}

impl Ids {
    /// Adds one.
    pub fn insert(&mut self, process: i64, id: i64) {
        let (page, word, bit) = locate(id);
        self.pages.entry((process, page)).or_default()[word] |= bit;
        let (least, greatest) = self.bounds.unwrap_or((id, id));
        self.bounds = Some((least.min(id), greatest.max(id)));
    }

    /// NULL is in no set.
    pub fn contains(&self, process: i64, id: Option<i64>) -> bool {
        id.map(locate).is_some_and(|(page, word, bit)| {
            self.pages.get(&(process, page)).is_some_and(|page| page[word] & bit != 0)
        })
    }
}

fn locate(id: i64) -> (i64, usize, u64) {
    let place = id.rem_euclid(PAGE) as usize;
    (id.div_euclid(PAGE), place / 64, 1 << (place % 64))
}
