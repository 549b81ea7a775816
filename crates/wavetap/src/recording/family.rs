//! The processes that a program left running, for the collector that outlives `record`.
//!
//! A process holds no lock on the journal while it execs, however long that takes. So these are
//! followed by their pids too.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use wavetap_journal::JOURNAL_VARIABLE;

/// Some processes and their descendants.
#[derive(Default)]
pub(crate) struct Family(BTreeSet<u32>);

impl Family {
    /// The other children of our parent, who as `record` has adopted the program's orphans.
    pub(crate) fn of_parent() -> Self {
        let siblings = children(std::os::unix::process::parent_id()).into_iter();
        Self(siblings.filter(|&pid| pid != std::process::id()).collect())
    }

    /// Whether any of them runs with `journal` in its environment. Not all need to: a shell gives
    /// `record` the `tee` of `2> >(tee log)` as a child. It must be asked more often than pids repeat.
    pub(crate) fn may_join(&mut self, journal: &Path) -> bool {
        let (mut waiting, mut alive) =
            (Vec::from_iter(std::mem::take(&mut self.0)), BTreeSet::new());
        while let Some(pid) = waiting.pop() {
            if Path::new(&format!("/proc/{pid}")).exists() && alive.insert(pid) {
                waiting.extend(children(pid));
            }
        }
        self.0 = alive;
        let entry = [JOURNAL_VARIABLE.as_bytes(), b"=", journal.as_os_str().as_bytes()].concat();
        let mut environments =
            self.0.iter().flat_map(|pid| fs::read(format!("/proc/{pid}/environ")));
        environments.any(|entries| entries.split(|&byte| byte == 0).any(|it| it == entry))
    }
}

fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.flat_map(|it| fs::read_to_string(it.path().join("children"))).collect();
    lists.split_whitespace().flat_map(str::parse).collect()
}
