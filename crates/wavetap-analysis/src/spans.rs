//! A small set of instants, such as when recording was on.

/// Disjoint half-open intervals in ascending order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spans(Vec<(i64, i64)>);

impl Spans {
    /// The union of `intervals`.
    pub(crate) fn new(mut intervals: Vec<(i64, i64)>) -> Self {
        intervals.retain(|(start, end)| start < end);
        intervals.sort_unstable();
        intervals.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1;
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Self(intervals)
    }

    /// The first start of a span after `time_ns`, or else the greatest time.
    pub(crate) fn next_start_ns(&self, time_ns: i64) -> i64 {
        self.0.get(self.0.partition_point(|span| span.0 <= time_ns)).map_or(i64::MAX, |span| span.0)
    }

    /// The last start of a span up to `time_ns`.
    pub(crate) fn last_start_ns(&self, time_ns: i64) -> Option<i64> {
        self.0[..self.0.partition_point(|span| span.0 <= time_ns)].last().map(|span| span.0)
    }

    /// How much of `start_ns..end_ns` lies in the set.
    #[inline]
    pub(crate) fn overlap_ns(&self, start_ns: i64, end_ns: i64) -> u64 {
        match self.0[..] {
            [(from, to)] if from <= start_ns && end_ns <= to => end_ns.abs_diff(start_ns),
            _ => self.search(start_ns, end_ns),
        }
    }

    fn search(&self, start_ns: i64, end_ns: i64) -> u64 {
        let first = self.0.partition_point(|span| span.1 <= start_ns);
        let overlapping = self.0[first..].iter().take_while(|span| span.0 < end_ns);
        overlapping.map(|span| span.1.min(end_ns).abs_diff(span.0.max(start_ns))).sum()
    }
}
