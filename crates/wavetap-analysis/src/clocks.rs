//! The offsets that put all hosts on one time axis.

use foldhash::HashMap;
use wavetap_trace::schema::CLOCKS;
use wavetap_trace::{Error, Trace};

use crate::ranks::Offset;
use crate::row::{Text, collect};

/// The table `clocks`. The last row of a host counts, since better offsets are found later.
#[derive(Debug)]
pub struct Clocks(HashMap<Text, (i64, Option<i64>)>);

impl Clocks {
    /// Reads the table.
    pub fn of(trace: &Trace) -> Result<Self, Error> {
        let offsets = collect(trace, CLOCKS, &["host", "offset_ns", "uncertainty_ns"], |row| {
            (row.text("host"), (row.int("offset_ns").unwrap_or(0), row.int("uncertainty_ns")))
        })?;
        Ok(Self(offsets.into_iter().collect()))
    }

    /// What to add to the times of `host`.
    pub fn offset_ns(&self, host: &Text) -> i64 {
        self.0.get(host).map_or(0, |clock| clock.0)
    }

    /// All its rows, the most certain first. None unless some host has been lined up.
    pub fn refined(&self) -> Vec<Offset> {
        let is_refined = self.0.values().any(|clock| clock.1.is_some());
        let rows =
            self.0.iter().filter(|_| is_refined).map(|(host, &(offset_ns, uncertainty_ns))| {
                Offset { host: host.clone().unwrap_or_default(), offset_ns, uncertainty_ns }
            });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_cached_key(|it| (it.uncertainty_ns.unwrap_or(i64::MAX), it.host.clone()));
        rows
    }
}
