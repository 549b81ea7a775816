//! The time of a device that findings look at, and how SQL says the same.

use std::ops::RangeInclusive;

use super::{Figure, Finding, Rule};
use crate::Text;
use crate::explain::device::{Swept, Symptoms};
use crate::explain::{Breakdown, Timeline};

/// The steps after warm-up, or all of the device's time if it has no steps or has pauses.
pub(super) struct Scope<'a> {
    pub(super) timeline: &'a Timeline,
    pub(super) symptoms: &'a Symptoms,
    pub(super) worst_wait: &'a Text,
    pub(super) longest_ns: u64,
    pub(super) has_pauses: bool,
    pub(super) wall: Breakdown,
    /// Rows belong to it by their start.
    pub(super) starts_ns: RangeInclusive<i64>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(swept: &'a Swept) -> Self {
        let &Swept { ref timeline, ref symptoms, ref worst_wait, longest_ns, has_pauses } = swept;
        let (wall, starts_ns) = match timeline.steps.as_ref().filter(|_| !has_pauses) {
            Some(steps) => (steps.wall, steps.start_ns..=steps.end_ns.saturating_sub(1)),
            None => (timeline.wall, timeline.start_ns..=timeline.end_ns),
        };
        Self { timeline, symptoms, worst_wait, longest_ns, has_pauses, wall, starts_ns }
    }

    pub(super) fn finding(
        &self,
        rule: Rule,
        at_stake_ns: u64,
        evidence: &[(&str, u64)],
        sql: String,
    ) -> Finding {
        let of_ns = self.wall.total_ns();
        Finding {
            rule,
            host: self.timeline.host.clone(),
            device: self.timeline.device,
            subject: None,
            counter: None,
            at_stake_ns: at_stake_ns.min(of_ns),
            of_ns,
            evidence: evidence.iter().map(|&(name, it)| (name.into(), Figure::Whole(it))).collect(),
            sql,
        }
    }

    /// The condition for rows of the device.
    pub(super) fn on_device(&self) -> String {
        format!("host is {} and device = {}", literal(&self.timeline.host), self.timeline.device)
    }

    /// The condition for rows in the time.
    pub(super) fn in_time(&self) -> String {
        format!("start_ns between {} and {}", self.starts_ns.start(), self.starts_ns.end())
    }
}

/// `text` as an SQL expression, in which every character can be shown on a terminal.
pub(super) fn literal(text: &Text) -> String {
    let Some(text) = text else { return "null".into() };
    let mut sql = String::from("'");
    for character in text.chars() {
        match character {
            '\'' => sql += "''",
            // A shell would take `!` for its history.
            ' '..='~' if character != '!' => sql.push(character),
            _ if character.is_alphanumeric() => sql.push(character),
            _ => sql += &format!("' || char({}) || '", u32::from(character)),
        }
    }
    sql + "'"
}
