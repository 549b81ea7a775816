//! Durations by domain and name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use wavetap_analysis::counters::Moments;
use wavetap_trace::Trace;

use super::records::Record;
use super::source::Source;
use super::{Domain, Options};
use crate::Error;

/// The durations of at least one event.
#[derive(Clone, Copy, Debug, Default)]
pub struct Durations {
    /// How many there are.
    pub calls: u64,
    /// Their sum.
    pub total_ns: i128,
    /// The shortest.
    pub min_ns: i64,
    /// The longest.
    pub max_ns: i64,
    moments: Moments,
}

impl Durations {
    fn add(&mut self, ns: i64) {
        let (min_ns, max_ns) = if self.calls == 0 { (ns, ns) } else { (self.min_ns, self.max_ns) };
        (self.min_ns, self.max_ns) = (min_ns.min(ns), max_ns.max(ns));
        self.calls += 1;
        self.total_ns += i128::from(ns);
        self.moments.add(ns as f64);
    }

    /// Their mean.
    pub fn mean_ns(&self) -> f64 {
        self.total_ns as f64 / self.calls as f64
    }

    /// The sample standard deviation, which rocprofv3 gives as 0 for one event.
    pub fn stddev_ns(&self) -> f64 {
        self.moments.stddev().unwrap_or(0.0)
    }

    /// Their share of `total_ns`.
    pub fn percent_of(&self, total_ns: i128) -> f64 {
        if total_ns == 0 { 0.0 } else { 100.0 * self.total_ns as f64 / total_ns as f64 }
    }
}

/// The statistics of the domains that share a file.
#[derive(Clone, Debug)]
pub struct DomainStatistics {
    /// Such as `HIP_API`.
    pub name: &'static str,
    /// Of all its events.
    pub all: Durations,
    /// By name, the largest total first.
    pub operations: Vec<(String, Durations)>,
    pub(super) domain: Domain,
}

#[derive(Default)]
pub(super) struct Tally(BTreeMap<Domain, (Durations, HashMap<String, Durations>)>);

impl Tally {
    pub(super) fn add(&mut self, record: &Record) {
        if !is_timed(record.domain) {
            return;
        }
        let ns = record.stamp.end_ns.saturating_sub(record.stamp.start_ns);
        let (all, by_name) = self.0.entry(record.domain.file()).or_default();
        all.add(ns);
        match by_name.get_mut(record.name) {
            Some(durations) => durations.add(ns),
            None => by_name.entry(record.name.into()).or_default().add(ns),
        }
    }

    pub(super) fn finish(self) -> Vec<DomainStatistics> {
        let domains = self.0.into_iter().map(|(domain, (all, by_name))| {
            let mut operations: Vec<_> = by_name.into_iter().collect();
            operations.sort_by(|(a, of_a), (b, of_b)| {
                (Reverse(of_a.total_ns), a).cmp(&(Reverse(of_b.total_ns), b))
            });
            DomainStatistics { name: domain.title(), all, operations, domain }
        });
        domains.collect()
    }
}

fn is_timed(domain: Domain) -> bool {
    !matches!(domain, Domain::Counters | Domain::PcHostTrap | Domain::PcStochastic)
}

/// The statistics of the chosen domains that have events, over all processes.
pub fn statistics(trace: &Trace, options: &Options) -> Result<Vec<DomainStatistics>, Error> {
    let (mut options, mut tally) = (options.clone(), Tally::default());
    options.domains.retain(|&domain| is_timed(domain));
    Source::read(trace, &options, &mut |_, record| {
        tally.add(record);
        Ok(())
    })?;
    Ok(tally.finish())
}
