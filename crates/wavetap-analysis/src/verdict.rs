//! Whether a trace holds all that happened while recording was on.

use std::collections::{BTreeMap, BTreeSet};

use wavetap_trace::schema::{LOSSES, OMISSIONS};
use wavetap_trace::{Error, JournalState, Trace};

use crate::ranks::Roster;
use crate::row::{Text, for_each_row};

/// The kind of omission that a trace has if it was cut to a window.
pub const CUT_EVENTS: &str = "the events outside a window";

/// The kind of omission that a trace of `record --window` has.
pub const PAUSED_ALLOCATIONS: &str = "allocations and frees between windows";

/// What is missing from a trace.
#[derive(Debug)]
pub struct Verdict {
    /// The rows of `losses`, added up by kind and reason, then the damaged files and missing ranks.
    pub losses: Vec<Loss>,
    /// The rows of `omissions`, added up likewise.
    pub omissions: Vec<Omission>,
    /// Until the journal is folded, the Parquet files hold only a part of the trace.
    pub journal: JournalState,
}

/// Records that are missing for one reason.
#[derive(Debug, PartialEq, Eq)]
pub struct Loss {
    /// What is missing.
    pub kind: Text,
    /// Why.
    pub reason: Text,
    /// How many, if that is known. Rows with and without a count are not added to each other.
    pub count: Option<u64>,
    /// The host and pid of each process concerned.
    pub processes: BTreeSet<(Text, i64)>,
}

/// What was left out on purpose, for one reason.
#[derive(Debug, PartialEq, Eq)]
pub struct Omission {
    /// What.
    pub kind: Text,
    /// Why.
    pub reason: Text,
    /// How many, if that is known.
    pub count: Option<u64>,
}

impl Verdict {
    /// Reads only `losses`, `omissions` and `processes`, so it is quick at any size.
    pub fn of(trace: &Trace) -> Result<Self, Error> {
        let mut losses = BTreeMap::new();
        for_each_row(trace, LOSSES, &["host", "pid", "kind", "count", "reason"], |row| {
            let (kind, reason) = (row.text("kind"), row.text("reason"));
            let count = row.int("count").and_then(|count| u64::try_from(count).ok());
            let key = (kind.clone(), reason.clone(), count.is_none());
            let new = Loss { kind, reason, count: None, processes: BTreeSet::new() };
            let loss = losses.entry(key).or_insert(new);
            loss.count = count.map(|count| count.saturating_add(loss.count.unwrap_or(0)));
            loss.processes.extend(row.int("pid").map(|pid| (row.text("host"), pid)));
            Ok::<_, Error>(())
        })?;
        let damage = trace.damage().iter().map(|damage| Loss {
            kind: Some(
                damage.table.map_or("records".into(), |it| format!("rows of {}", it.name).into()),
            ),
            reason: Some(damage.to_string().into()),
            count: None,
            processes: BTreeSet::new(),
        });
        let roster = Roster::of(trace)?;
        let missing = Some(roster.missing()).filter(|it| !it.is_empty()).map(|missing| {
            let (ranks, all) = (missing.with_noun(), roster.world_size().unwrap_or(0));
            let reason = match trace.journal() {
                JournalState::Recording => format!("{ranks} of {all} did not appear yet"),
                _ => format!("{ranks} of {all} never appeared in this trace"),
            };
            let (kind, reason) = (Some("ranks".into()), Some(reason.into()));
            Loss { kind, reason, count: Some(missing.len()), processes: BTreeSet::new() }
        });
        let losses = losses.into_values().chain(damage).chain(missing).collect();
        let mut omissions = omissions(trace)?;
        omissions.extend(Some(roster.omitted()).filter(|it| !it.is_empty()).map(|omitted| {
            let reason = match roster.recorded() {
                recorded if recorded.is_empty() => "--ranks chose none of the job's".into(),
                recorded => format!("--ranks chose {}", recorded.with_noun()),
            };
            Omission {
                kind: Some(omitted.with_noun().into()),
                reason: Some(reason.into()),
                count: None,
            }
        }));
        Ok(Self { losses, omissions, journal: trace.journal() })
    }

    /// Whether something of this kind was left out on purpose.
    pub fn omits(&self, kind: &str) -> bool {
        self.omissions.iter().any(|omission| omission.kind.as_deref() == Some(kind))
    }

    /// Pauses, omissions and unfinished rows are no loss.
    pub fn is_complete(&self) -> bool {
        self.losses.is_empty() && self.journal == JournalState::Folded
    }
}

fn omissions(trace: &Trace) -> Result<Vec<Omission>, Error> {
    let mut counts = BTreeMap::new();
    for_each_row(trace, OMISSIONS, &["kind", "count", "reason"], |row| {
        let total = counts.entry((row.text("kind"), row.text("reason"))).or_insert(Some(0_u64));
        let count = row.int("count").and_then(|count| u64::try_from(count).ok());
        *total = total.zip(count).map(|(total, count)| total.saturating_add(count));
        Ok::<_, Error>(())
    })?;
    Ok(counts.into_iter().map(|((kind, reason), count)| Omission { kind, reason, count }).collect())
}
