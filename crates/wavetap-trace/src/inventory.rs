//! Each recorder's list of its parts, by which a reader notices one that has been deleted.
//!
//! While a recorder works, its checkpoint holds the list, and its file here only says that it has
//! begun. So a journal that has been deleted shows too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::schema::Table;
use crate::{Error, PartId};

const MAX_BYTES: u64 = 64 << 20;

/// By the name of the table, the first and last epoch of each run of parts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Parts(BTreeMap<String, Vec<(u64, u64)>>);

impl Parts {
    pub(crate) fn add(&mut self, table: &Table, epoch: u64) {
        let runs = self.0.entry(table.name.into()).or_default();
        match runs.last_mut() {
            Some((_, last)) if last.checked_add(1) == Some(epoch) => *last = epoch,
            _ => runs.push((epoch, epoch)),
        }
    }

    /// Takes all parts of `table` off the list.
    pub(crate) fn forget(&mut self, table: &Table) {
        self.0.remove(table.name);
    }

    /// Takes the parts of `epoch` and those before it off the list.
    pub(crate) fn expire(&mut self, table: &Table, epoch: u64) {
        if let Some(runs) = self.0.get_mut(table.name) {
            runs.retain(|&(_, last)| last > epoch);
            runs.iter_mut().for_each(|(first, _)| *first = (epoch + 1).max(*first));
        }
    }

    /// The first listed part of `recorder` that is not among `found`, and how many such there are.
    pub(crate) fn missing(
        &self,
        table: &Table,
        recorder: u32,
        found: &BTreeSet<PartId>,
    ) -> Option<(PartId, u64)> {
        let id = |epoch| PartId { recorder, epoch };
        let runs = self.0.get(table.name)?.iter().filter(|(first, last)| first <= last);
        let gaps = runs.filter_map(|&(first, last)| {
            // Neither step takes longer for a damaged list that claims any number of parts.
            let gap = (first..=last).map(id).find(|part| !found.contains(part))?;
            let present = found.range(id(first)..=id(last)).count() as u64;
            Some((gap, (last - first - present).saturating_add(1)))
        });
        gaps.reduce(|(first, count), (_, more)| (first, count.saturating_add(more)))
    }
}

/// The file `_recorder-N.json` of a trace.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub(crate) enum Inventory {
    Begun,
    Finished { parts: Parts },
}

impl Inventory {
    pub(crate) fn file_name(recorder: u32) -> PathBuf {
        format!("_recorder-{recorder}.json").into()
    }

    /// The recorders that have one. Those of the first release have none.
    pub(crate) fn recorders(root: &Path) -> Result<BTreeSet<u32>, Error> {
        let entries = fs::read_dir(root).map_err(Error::unreadable(root))?;
        let recorders = entries.flatten().filter_map(|entry| {
            let name = entry.file_name();
            name.to_str()?.strip_prefix("_recorder-")?.strip_suffix(".json")?.parse().ok()
        });
        Ok(recorders.collect())
    }

    /// Replaces the file in one step. `staging` is a folder on the file system of `root`.
    pub(crate) fn save(&self, root: &Path, staging: &Path, recorder: u32) -> Result<(), Error> {
        let name = Self::file_name(recorder);
        let (path, staged) = (root.join(&name), staging.join(name.with_extension("tmp")));
        serde_json::to_string(self)
            .map_err(io::Error::from)
            .and_then(|json| fs::write(&staged, json + "\n"))
            .and_then(|()| fs::rename(&staged, &path))
            .map_err(Error::unwritable(&path))
    }

    pub(crate) fn load(root: &Path, recorder: u32) -> io::Result<Self> {
        let path = root.join(Self::file_name(recorder));
        let found = fs::metadata(&path)?;
        if !found.is_file() || found.len() > MAX_BYTES {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "it is not a file of at most 64 MiB",
            ));
        }
        Ok(serde_json::from_str::<Self>(&fs::read_to_string(&path)?)?)
    }
}
