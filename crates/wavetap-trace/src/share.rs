//! Splits a trace by host, for other machines to read a share each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::read::Part;
use crate::schema::{PROCESSES, TABLES};
use crate::{Error, Selection, Trace};

/// All processes of some hosts, and the files that may have their rows.
#[derive(Debug, Serialize, Deserialize)]
pub struct Share {
    root: PathBuf,
    processes: BTreeSet<i64>,
    /// By [`Table::index`](crate::schema::Table::index), as paths within the trace.
    files: Vec<Vec<PathBuf>>,
}

impl Trace {
    /// At most `most` shares. `root` is this trace's path on the machines that will open them.
    pub fn shares(&self, root: &Path, most: usize) -> Result<Vec<Share>, Error> {
        let mut hosts = BTreeMap::<_, Vec<_>>::new();
        for rows in self.read_whole(PROCESSES, &["host", "process"])? {
            for (row, process) in rows.ints(1).iter().enumerate() {
                hosts.entry(rows.texts(0).get(row).map(String::from)).or_default().extend(*process);
            }
        }
        let hosts = Vec::from_iter(hosts.into_values());
        let shares = hosts.chunks(hosts.len().div_ceil(most).max(1)).map(|hosts| {
            let processes = BTreeSet::from_iter(hosts.iter().flatten().copied());
            let files = TABLES.iter().map(|table| {
                // Ranks are understood only in view of all processes.
                let is_needed = |part: &&Part| match part.processes {
                    Some((least, greatest)) if table.index != PROCESSES.index => {
                        processes.range(least..=greatest).next().is_some()
                    }
                    _ => part.rows > 0,
                };
                let needed = self.parts[table.index].iter().filter(is_needed);
                needed
                    .map(|it| it.path.strip_prefix(self.path()).unwrap_or(&it.path).into())
                    .collect()
            });
            Share { root: root.into(), files: files.collect(), processes }
        });
        Ok(shares.collect())
    }
}

impl Share {
    /// Touches no other share's files. One that is missing or corrupt is an error.
    pub fn open(&self) -> Result<Trace, Error> {
        let open = |(table, files): (&&'static _, &Vec<PathBuf>)| {
            files.iter().map(|file| Part::checked(&self.root.join(file), table)).collect()
        };
        let parts = TABLES.iter().zip(&self.files).map(open).collect::<Result<_, Error>>()?;
        let mut trace = Trace::of_parts(&self.root, parts);
        trace.narrow(&Selection { processes: Some(self.processes.clone()), window: None })?;
        Ok(trace)
    }
}
