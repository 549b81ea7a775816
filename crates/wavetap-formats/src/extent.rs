//! How far a trace reaches in time.

use std::ops::RangeInclusive;

use wavetap_analysis::Clocks;
use wavetap_trace::schema::{ALLOCATIONS, API_CALLS, COPIES, KERNELS, MARKERS, PROCESSES, SAMPLES};
use wavetap_trace::{Error, Trace};

/// The first and the last time of any process or event, on the common clock.
pub fn extent_ns(trace: &Trace) -> Result<Option<RangeInclusive<i64>>, Error> {
    let clocks = Clocks::of(trace)?;
    let (mut first_ns, mut last_ns) = (i64::MAX, i64::MIN);
    let spans = [PROCESSES, KERNELS, COPIES, API_CALLS, MARKERS]
        .map(|table| (table, &["host", "start_ns", "end_ns"][..]));
    let instants = [ALLOCATIONS, SAMPLES].map(|table| (table, &["host", "time_ns"][..]));
    for (table, columns) in spans.into_iter().chain(instants) {
        for rows in trace.scan(table, columns) {
            let rows = rows?;
            let hosts = rows.texts(0).distinct().iter().cloned().map(Some).chain([None]);
            let offsets_ns: Vec<_> = hosts.map(|host| clocks.offset_ns(&host)).collect();
            for column in 1..columns.len() {
                for (time_ns, host) in rows.ints(column).iter().zip(rows.texts(0).codes()) {
                    let host = host.map_or(offsets_ns.len() - 1, |code| code as usize);
                    if let Some(time_ns) = time_ns.map(|it| it.saturating_add(offsets_ns[host])) {
                        (first_ns, last_ns) = (first_ns.min(time_ns), last_ns.max(time_ns));
                    }
                }
            }
        }
    }
    Ok((first_ns <= last_ns).then_some(first_ns..=last_ns))
}
