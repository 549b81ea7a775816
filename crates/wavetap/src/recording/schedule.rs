//! `--delay`, `--duration`, `--window` and collection periods: moves the job's switch by the clock.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use wavetap_journal::Switch;
use wavetap_model::clock::Anchor;

/// Its instants are times since boot, so that a background collector can carry it on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Schedule {
    start_at: Option<Duration>,
    duration: Option<Duration>,
    /// Since when the switch has been on, whoever moved it.
    on_since: Option<Duration>,
    began: Duration,
    periods: Vec<Period>,
    /// What the periods last asked for.
    is_in_period: bool,
}

/// A pause and then a time of recording, so many times over, or for ever if that is zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Period {
    pub(crate) delay: Duration,
    pub(crate) duration: Duration,
    pub(crate) repeat: u32,
}

/// Recording for `length` in each stretch of `every`, which is longer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub(crate) length: Duration,
    pub(crate) every: Duration,
}

impl Window {
    /// The switch is moved only as often as the journal is read.
    pub(crate) const SHORTEST: Duration = Duration::from_millis(100);

    /// The first window, after `delay`, and all others. With `unix_now`, they open at multiples of
    /// `every` in Unix time.
    fn periods_from(self, delay: Duration, unix_now: Option<Duration>) -> [Period; 2] {
        let wait_ns = unix_now.map_or(0, |now| {
            let earliest_ns = now.as_nanos() + delay.as_nanos();
            earliest_ns.next_multiple_of(self.every.as_nanos()) - earliest_ns
        });
        let delay = delay.saturating_add(Duration::from_nanos_u128(wait_ns));
        let first = Period { delay, duration: self.length, repeat: 1 };
        [first, Period { delay: self.every - self.length, repeat: 0, ..first }]
    }
}

/// Whether `periods`, one after the other, record at `elapsed`.
fn is_in_period(periods: &[Period], elapsed: Duration) -> bool {
    let mut rest_ns = elapsed.as_nanos();
    for Period { delay, duration, repeat } in periods {
        let cycle_ns = (delay.as_nanos() + duration.as_nanos()).max(1);
        let all_ns = cycle_ns.saturating_mul((*repeat).into());
        if *repeat == 0 || rest_ns < all_ns {
            return !duration.is_zero() && rest_ns % cycle_ns >= delay.as_nanos();
        }
        rest_ns -= all_ns;
    }
    false
}

impl Schedule {
    /// Counts from now.
    pub(super) fn new(
        delay: Option<Duration>,
        duration: Option<Duration>,
        periods: &[Period],
    ) -> Self {
        let start_at = delay.and_then(|delay| since_boot().checked_add(delay));
        // A first period may be over before the first tick.
        let (is_in_period, periods) = (is_in_period(periods, Duration::ZERO), periods.into());
        Self { start_at, duration, began: since_boot(), periods, is_in_period, on_since: None }
    }

    /// Likewise. The recorders of a job start at different moments, so they go by Unix time. Those,
    /// and one with a `delay`, must begin with recording off.
    pub(super) fn of_window(window: Window, delay: Option<Duration>, is_of_job: bool) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok().filter(|_| is_of_job);
        let periods = window.periods_from(delay.unwrap_or_default(), now);
        Self { is_in_period: delay.is_none() && !is_of_job, ..Self::new(None, None, &periods) }
    }

    pub(crate) fn tick(&mut self, switch: Switch<'_>) {
        let now = since_boot();
        if self.start_at.take_if(|start_at| *start_at <= now).is_some() {
            switch.set(true);
        }
        if is_in_period(&self.periods, now.saturating_sub(self.began)) != self.is_in_period {
            self.is_in_period = !self.is_in_period;
            switch.set(self.is_in_period);
        }
        self.on_since = switch.position().is_on().then(|| self.on_since.unwrap_or(now));
        let elapsed = self.on_since.map(|since| now.saturating_sub(since));
        if elapsed.zip(self.duration).is_some_and(|(elapsed, limit)| elapsed >= limit) {
            switch.set(false);
            self.on_since = None;
        }
    }
}

/// A bare number is seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    parsed.ok_or("write a time such as 20s, 1.5s, 500ms or 10m".into())
}

fn since_boot() -> Duration {
    Duration::from_nanos(Anchor::now().boot_ns.unsigned_abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_follow_each_other_and_the_last_may_never_end() {
        let period = |delay, duration, repeat| {
            let [delay, duration] = [delay, duration].map(Duration::from_secs);
            Period { delay, duration, repeat }
        };
        let seconds = |periods: &[Period]| -> String {
            let is_on = |second| is_in_period(periods, Duration::from_secs(second));
            (0..14).map(|second| if is_on(second) { '#' } else { '.' }).collect()
        };
        assert_eq!(seconds(&[period(1, 2, 2), period(3, 1, 1)]), ".##.##...#....");
        assert_eq!(seconds(&[period(0, 2, 1), period(2, 1, 0)]), "##..#..#..#..#");
        assert_eq!(seconds(&[period(0, 0, 0)]), "..............");

        let time = Duration::from_secs;
        let window = Window { length: time(2), every: time(5) };
        assert_eq!(seconds(&window.periods_from(time(0), None)), "##...##...##..");
        assert_eq!(seconds(&window.periods_from(time(3), None)), "...##...##...#");
        assert_eq!(seconds(&window.periods_from(time(0), Some(time(1004)))), ".##...##...##.");
        assert_eq!(seconds(&window.periods_from(time(2), Some(time(1004)))), "......##...##.");
    }
}
