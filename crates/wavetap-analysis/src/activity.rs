//! When devices were busy: the union of their kernels and copies.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use crate::sorter::{Sorter, Spill, read_step, write_step};
use crate::spans::Spans;

/// How a device spent the time from the start of its first work to the end of its last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Usage {
    /// At least one kernel or copy ran.
    pub busy_ns: u64,
    /// Nothing ran, and recording was on.
    pub idle_ns: u64,
    /// Nothing is known to have run, but recording was off.
    pub unrecorded_ns: u64,
}

/// Work on devices, in any order. The caller numbers the devices.
#[derive(Debug)]
pub(crate) struct Activity(Sorter<Interval>);

#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Interval {
    device: u32,
    start_ns: i64,
    end_ns: i64,
}

impl Spill for Interval {
    fn write(&self, previous: &Self, out: &mut impl Write) -> io::Result<()> {
        write_step(out, previous.device.into(), self.device.into())?;
        write_step(out, previous.end_ns, self.start_ns)?;
        write_step(out, self.start_ns, self.end_ns)
    }

    fn read(previous: &Self, input: &mut impl Read) -> io::Result<Self> {
        let device = read_step(input, previous.device.into())? as u32;
        let start_ns = read_step(input, previous.end_ns)?;
        Ok(Self { device, start_ns, end_ns: read_step(input, start_ns)? })
    }
}

impl Activity {
    pub(crate) fn new(budget_bytes: usize) -> Self {
        Self(Sorter::new(budget_bytes))
    }

    /// `end_ns` is not before `start_ns`.
    #[inline]
    pub(crate) fn add(&mut self, device: u32, start_ns: i64, end_ns: i64) -> io::Result<()> {
        self.0.push(Interval { device, start_ns, end_ns })
    }

    /// Takes in `other`, whose device `n` is `numbers[n]` here.
    pub(crate) fn merge(&mut self, other: Self, numbers: &[u32]) -> io::Result<()> {
        other.0.drain(|work| self.add(numbers[work.device as usize], work.start_ns, work.end_ns))
    }

    /// The usage of each device, given when recording was on for it.
    pub(crate) fn usage(self, recorded: &[&Spans]) -> io::Result<Vec<Usage>> {
        let mut usages = vec![Usage::default(); recorded.len()];
        let mut last = None;
        self.0.drain(|&Interval { device, start_ns, end_ns }| {
            let usage = &mut usages[device as usize];
            let busy_until = match last {
                Some((last_device, busy_until)) if last_device == device => busy_until,
                _ => start_ns,
            };
            if start_ns > busy_until {
                let idle_ns = recorded[device as usize].overlap_ns(busy_until, start_ns);
                usage.idle_ns += idle_ns;
                usage.unrecorded_ns += start_ns.abs_diff(busy_until) - idle_ns;
            }
            if end_ns > busy_until {
                usage.busy_ns += end_ns.abs_diff(start_ns.max(busy_until));
            }
            last = Some((device, end_ns.max(busy_until)));
            Ok(())
        })?;
        Ok(usages)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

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
            match (holds(work, at), holds(spans, at)) {
                (true, _) => usage.busy_ns += 1,
                (false, true) => usage.idle_ns += 1,
                (false, false) => usage.unrecorded_ns += 1,
            }
        }
        usage
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn the_union_equals_a_naive_one_in_memory_on_disk_and_merged(
            work in vec((0..2u32, interval(), any::<bool>()), 0..40),
            spans in vec(interval(), 0..8),
            budget_bytes in prop_oneof![Just(0), 24..400usize, Just(usize::MAX)],
        ) {
            let (mut ours, mut theirs) = (Activity::new(budget_bytes), Activity::new(budget_bytes));
            for &(device, (start, end), here) in &work {
                if here { ours.add(device, start, end)? } else { theirs.add(1 - device, start, end)? }
            }
            ours.merge(theirs, &[1, 0])?;
            let recorded = Spans::new(spans.clone());

            let expected = [0, 1].map(|device| {
                let work: Vec<_> = work.iter().filter(|w| w.0 == device).map(|w| w.1).collect();
                naive(&work, &spans)
            });
            prop_assert_eq!(ours.usage(&[&recorded, &recorded])?, expected);
        }
    }

    #[test]
    fn the_widest_interval_does_not_overflow() {
        let mut activity = Activity::new(0);
        activity.add(0, i64::MIN, i64::MAX).unwrap();
        assert_eq!(activity.usage(&[&Spans::default()]).unwrap()[0].busy_ns, u64::MAX);
    }
}
