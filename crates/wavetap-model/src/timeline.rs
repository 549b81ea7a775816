//! Turns ticks into Unix nanoseconds.
//!
//! The system clock is steered by NTP and the ticks are not, so no single rate holds for hours.
//! The mapping is a chain of straight segments that follows the [`Anchor`]s it is shown. It is
//! continuous, never falls, and never changes for a time that has passed. A kernel converted a
//! minute after its launch call therefore still starts after it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::clock::{self, Anchor, Ticks};

/// The mapping bends only once it is this far from the system clock.
const TOLERANCE_NS: i64 = 500;
/// The mapping is settled this far beyond the latest anchor, which is also the shortest stretch
/// that a correction is spread over.
const LEAD_NS: i64 = 1_000_000;
/// Times before the oldest segment kept follow that segment backwards.
const MAX_SEGMENTS: usize = 1024;

/// Nanoseconds per tick, with 32 bits after the point.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Rate(i64);

impl Rate {
    fn between(from: Anchor, to: Anchor) -> Self {
        let ticks = (i128::from(to.ticks.0) - i128::from(from.ticks.0)).max(1);
        let ns = i128::from(to.boot_ns) - i128::from(from.boot_ns);
        Self(((ns << 32) / ticks).clamp(1, i64::MAX.into()) as i64)
    }

    #[inline]
    fn ns(self, ticks: i64) -> i64 {
        ((i128::from(ticks) * i128::from(self.0)) >> 32) as i64
    }

    fn ticks(self, ns: i64) -> i64 {
        ((i128::from(ns) << 32) / i128::from(self.0.max(1))) as i64
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Segment {
    from: Anchor,
    rate: Rate,
}

/// The mapping from one host's ticks to Unix nanoseconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timeline {
    boot_to_unix_ns: i64,
    past: VecDeque<Segment>,
    current: Segment,
    /// The anchor that the current rate was measured up to.
    measured: Anchor,
    settled: Ticks,
}

impl Timeline {
    /// Measures the rate from `since` to now, spinning until that is a millisecond.
    pub fn calibrate(since: Anchor) -> Self {
        loop {
            let now = Anchor::now();
            if now.boot_ns - since.boot_ns >= LEAD_NS {
                return Self::through(since, now, clock::boot_to_unix_ns());
            }
        }
    }

    /// The straight line through two anchors.
    fn through(first: Anchor, second: Anchor, boot_to_unix_ns: i64) -> Self {
        let rate = Rate::between(first, second);
        Self {
            boot_to_unix_ns,
            past: VecDeque::new(),
            current: Segment { from: second, rate },
            measured: second,
            settled: Ticks(second.ticks.0.saturating_add_signed(rate.ticks(LEAD_NS))),
        }
    }

    /// Whether the time of `ticks` is final. If not, [`observe`](Self::observe) a new anchor first.
    pub fn is_settled(&self, ticks: Ticks) -> bool {
        ticks <= self.settled
    }

    /// Follows the system clock up to `anchor`. An anchor that implies a rate a tenth off is
    /// damaged, and ignored.
    pub fn observe(&mut self, anchor: Anchor) {
        let rate = Rate::between(self.measured, anchor);
        if self.is_settled(anchor.ticks)
            || rate.0.abs_diff(self.current.rate.0) > self.current.rate.0.unsigned_abs() / 10
        {
            return;
        }
        let horizon = Ticks(anchor.ticks.0.saturating_add_signed(rate.ticks(LEAD_NS)));
        if anchor.boot_ns.abs_diff(self.boot_ns(anchor.ticks)) > TOLERANCE_NS as u64 {
            let from = Anchor { ticks: self.settled, boot_ns: self.boot_ns(self.settled) };
            let boot_ns = anchor.boot_ns.saturating_add(LEAD_NS).max(from.boot_ns);
            let to = Anchor { ticks: horizon, boot_ns };
            self.past.extend([self.current, Segment { from, rate: Rate::between(from, to) }]);
            self.past.drain(..self.past.len().saturating_sub(MAX_SEGMENTS));
            self.current = Segment { from: to, rate };
            self.measured = anchor;
        }
        self.settled = horizon;
    }

