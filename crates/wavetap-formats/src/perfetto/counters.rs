//! Counter tracks: a level for each counted kernel, and a point for each sample.

use std::io::{self, Write};

use foldhash::HashMap;
use wavetap_analysis::Clocks;
use wavetap_analysis::counters::{CounterId, CounterInfo, Readings, for_each_sample};
use wavetap_trace::Trace;
use wavetap_trace::schema::SAMPLES;

use super::packets::{Packets, Scope};
use super::tracks::Tracks;
use crate::Error;
use crate::timeline::known;

/// Writes the tracks and their values. Perfetto sorts those by time itself.
pub(super) fn write<W: Write>(
    trace: &Trace,
    clocks: &Clocks,
    tracks: &mut Tracks,
    packets: &mut Packets<W>,
) -> Result<(), Error> {
    let mut counters = Counters { clocks, tracks, packets, uuids: HashMap::default() };
    counters.dispatches(trace)?;
    counters.samples(trace)
}

struct Counters<'a, W> {
    clocks: &'a Clocks,
    tracks: &'a mut Tracks,
    packets: &'a mut Packets<W>,
    /// By process, counter and the end of the track's name.
    uuids: HashMap<(i64, CounterId, &'static str), u64>,
}

impl<W: Write> Counters<'_, W> {
    fn dispatches(&mut self, trace: &Trace) -> Result<(), Error> {
        let (readings, dispatches) = Readings::of::<Error>(trace)?;
        // The span of each track's latest level. Its fall to 0 waits, so as not to cut the next.
        let mut levels = HashMap::<u64, (i64, i64)>::default();
        dispatches.for_each(|dispatch| {
            let Some(span) = dispatch.span_ns.filter(|(start, end)| start < end) else {
                return Ok(());
            };
            for reading in &dispatch.readings {
                let counter = &readings.counters[reading.counter];
                let Some(value) = reading.total(counter) else { continue };
                let track = self.track(dispatch.process, dispatch.pid, counter, "")?;
                let (start_ns, mut end_ns) =
                    (self.time(counter, span.0), self.time(counter, span.1));
                match levels.get(&track) {
                    Some(&(from, to)) if (from..=to).contains(&start_ns) => end_ns = end_ns.max(to),
                    Some(&(_, to)) => self.packets.count(track, to, 0.0)?,
                    None => {}
                }
                levels.insert(track, (start_ns, end_ns));
                self.packets.count(track, start_ns, value)?;
            }
            Ok::<_, Error>(())
        })?;
        let mut last: Vec<_> = levels.into_iter().collect();
        last.sort_unstable();
        Ok(last.iter().try_for_each(|&(track, (_, to))| self.packets.count(track, to, 0.0))?)
    }

    fn samples(&mut self, trace: &Trace) -> Result<(), Error> {
        for_each_sample(trace, |sample| {
            let Some(value) = sample.value else { return Ok(()) };
            let time_ns = self.time(sample.counter, sample.time_ns);
            if time_ns < 0 {
                return Err(Error::NegativeTime { table: SAMPLES.name, time_ns });
            }
            let track = self.track(sample.process, sample.pid, sample.counter, " sampled")?;
            Ok(self.packets.count(track, time_ns, value)?)
        })
    }

    fn time(&self, counter: &CounterInfo, time_ns: i64) -> i64 {
        time_ns.saturating_add(self.clocks.offset_ns(&counter.id.host))
    }

    fn track(
        &mut self,
        process: i64,
        pid: Option<i64>,
        CounterInfo { id, unit, .. }: &CounterInfo,
        ending: &'static str,
    ) -> io::Result<u64> {
        let key = (process, id.clone(), ending);
        if let Some(&uuid) = self.uuids.get(&key) {
            return Ok(uuid);
        }
        let (parent, _) = self.tracks.process(id.host.as_deref(), pid, process, self.packets)?;
        let name = format!("GPU {} [{}]{ending}", id.name, known(id.device));
        let uuid = self.packets.track(Scope::Counter { parent, unit: unit.as_deref() }, &name)?;
        self.uuids.insert(key, uuid);
        Ok(uuid)
    }
}
