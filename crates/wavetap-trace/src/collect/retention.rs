//! `--max-size` and `--keep-last`: which rows of an epoch are written, and how long they stay.
//!
//! The limits fall on events. Rows that describe the run stay, since later events refer to them.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use parquet::errors::Result;
use serde::{Deserialize, Serialize};

use super::tables::Tables;
use crate::encode::encode_part;
use crate::schema::{LOSSES, OMISSIONS, OmissionRow, Table};
use crate::{Batch, Names};

/// Of a capped trace, this much is kept for the rows that say what it lacks.
const VERDICT_BYTES: u64 = 8 << 10;
/// Old rows go in about this many steps, which bounds the ledger in the checkpoint.
const STEPS: u32 = 32;
const OVER_THE_CAP: &str = "the trace had reached --max-size";

/// What one recorder may keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// The most that its files may take, apart from its journal. At least [`Self::MIN_BYTES`].
    pub max_bytes: Option<u64>,
    /// Events that ended this long before the latest are removed.
    pub keep_last: Option<Duration>,
}

impl Limits {
    /// An empty trace, its processes and its verdict fit in this.
    pub const MIN_BYTES: u64 = 64 << 10;
}

/// What `losses` calls the rows of a table of events. `None` for a table that describes the run.
pub(crate) fn event_noun(table: &Table) -> Option<&'static str> {
    Some(match table.name {
        "api_calls" => "calls",
        "counters" => "counter values",
        "samples" => "counter samples",
        name @ ("markers" | "kernels" | "copies" | "allocations" | "collectives") => name,
        name @ ("cpu_samples" | "pc_samples") => name,
        _ => return None,
    })
}

/// Some first rows of a batch, encoded.
pub(super) struct Encoded<'a> {
    pub(super) batch: &'a Batch,
    rows: usize,
    pub(super) bytes: Vec<u8>,
}

/// Consecutive epochs whose events are removed together.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Stretch {
    last_epoch: u64,
    /// The recorder's latest time after the first of them, and after the last.
    first_ns: i64,
    latest_ns: i64,
    bytes: u64,
    /// By noun.
    rows: BTreeMap<String, u64>,
}

/// The limits, and the ledger that holds a recorder to them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Retention {
    pub(super) limits: Limits,
    bytes: u64,
    /// No more events are written.
    pub(super) is_full: bool,
    /// The events of this epoch and those before it no longer count, even if their parts linger.
    pub(super) expired_epoch: u64,
    stretches: VecDeque<Stretch>,
    latest_ns: i64,
    /// How many events were removed for their age, and the latest time of any.
    aged: Option<(u64, i64)>,
    /// By kind and reason. They are written last, since a part for each epoch would pass the cap.
    losses: BTreeMap<String, BTreeMap<String, Option<u64>>>,
}

impl Retention {
    /// `bytes` are taken already.
    pub(super) fn new(limits: Limits, bytes: u64) -> Self {
        Self { limits, bytes, ..Self::default() }
    }

    pub(super) fn lose(&mut self, kind: &str, count: Option<u64>, reason: &str) {
        let reasons = self.losses.entry(kind.into()).or_default();
        let total = reasons.entry(reason.into()).or_insert(Some(0));
        *total = total.zip(count).map(|(total, count)| total.saturating_add(count));
    }