    /// The Unix time of `ticks`, in nanoseconds.
    #[inline]
    pub fn unix_ns(&self, ticks: Ticks) -> i64 {
        self.boot_to_unix(self.boot_ns(ticks))
    }

    /// The Unix time of a reading of `CLOCK_BOOTTIME`, in nanoseconds.
    #[inline]
    pub fn boot_to_unix(&self, boot_ns: i64) -> i64 {
        boot_ns.wrapping_add(self.boot_to_unix_ns)
    }

    /// How many ticks pass in `ns` nanoseconds.
    pub fn ticks_in(&self, ns: i64) -> i64 {
        self.current.rate.ticks(ns)
    }

    /// The time of `ticks` on `CLOCK_BOOTTIME`.
    #[inline(always)]
    pub fn boot_ns(&self, ticks: Ticks) -> i64 {
        let Segment { from, rate } =
            if ticks >= self.current.from.ticks { &self.current } else { self.earlier(ticks) };
        from.boot_ns.wrapping_add(rate.ns(ticks.0.wrapping_sub(from.ticks.0) as i64))
    }

    fn earlier(&self, ticks: Ticks) -> &Segment {
        let later = self.past.partition_point(|segment| segment.from.ticks <= ticks);
        self.past.get(later.saturating_sub(1)).unwrap_or(&self.current)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const TICKS_PER_NS: f64 = 2.6;

    fn anchor(ticks: u64, boot_ns: f64) -> Anchor {
        Anchor { ticks: Ticks(ticks), boot_ns: boot_ns as i64 }
    }

    fn start() -> (Timeline, u64, f64) {
        let (ticks, ns) = (1 << 50, 5e12);
        // The first reading is 40 ns off, so the first rate is 40 ppm off.
        let first = anchor(ticks - 2_600_000, ns - 1e6 + 40.0);
        (Timeline::through(first, anchor(ticks, ns), 0), ticks, ns)
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 64, ..Config::default() })]

        #[test]
        fn follows_a_steered_clock_without_rewriting_the_past(
            steps in prop::collection::vec((2e6..5e9_f64, -200.0..200.0_f64, -30.0..30.0_f64), 1..200),
        ) {
            let (mut timeline, mut ticks, mut ns) = start();
            let mut converted = Vec::new();
            for (elapsed_ns, ppm, jitter_ns) in steps {
                let step = (elapsed_ns * TICKS_PER_NS) as u64;
                ticks += step;
                ns += elapsed_ns * (1.0 + ppm / 1e6);
                timeline.observe(anchor(ticks, ns + jitter_ns));
                let error_ns = (timeline.unix_ns(Ticks(ticks)) - ns as i64).abs();
                prop_assert!(error_ns < 1_000, "{error_ns} ns off");
                for at in [ticks - step / 2, ticks].map(Ticks) {
                    converted.push((at, timeline.unix_ns(at)));
                }
            }
            prop_assert!(converted.is_sorted_by_key(|&(_, ns)| ns));
            for (at, ns) in converted {
                prop_assert_eq!(timeline.unix_ns(at), ns);
            }
        }
    }

    #[test]
    fn a_damaged_anchor_changes_nothing() {
        let (mut timeline, ticks, ns) = start();
        let later = Ticks(ticks + 26_000_000);
        let before = timeline.unix_ns(later);
        timeline.observe(anchor(u64::MAX, ns));
        timeline.observe(anchor(later.0, -1e18));
        assert_eq!(timeline.unix_ns(later), before);
        assert!(!timeline.is_settled(later));
    }

    #[test]
    fn agrees_with_the_system_clock() {
        let unix_now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64;
        let mut timeline = Timeline::calibrate(Anchor::now());
        let (before, ticks, after) = (unix_now(), Ticks::now(), unix_now());
        timeline.observe(Anchor::now());
        assert!((before - 10_000..after + 10_000).contains(&timeline.unix_ns(ticks)));
    }
}
