//! Finished ranges, which come by the million, gathered so that they join their table by columns.

use super::process::{Open, Owner, Rest};
use super::tables::Tables;
use crate::Name;
use crate::schema::{MARKERS, MarkerRow};

/// So few stay in the first-level cache.
const MOST: usize = 256;

/// The thread, runtime, domain and kind.
type Shared = (u32, Option<Name>, Option<Name>, Option<Name>);

/// Consecutive rows of `markers` that differ only in name, times and depth.
pub(super) struct Ranges {
    shared: Shared,
    /// In that order.
    columns: [[i64; MOST]; 4],
    rows: usize,
}

impl Default for Ranges {
    fn default() -> Self {
        Self { shared: Shared::default(), columns: [[0; MOST]; 4], rows: 0 }
    }
}

impl Ranges {
    /// As [`Open::close`], but the row may wait here until [`flush`](Self::flush).
    #[inline(always)]
    pub(super) fn close(
        &mut self,
        open: &Open,
        to: &mut Tables,
        of: Owner,
        end_ns: Option<i64>,
        result: Option<i64>,
    ) {
        match (open.rest, open.name, end_ns, open.external_id) {
            (Rest::Marker { kind, domain, depth }, Some(name), Some(end_ns), None) => {
                let shared = (open.tid, open.runtime, domain, kind);
                if shared != self.shared || self.rows >= MOST {
                    self.flush(to, of);
                    self.shared = shared;
                }
                let end_ns = end_ns.max(open.start_ns);
                let (row, cells) =
                    (self.rows % MOST, [name.index() as i64, open.start_ns, end_ns, depth.into()]);
                (0..4).for_each(|column| self.columns[column][row] = cells[column]);
                self.rows = row + 1;
            }
            _ => {
                self.flush(to, of);
                open.close(to, of, end_ns, result);
            }
        }
    }

    #[inline(always)]
    pub(super) fn flush(&mut self, to: &mut Tables, of: Owner) {
        if self.rows > 0 {
            self.write(to, of);
        }
    }

    fn write(&mut self, to: &mut Tables, Owner { host, pid, process }: Owner) {
        let (tid, runtime, domain, kind) = self.shared;
        let tid = Some(tid.into());
        let like =
            MarkerRow { host, pid, process, tid, runtime, domain, kind, ..Default::default() };
        let rows = std::mem::take(&mut self.rows);
        let [names, starts, ends, depths] = self.columns.each_ref().map(|column| &column[..rows]);
        let varied = [("name", names), ("start_ns", starts), ("end_ns", ends), ("depth", depths)];
        to.batches[MARKERS.index].push_like(&like, &varied);
    }
}
