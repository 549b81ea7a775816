//! How long a device was busy: the union of its kernels and copies.

use serde::{Deserialize, Serialize};

use crate::explain::Timeline;

/// How a device spent the time from the start of its first work to the end of its last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Usage {
    /// At least one kernel or copy ran.
    pub busy_ns: u64,
    /// Nothing ran, and recording was on.
    pub idle_ns: u64,
    /// Nothing is known to have run, but recording was off, or had gone on since the last work.
    pub unrecorded_ns: u64,
}

impl Usage {
    pub(crate) fn of(Timeline { start_ns, end_ns, wall, .. }: &Timeline) -> Self {
        let unrecorded_ns = end_ns.abs_diff(*start_ns) - wall.total_ns();
        Self { busy_ns: wall.busy_ns(), idle_ns: wall.idle_ns(), unrecorded_ns }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use wavetap_trace::schema::{CopyRow, KernelRow, RecordingSpanRow};
    use wavetap_trace::{Trace, TraceWriter};

    use super::*;
    use crate::Analysis;

    /// A device, a start and an end, and whether it is a copy.
    type Work = (i64, (i64, i64), bool);

    fn interval() -> impl Strategy<Value = (i64, i64)> {
        (-100..100i64, 0..25i64).prop_map(|(start, length)| (start, start + length))
    }

    /// Looks at every nanosecond of the window.
    fn naive(work: &[(i64, i64)], spans: &[(i64, i64)]) -> Usage {
        let holds = |set: &[(i64, i64)], at| set.iter().any(|&(from, to)| from <= at && at < to);
        let first = work.iter().map(|work| work.0).min().unwrap_or(0);
        let last = work.iter().map(|work| work.1).max().unwrap_or(0);
        let mut usage = Usage::default();
        for at in first..last {
            let before = work.iter().map(|work| work.1).filter(|&end| end <= at).max();
            let next = work.iter().map(|work| work.0).filter(|&start| start > at).min();
            let resumes = |&at: &i64| holds(spans, at) && !holds(spans, at - 1);
            let resumed = before.zip(next).and_then(|(from, to)| (from + 1..=to).rfind(resumes));
            match (holds(work, at), holds(spans, at) && resumed.is_none_or(|it| at < it)) {
                (true, _) => usage.busy_ns += 1,
                (false, true) => usage.idle_ns += 1,
                (false, false) => usage.unrecorded_ns += 1,
            }
        }
        usage
    }

    /// Of each device, which a plain and an explained analysis must agree on.
    fn usages(parts: &[Vec<Work>], spans: &[(i64, i64)]) -> Vec<(i64, Usage)> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("work.wavetap");
        let mut writer = TraceWriter::create(&path).unwrap();
        for &(start_ns, end_ns) in spans {
            let span = RecordingSpanRow { start_ns, end_ns: Some(end_ns), ..Default::default() };
            writer.push(&span).unwrap();
        }
        for part in parts {
            for &(device, (start_ns, end_ns), is_copy) in part {
                let [device, start_ns, end_ns] = [device, start_ns, end_ns].map(Some);
                match is_copy {
                    true => {
                        writer.push(&CopyRow { device, start_ns, end_ns, ..Default::default() })
                    }
                    _ => writer.push(&KernelRow { device, start_ns, end_ns, ..Default::default() }),
                }
                .unwrap();
            }
            writer.flush().unwrap();
        }
        writer.finish().unwrap();
        let trace = Trace::open(path).unwrap();
        let [plain, explained] = [Analysis::of(&trace), Analysis::explained(&trace).map(|it| it.0)]
            .map(|it| Vec::from_iter(it.unwrap().devices.iter().map(|it| (it.device, it.usage))));
        assert_eq!(plain, explained);
        plain
    }

    proptest! {
        #![proptest_config(crate::seeded(48))]

        #[test]
        fn the_union_equals_a_naive_one(
            parts in vec(vec((0..2i64, interval(), any::<bool>()), 0..15), 0..4),
            spans in vec(interval(), 1..8),
        ) {
            let expected = (0..2).filter_map(|device| {
                let work = parts.iter().flatten().filter(|work| work.0 == device);
                let work: Vec<_> = work.map(|work| work.1).collect();
                (!work.is_empty()).then(|| (device, naive(&work, &spans)))
            });
            prop_assert_eq!(usages(&parts, &spans), Vec::from_iter(expected));
        }
    }

    #[test]
    fn the_widest_interval_does_not_overflow() {
        assert_eq!(usages(&[vec![(0, (i64::MIN, i64::MAX), false)]], &[])[0].1.busy_ns, u64::MAX);
    }
}
