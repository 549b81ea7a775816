//! Files that a trace should have, and that are corrupt or gone.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use crate::collect::{Leftovers, Place};
use crate::inventory::{Inventory, Parts};
use crate::schema::Table;
use crate::{Error, PartId};

/// A file that is corrupt or missing, and whose rows are left out.
#[derive(Debug)]
pub struct Damage {
    /// Whose rows those are; `None` if they may be any table's.
    pub table: Option<&'static Table>,
    /// Its path within the trace.
    pub file: PathBuf,
    /// What is wrong with it, as the rest of a sentence that its path begins.
    pub cause: String,
}

impl fmt::Display for Damage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.file.display(), self.cause)
    }
}

/// The parts that each recorder says it has written.
pub(crate) struct Expected(BTreeMap<u32, Parts>);

impl Expected {
    /// It must come before the tables are listed, as a recorder may finish in between.
    pub(crate) fn of(
        root: &Path,
        leftovers: &Leftovers,
        damage: &mut Vec<Damage>,
    ) -> Result<Self, Error> {
        let mut expected = BTreeMap::from_iter(leftovers.committed_parts());
        for recorder in Inventory::recorders(root)? {
            // A journal goes only after the list has come, so it is looked for first.
            let journal = Place::folder_in_trace(recorder);
            let has_journal = root.join(&journal).join("journal").exists();
            let (file, cause) = match Inventory::load(root, recorder) {
                _ if expected.contains_key(&recorder) => continue,
                Ok(Inventory::Finished { parts }) => {
                    expected.insert(recorder, parts);
                    continue;
                }
                Ok(Inventory::Begun) if has_journal => continue,
                Ok(Inventory::Begun) => {
                    (journal, "is missing, and its recorder never finished".into())
                }
                Err(cause) => (Inventory::file_name(recorder), format!("cannot be read: {cause}")),
            };
            damage.push(Damage { table: None, file, cause });
        }
        Ok(Self(expected))
    }

    /// One for each recorder whose parts of `table` are not all among `paths`.
    pub(crate) fn missing(
        &self,
        root: &Path,
        table: &'static Table,
        paths: &[PathBuf],
    ) -> Vec<Damage> {
        let folder = Path::new(table.name);
        if self.0.is_empty() && paths.is_empty() && root.join(folder).is_dir() {
            // Without lists, this is all that can be told: even an empty table has a file.
            let cause = "has lost all its files".into();
            return vec![Damage { table: Some(table), file: folder.into(), cause }];
        }
        let found = BTreeSet::from_iter(paths.iter().filter_map(|path| PartId::of(path)));
        let gaps = self.0.iter().filter_map(|(&it, parts)| parts.missing(table, it, &found));
        let damage = gaps.map(|(first, count)| Damage {
            table: Some(table),
            file: folder.join(first.file_name()),
            cause: match count {
                1 => "is missing".into(),
                _ => format!("is the first of {count} missing parts"),
            },
        });
        damage.collect()
    }
}
