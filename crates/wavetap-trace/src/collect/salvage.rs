//! What remains of a recorder whose journal or checkpoint cannot be read.

use std::fs;
use std::path::Path;

use super::state::Checkpoint;
use super::tables::Tables;
use super::{Place, commit, process};
use crate::inventory::Inventory;
use crate::schema::{TABLES, Table};
use crate::{Error, PartId, layout};

/// Writes one epoch into `root`: all that the checkpoint holds open, and `damage` as a loss.
pub(super) fn write(
    root: &Path,
    staging: &Path,
    id: PartId,
    checkpoint: Option<Checkpoint>,
    damage: Option<&str>,
) -> Result<(), Error> {
    let (mut tables, mut host) = (Tables::default(), String::new());
    if let Some(checkpoint) = checkpoint {
        let mut state;
        (state, tables) = checkpoint.restore();
        state.retention.account(&state.host, &mut tables);
        // How the processes ended is in the journal.
        state.program = None;
        process::close_all(&mut state, &mut tables, false, |_| true);
        host = state.host;
    }
    if let Some(cause) = damage {
        let reason = format!("the journal of recorder {} cannot be read: {cause}", id.recorder);
        tables.loss(&host, None, "records", None, &reason);
    }
    tables.write(root, staging, id)
}

impl Place {
    /// Finishes the trace without this journal, which is damaged for `cause`. The journal's folder
    /// stays, under a name that readers pass over.
    pub fn give_up(mut self, cause: &str) -> Result<(), Error> {
        if self.has_collector() {
            return Err(Error::StillRecording { path: self.root().into() });
        }
        let (checkpoint, recorder) = (Checkpoint::load(&mut self).ok().flatten(), self.recorder());
        if let Some(Checkpoint { state, .. }) = &checkpoint {
            layout::remove_parts_after(self.root(), recorder, state.epoch)?;
            commit::remove_expired(&self, &state.retention)?;
        }
        let mut epoch = checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.state.epoch);
        for table in TABLES {
            let parts = layout::list_parts(self.root(), table)?;
            let ours =
                parts.iter().filter_map(|it| PartId::of(it)).filter(|it| it.recorder == recorder);
            epoch = ours.map(|part| part.epoch).fold(epoch, u64::max);
        }
        let id = PartId { recorder, epoch: epoch.saturating_add(1) };
        let mut parts = checkpoint.as_ref().map(|it| it.state.parts.clone()).unwrap_or_default();
        write(self.root(), self.folder(), id, checkpoint, Some(cause))?;
        let has_part = |table: &&&Table| self.root().join(table.name).join(id.file_name()).exists();
        TABLES.iter().filter(has_part).for_each(|table| parts.add(table, id.epoch));
        Inventory::Finished { parts }.save(self.root(), self.folder(), recorder)?;
        let aside = self.folder().with_extension("damaged");
        fs::rename(self.folder(), &aside).map_err(Error::unwritable(&aside))?;
        crate::job::leave(self.root(), recorder);
        layout::remove_placeholders(self.root())
    }
}
