//! The processes of a program, as `/proc` shows them.
//!
//! A process holds no lock on the journal while it execs, however long that takes. So the
//! collector that outlives `record` follows them by their pids too.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use wavetap_journal::JOURNAL_VARIABLE;

/// Some processes and their descendants.
#[derive(Default)]
pub(crate) struct Family(BTreeSet<u32>);

impl Family {
    /// The children of `record`, which adopts the program's orphans, but for us and these `others`.
    pub(crate) fn under(record: u32, others: &[u32]) -> Self {
        let is_member = |pid: &u32| *pid != std::process::id() && !others.contains(pid);
        Self(children(record).into_iter().filter(is_member).collect())
    }

    /// Those that exist now. It must be asked more often than pids repeat.
    pub(crate) fn members(&mut self) -> &BTreeSet<u32> {
        let (mut waiting, mut alive) =
            (Vec::from_iter(std::mem::take(&mut self.0)), BTreeSet::new());
        while let Some(pid) = waiting.pop() {
            if Path::new(&format!("/proc/{pid}")).exists() && alive.insert(pid) {
                waiting.extend(children(pid));
            }
        }
        self.0 = alive;
        &self.0
    }

    /// Whether any of them runs with `journal` in its environment.
    pub(crate) fn may_join(&mut self, journal: &Path) -> bool {
        let entry = [JOURNAL_VARIABLE.as_bytes(), b"=", journal.as_os_str().as_bytes()].concat();
        let mut environments =
            self.members().iter().flat_map(|pid| fs::read(format!("/proc/{pid}/environ")));
        environments.any(|entries| entries.split(|&byte| byte == 0).any(|it| it == entry))
    }
}

pub(super) fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.flat_map(|it| fs::read_to_string(it.path().join("children"))).collect();
    lists.split_whitespace().flat_map(str::parse).collect()
}
