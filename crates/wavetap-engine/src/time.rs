//! Ticks as nanoseconds, for tools and back ends. The recorder leaves that to the collector.

use std::sync::Mutex;

use wavetap_model::clock::Anchor;
use wavetap_model::{Ticks, Timeline};

use crate::{fork, lock};

/// The rate is measured at first use, from an anchor taken when the engine began.
pub(crate) struct Clock {
    origin: Option<Anchor>,
    timeline: Option<Timeline>,
}

pub(crate) static CLOCK: Mutex<Clock> = Mutex::new(Clock { origin: None, timeline: None });

pub(crate) fn begin() {
    lock(&CLOCK).origin = Some(Anchor::now());
}

fn with_timeline<T>(up_to: Ticks, read: impl FnOnce(&Timeline) -> T) -> T {
    fork::watch();
    let Clock { origin, timeline } = &mut *lock(&CLOCK);
    let timeline =
        timeline.get_or_insert_with(|| Timeline::calibrate(origin.unwrap_or_else(Anchor::now)));
    if !timeline.is_settled(up_to) {
        timeline.observe(Anchor::now());
    }
    read(timeline)
}

/// The Unix time of `ticks`, in nanoseconds.
pub fn unix_ns(ticks: Ticks) -> i64 {
    with_timeline(ticks, |timeline| timeline.unix_ns(ticks))
}

/// The time of `ticks` on `CLOCK_BOOTTIME`, in nanoseconds.
pub fn boot_ns(ticks: Ticks) -> i64 {
    with_timeline(ticks, |timeline| timeline.boot_ns(ticks))
}

/// The instant `ns` nanoseconds after `ticks`; before it, if negative.
pub fn add_ns(ticks: Ticks, ns: i64) -> Ticks {
    Ticks(ticks.0.saturating_add_signed(with_timeline(ticks, |timeline| timeline.ticks_in(ns))))
}
