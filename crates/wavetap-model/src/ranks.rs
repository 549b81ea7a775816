//! A process's place in a distributed job, and sets of such places.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Each launcher's variables for the rank and for the number of ranks, the innermost launcher first.
const LAUNCHERS: [(&str, &str); 5] = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PMIX_RANK", SLURM_TASKS),
    ("SLURM_PROCID", SLURM_TASKS),
];

const SLURM_TASKS: &str = "SLURM_NTASKS";

/// What the innermost launcher told this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launched {
    /// The variable that gave the rank.
    pub variable: &'static str,
    /// From 0.
    pub rank: u32,
    /// How many ranks there are, if the launcher says so.
    pub world_size: Option<u32>,
}

impl Launched {
    /// `None` outside any launcher.
    pub fn from_environment() -> Option<Self> {
        let number = |name: &str| {
            let number = std::env::var(name).ok()?.parse::<i32>().ok()?;
            u32::try_from(number).ok()
        };
        // A batch script and an interactive shell have Slurm's variables too, and are no task.
        let is_task = number("SLURM_STEP_ID").is_some() && number("SLURM_PTY_PORT").is_none();
        let size_in = |name| match name {
            SLURM_TASKS => number("SLURM_STEP_NUM_TASKS").or(number(name)).filter(|_| is_task),
            _ => number(name),
        };
        LAUNCHERS.into_iter().find_map(|(variable, size)| {
            let rank = number(variable)?;
            Some(Self { variable, rank, world_size: size_in(size).filter(|&size| size > rank) })
        })
    }
}

/// Ranks, written like `0,4-7`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RankSet(Vec<(i64, i64)>);

impl RankSet {
    /// The union of `runs`.
    fn of_runs(runs: impl IntoIterator<Item = RangeInclusive<i64>>) -> Self {
        let runs = runs.into_iter().filter(|run| !run.is_empty());
        let mut runs: Vec<_> = runs.map(RangeInclusive::into_inner).collect();
        runs.sort_unstable();
        runs.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Self(runs)
    }

    /// Whether `rank` is among them.
    pub fn contains(&self, rank: i64) -> bool {
        self.0.get(self.0.partition_point(|run| run.1 < rank)).is_some_and(|run| run.0 <= rank)
    }

    /// How many there are.
    pub fn len(&self) -> u64 {
        self.0.iter().map(|run| run.1.abs_diff(run.0).saturating_add(1)).sum()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The other ranks of a world of this size.
    pub fn others(&self, world_size: i64) -> Self {
        let last = world_size.saturating_sub(1);
        let firsts = [0].into_iter().chain(self.0.iter().map(|run| run.1.saturating_add(1).max(0)));
        let lasts = self.0.iter().map(|run| run.0.saturating_sub(1).min(last)).chain([last]);
        Self::of_runs(firsts.zip(lasts).map(|(first, last)| first..=last))
    }

    /// Such as `rank 3` or `ranks 0,4-7`.
    pub fn with_noun(&self) -> String {
        format!("{} {self}", if self.len() == 1 { "rank" } else { "ranks" })
    }
}

impl FromIterator<i64> for RankSet {
    fn from_iter<T: IntoIterator<Item = i64>>(ranks: T) -> Self {
        Self::of_runs(ranks.into_iter().map(|rank| rank..=rank))
    }
}

impl FromStr for RankSet {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let run = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let number = |text: &str| text.trim().parse::<u32>().ok().map(i64::from);
            Some(number(first)?..=number(last)?).filter(|run| !run.is_empty())
        };
        let runs: Option<Vec<_>> = text.split(',').map(run).collect();
        runs.map(Self::of_runs).ok_or("write ranks and rising runs of them, such as 0,4-7")
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = |&(first, last): &(i64, i64)| match first == last {
            true => first.to_string(),
            false => format!("{first}-{last}"),
        };
        out.write_str(&self.0.iter().map(run).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_small_set_agrees_with_its_bits() {
        for bits in 1..1_u32 << 9 {
            let has = |rank: &i64| bits >> rank & 1 == 1;
            let set: RankSet = (0..9).rev().filter(has).collect();
            assert_eq!(set.to_string().parse(), Ok(set.clone()));
            assert_eq!(set.len(), bits.count_ones().into());
            assert!((0..12).all(|rank| set.contains(rank) == has(&rank)));
            for size in [0, 5, 12] {
                assert_eq!(set.others(size), (0..size).filter(|rank| !has(rank)).collect());
            }
        }
    }

    #[test]
    fn overlaps_join_and_nonsense_is_refused() {
        assert_eq!("7, 0-3,2-4,5".parse::<RankSet>().unwrap().with_noun(), "ranks 0-5,7");
        for text in ["", "3-1", "-1", "1,,2", "all", "1-2-3", "99999999999"] {
            assert!(text.parse::<RankSet>().is_err(), "{text}");
        }
    }
}
