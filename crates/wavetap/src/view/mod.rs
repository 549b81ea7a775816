//! Hands a timeline to Perfetto in the user's browser.

mod server;

use std::ops::Range;

use wavetap_analysis::{Clocks, for_each_row};
use wavetap_trace::schema::{ALLOCATIONS, API_CALLS, COPIES, KERNELS, MARKERS, SAMPLES, Table};
use wavetap_trace::{Error, Trace};

pub(crate) use self::server::Server;

/// The tables that fill a browser's memory, and the time of each row.
const EVENTS: [(&Table, &str); 6] = [
    (KERNELS, "start_ns"),
    (COPIES, "start_ns"),
    (API_CALLS, "start_ns"),
    (MARKERS, "start_ns"),
    (ALLOCATIONS, "time_ns"),
    (SAMPLES, "time_ns"),
];

/// A window is chosen from at most this many times.
const SAMPLED: u64 = 1 << 20;

pub(crate) fn events(trace: &Trace) -> u64 {
    EVENTS.iter().map(|(table, _)| trace.rows(table)).sum()
}

/// The stretch of the common clock in which the middle `count` events begin. The middle is past the
/// warm-up. `None` if no event has a time.
pub(crate) fn middle_ns(trace: &Trace, count: u64) -> Result<Option<Range<i64>>, Error> {
    let (clocks, stride) = (Clocks::of(trace)?, events(trace).div_ceil(SAMPLED).max(1));
    let (mut times_ns, mut seen) = (Vec::new(), 0);
    for (table, column) in EVENTS {
        for_each_row(trace, table, &["host", column], |row| {
            if seen % stride == 0 {
                let offset_ns = clocks.offset_ns(&row.text("host"));
                times_ns.extend(row.int(column).map(|time_ns| time_ns.saturating_add(offset_ns)));
            }
            seen += 1;
            Ok::<_, Error>(())
        })?;
    }
    times_ns.sort_unstable();
    let kept = (count / stride).max(1) as usize;
    let middle = &times_ns[times_ns.len().saturating_sub(kept) / 2..];
    let last_ns = middle.get(kept - 1).or(middle.last());
    Ok(middle.first().zip(last_ns).map(|(&first_ns, last_ns)| first_ns..last_ns.saturating_add(1)))
}