    /// Gives the parts of an epoch, and enters them in the ledger. Events age only if `now_ns`
    /// vouches for their times.
    pub(super) fn admit<'a>(
        &mut self,
        tables: &'a Tables,
        epoch: u64,
        now_ns: Option<i64>,
    ) -> Result<Vec<Encoded<'a>>> {
        let batches = tables.batches.iter().filter(|batch| !batch.is_empty());
        let (events, others): (Vec<_>, Vec<_>) =
            batches.partition(|batch| event_noun(batch.table()).is_some());
        let mut others = encode(&others, 1.0, &tables.names)?;
        others.retain(|part| self.takes_description(part));
        if let (Some(now_ns), Some(window)) = (now_ns, self.limits.keep_last) {
            let times =
                events.iter().flat_map(|it| it.greatest(&["start_ns", "end_ns", "time_ns"]));
            self.latest_ns = times.map(|ns| ns.min(now_ns)).fold(self.latest_ns, i64::max);
            self.age(window);
        }
        let events = self.fit(&events, &tables.names)?;
        self.enter(&events, epoch);
        others.extend(events);
        Ok(others)
    }

    fn takes_description(&mut self, part: &Encoded<'_>) -> bool {
        let (table, bytes) =
            (part.batch.table(), self.bytes.saturating_add(part.bytes.len() as u64));
        let fits = [LOSSES.index, OMISSIONS.index].contains(&table.index)
            || self.limits.max_bytes.is_none_or(|max| bytes.saturating_add(VERDICT_BYTES) <= max);
        if fits {
            self.bytes = bytes;
        } else {
            self.lose(&format!("rows of {}", table.name), Some(part.rows as u64), OVER_THE_CAP);
        }
        fits
    }

    fn age(&mut self, window: Duration) {
        let oldest_ns = self.latest_ns.saturating_sub(nanoseconds(window));
        while let Some(stretch) = self.expire_if(|stretch| stretch.latest_ns < oldest_ns) {
            let before = self.aged.map_or(0, |(rows, _)| rows);
            let rows = stretch.rows.into_values().fold(before, u64::saturating_add);
            self.aged = Some((rows, stretch.latest_ns));
        }
    }

    fn expire_if(&mut self, is_due: impl FnOnce(&mut Stretch) -> bool) -> Option<Stretch> {
        let stretch = self.stretches.pop_front_if(is_due)?;
        self.bytes = self.bytes.saturating_sub(stretch.bytes);
        self.expired_epoch = stretch.last_epoch;
        Some(stretch)
    }

    /// Encodes as many of the events as the cap allows, and counts the rest.
    fn fit<'a>(&mut self, events: &[&'a Batch], names: &Names) -> Result<Vec<Encoded<'a>>> {
        let mut share = if self.is_full { 0.0 } else { 1.0 };
        let mut parts = encode(events, share, names)?;
        let Some(max_bytes) = self.limits.max_bytes else { return Ok(parts) };
        // The rest is for the processes and threads that are still to end.
        let budget = (max_bytes - max_bytes / 64).saturating_sub(2 * VERDICT_BYTES);
        // A flight recorder would rather lose its oldest events than its latest.
        while self.bytes.saturating_add(size(&parts)) > budget
            && let Some(stretch) = self.expire_if(|_| true)
        {
            stretch.rows.iter().for_each(|(noun, &rows)| self.lose(noun, Some(rows), OVER_THE_CAP));
        }
        let room = budget.saturating_sub(self.bytes);
        while size(&parts) > room {
            share *= 0.9 * room as f64 / size(&parts) as f64;
            parts = encode(events, share, names)?;
        }
        self.is_full |= room == 0 || (share < 1.0 && self.limits.keep_last.is_none());
        for batch in events {
            if let (Some(noun), cut @ 1..) =
                (event_noun(batch.table()), batch.len() - rows_of(batch, share))
            {
                self.lose(noun, Some(cut as u64), OVER_THE_CAP);
            }
        }
        Ok(parts)
    }

    fn enter(&mut self, events: &[Encoded<'_>], epoch: u64) {
        self.bytes = self.bytes.saturating_add(size(events));
        let Some(window) = self.limits.keep_last.filter(|_| !events.is_empty()) else { return };
        let (latest_ns, max_bytes) = (self.latest_ns, self.limits.max_bytes.unwrap_or(u64::MAX));
        let is_short = |last: &mut Stretch| {
            latest_ns.saturating_sub(last.first_ns) < nanoseconds(window / STEPS)
                && last.bytes < max_bytes / u64::from(STEPS)
        };
        let new = || Stretch { first_ns: latest_ns, ..Stretch::default() };
        let mut stretch = self.stretches.pop_back_if(is_short).unwrap_or_else(new);
        (stretch.last_epoch, stretch.latest_ns) = (epoch, latest_ns);
        stretch.bytes += size(events);
        for part in events {
            let noun = event_noun(part.batch.table()).unwrap_or_default();
            let rows = stretch.rows.entry(noun.into()).or_default();
            *rows = rows.saturating_add(part.rows as u64);
        }
        self.stretches.push_back(stretch);
    }

    /// Adds the rows that say what the limits have cost. No event may follow.
    pub(super) fn account(&mut self, host: &str, tables: &mut Tables) {
        tables.held_losses = None;
        for (kind, reasons) in std::mem::take(&mut self.losses) {
            for (reason, count) in reasons {
                tables.loss(host, None, &kind, count, &reason);
            }
        }
        if let (Some((rows, until_ns)), Some(window)) = (self.aged.take(), self.limits.keep_last) {
            let reason =
                format!("they were older than --keep-last {}", humantime::format_duration(window));
            let row = OmissionRow {
                host: tables.name(host),
                kind: tables.name("records"),
                count: rows.try_into().ok(),
                reason: tables.name(&reason),
                until_ns: Some(until_ns),
            };
            tables.push(&row);
        }
    }
}

fn rows_of(batch: &Batch, share: f64) -> usize {
    (batch.len() as f64 * share) as usize
}

/// The same first share of each batch, so that all tables end at about the same time.
fn encode<'a>(batches: &[&'a Batch], share: f64, names: &Names) -> Result<Vec<Encoded<'a>>> {
    let cut = batches.iter().map(|&batch| (batch, rows_of(batch, share)));
    let parts = cut.filter(|&(_, rows)| rows > 0);
    parts
        .map(|(batch, rows)| Ok(Encoded { batch, rows, bytes: encode_part(batch, rows, names)? }))
        .collect()
}

fn size(parts: &[Encoded<'_>]) -> u64 {
    parts.iter().map(|part| part.bytes.len() as u64).sum()
}

fn nanoseconds(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}
