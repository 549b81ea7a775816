//! Kernels that were launched and have not been seen to finish.

use serde::{Deserialize, Serialize};
use wavetap_journal::demangle;

use crate::Name;

/// Longer names are cut in a reason.
const NAME_CHARACTERS: usize = 120;
/// More runtimes than this come only from a damaged journal.
const MOST_RUNTIMES: usize = 64;

/// One process's account of them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Unseen {
    /// For each runtime, the kernels that it announced less those that it reported. It is negative
    /// for one that announces none.
    balances: Vec<(Name, i64)>,
    /// Some of their names, as the process last gave them, one to a line.
    pub(super) names: String,
    pub(super) are_overdue: bool,
}

impl Unseen {
    #[inline]
    pub(super) fn add(&mut self, runtime: Option<Name>, kernels: i64) {
        let (Some(runtime), has_room) = (runtime, self.balances.len() < MOST_RUNTIMES) else {
            return;
        };
        match self.balances.iter_mut().find(|(other, _)| *other == runtime) {
            Some((_, balance)) => *balance = balance.saturating_add(kernels),
            None if has_room => self.balances.push((runtime, kernels)),
            None => {}
        }
    }

    pub(super) fn for_each_name(&mut self, visit: &mut impl FnMut(&mut Name)) {
        self.balances.iter_mut().for_each(|(runtime, _)| visit(runtime));
    }

    /// How many there are and the reason for their row in `losses`, once the process has died.
    pub(super) fn at_death(&self) -> Option<(u64, String)> {
        self.because("they were launched, and not seen to finish before the process ended")
    }

    /// The same while it lives, if they are more than the work that is always under way.
    pub(super) fn so_far(&self) -> Option<(u64, String)> {
        self.because("they are still running, or wait with one that is")
            .filter(|_| self.are_overdue)
    }

    fn because(&self, cause: &str) -> Option<(u64, String)> {
        let owed = self.balances.iter().filter_map(|&(_, balance)| u64::try_from(balance).ok());
        let count = Some(owed.fold(0, u64::saturating_add)).filter(|&count| count > 0)?;
        let spell = |name: &str| {
            let name = demangle(name).unwrap_or_else(|| name.into());
            match name.char_indices().nth(NAME_CHARACTERS) {
                Some((end, _)) => format!("{}…", &name[..end]),
                None => name,
            }
        };
        let names: Vec<_> = self.names.lines().map(spell).collect();
        Some(match names.is_empty() {
            true => (count, cause.into()),
            false => (count, format!("{cause}; last awaited: {}", names.join("; "))),
        })
    }
}
