//! The clock that stamps events.
//!
//! Events carry raw [`Ticks`], since reading the time-stamp counter costs less than half of a
//! `clock_gettime`. A [`Timeline`](crate::Timeline) turns them into nanoseconds later.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

/// A reading of the host's [`Source`]. Zero stands for "unknown".
#[repr(transparent)]
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Ticks(pub u64);

impl Ticks {
    /// No reading.
    pub const UNKNOWN: Self = Self(0);

    /// Reads the clock.
    #[inline(always)]
    pub fn now() -> Self {
        #[cfg(target_arch = "x86_64")]
        if SOURCE.load(Relaxed) == Source::TimeStampCounter as u8 {
            // SAFETY: every x86-64 processor has the instruction.
            return Self(unsafe { std::arch::x86_64::_rdtsc() });
        }
        Self::now_otherwise()
    }

    #[cold]
    #[inline(never)]
    fn now_otherwise() -> Self {
        match Source::current() {
            Source::TimeStampCounter if cfg!(target_arch = "x86_64") => Self::now(),
            _ => Self(read_ns(libc::CLOCK_BOOTTIME) as u64),
        }
    }

    /// `None` for [`Ticks::UNKNOWN`].
    pub fn known(self) -> Option<Self> {
        (self != Self::UNKNOWN).then_some(self)
    }
}

/// What [`Ticks`] count. All processes of a recording use the collector's choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The processor's time-stamp counter.
    TimeStampCounter = 1,
    /// Nanoseconds of `CLOCK_BOOTTIME`.
    ClockGettime = 2,
}

static SOURCE: AtomicU8 = AtomicU8::new(0);

impl Source {
    /// The source of this process: the one selected, else the best that the machine has.
    #[inline]
    pub fn current() -> Self {
        match SOURCE.load(Relaxed) {
            1 => Self::TimeStampCounter,
            2 => Self::ClockGettime,
            _ => Self::detect(),
        }
    }

    /// Makes this the source of the process. Call it before the first reading.
    pub fn select(self) {
        SOURCE.store(self as u8, Relaxed);
    }

    #[cold]
    fn detect() -> Self {
        let source = if counter_is_usable() { Self::TimeStampCounter } else { Self::ClockGettime };
        source.select();
        source
    }
}

/// The counter must run at one rate in every power state, and agree between cores. The kernel
/// tests the latter, and takes `tsc` off its list when it fails.
#[cfg(target_arch = "x86_64")]
fn counter_is_usable() -> bool {
    use std::arch::x86_64::__cpuid;
    const POWER_LEAF: u32 = 0x8000_0007;
    const INVARIANT: u32 = 1 << 8;
    const SOURCES: &str = "/sys/devices/system/clocksource/clocksource0/available_clocksource";

    __cpuid(0x8000_0000).eax >= POWER_LEAF
        && __cpuid(POWER_LEAF).edx & INVARIANT != 0
        && std::fs::read_to_string(SOURCES)
            .map_or(true, |names| names.split_whitespace().any(|name| name == "tsc"))
}

#[cfg(not(target_arch = "x86_64"))]
fn counter_is_usable() -> bool {
    false
}

/// One instant, on our clock and on `CLOCK_BOOTTIME`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    /// The instant in ticks.
    pub ticks: Ticks,
    /// The instant in nanoseconds since boot.
    pub boot_ns: i64,
}

impl Anchor {
    /// Reads both clocks. The tightest of a few tries wins, as any one may be interrupted.
    pub fn now() -> Self {
        let bracketed = |_| {
            let (before, boot_ns, after) =
                (Ticks::now(), read_ns(libc::CLOCK_BOOTTIME), Ticks::now());
            let width = after.0.wrapping_sub(before.0);
            (width, Self { ticks: Ticks(before.0.wrapping_add(width / 2)), boot_ns })
        };
        let [first, rest @ ..]: [_; 4] = std::array::from_fn(bracketed);
        rest.into_iter().fold(first, |best, next| if next.0 < best.0 { next } else { best }).1
    }
}

/// What to add to nanoseconds since boot to get Unix nanoseconds, at this moment.
pub(crate) fn boot_to_unix_ns() -> i64 {
    // An interruption between the two reads can only make the difference smaller.
    let difference = |_| read_ns(libc::CLOCK_REALTIME) - read_ns(libc::CLOCK_BOOTTIME);
    (0..4).map(difference).fold(i64::MIN, i64::max)
}

fn read_ns(clock: libc::clockid_t) -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}
