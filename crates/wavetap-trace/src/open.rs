//! A trace, opened for reading.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::collect::{Leftovers, event_noun};
use crate::damage::{Damage, Expected};
use crate::read::{Part, Rows, Scan};
use crate::schema::{TABLES, Table};
use crate::{Error, PartId, layout};

/// Whether all that was recorded is in the Parquet files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JournalState {
    /// No journal is left.
    Folded,
    /// A collector is still at work.
    Recording,
    /// The collector died, or could not write, and left its journal.
    Abandoned,
}

/// The parts that a trace had when it was opened. Parts that appear later are not seen, so every
/// scan of a table gives the same rows.
#[derive(Debug)]
pub struct Trace {
    root: PathBuf,
    /// By [`Table::index`].
    pub(crate) parts: Vec<Vec<Part>>,
    damage: Vec<Damage>,
    leftovers: Leftovers,
    temporary: Option<TempDir>,
    pub(crate) has_window: bool,
}

impl Trace {
    /// Checks the format version and each part. What is still in a journal is
    /// made into temporary parts, so the trace itself may be read-only or still being recorded.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_checking(path.as_ref(), |_| true)
    }

    /// As [`open`](Self::open), but reads only the footers of the tables of events. Whoever opens
    /// its [`shares`](Self::shares) checks those.
    pub fn outline(path: &Path) -> Result<Self, Error> {
        Self::open_checking(path, |table| event_noun(table).is_none())
    }

    pub(crate) fn of_parts(root: &Path, parts: Vec<Vec<Part>>) -> Self {
        let (damage, leftovers) = Default::default();
        Self { root: root.into(), parts, damage, leftovers, temporary: None, has_window: false }
    }

    fn open_checking(root: &Path, is_checked: fn(&Table) -> bool) -> Result<Self, Error> {
        layout::check_manifest(root)?;
        let leftovers = Leftovers::take_in(root)?;
        let mut damage = Vec::new();
        let expected = Expected::of(root, &leftovers, &mut damage)?;
        let parts = TABLES.iter().map(|table| {
            open_parts(root, table, is_checked(table), &leftovers, &expected, &mut damage)
        });
        let parts = parts.collect::<Result<_, _>>()?;
        Ok(Self { damage, leftovers, ..Self::of_parts(root, parts) })
    }

    /// Makes `folder`, which holds the trace, last exactly as long as this value.
    pub fn owning(mut self, folder: TempDir) -> Self {
        self.temporary = Some(folder);
        self
    }

    /// The files that are corrupt or missing. Each makes the trace incomplete, like a row of `losses`.
    pub fn damage(&self) -> &[Damage] {
        &self.damage
    }

    /// The folder, as it was given to [`open`](Self::open).
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// How many rows a table has.
    pub fn rows(&self, table: &Table) -> u64 {
        self.parts[table.index].iter().map(|part| part.rows).sum()
    }

    /// The Parquet files that have a table's rows. Some may last only as long as this value.
    pub fn files(&self, table: &Table) -> impl Iterator<Item = &Path> {
        self.parts[table.index].iter().filter(|part| part.rows > 0).map(|part| &*part.path)
    }

    /// The size of all the Parquet files.
    pub fn bytes(&self) -> u64 {
        self.parts.iter().flatten().map(|part| part.bytes).sum()
    }

    /// Whether a journal is left, and whether anyone still writes to it.
    pub fn journal(&self) -> JournalState {
        self.leftovers.state()
    }

    /// Streams the named columns of a table, in the order in which the rows were written.
    /// Column `i` of each [`Rows`](crate::Rows) is `columns[i]`.
    ///
    /// # Panics
    ///
    /// If the schema gives `table` no such column.
    pub fn scan(&self, table: &'static Table, columns: &[&str]) -> Scan<'_> {
        Scan::new(&self.parts[table.index], table, columns)
    }

    /// All rows of a small table, however the trace is narrowed.
    pub fn read_whole(&self, table: &'static Table, columns: &[&str]) -> Result<Vec<Rows>, Error> {
        let parts: Vec<_> = self.parts[table.index].iter().map(Part::whole).collect();
        Scan::new(&parts, table, columns).collect()
    }

    /// Whether it is narrowed to a window.
    pub fn has_window(&self) -> bool {
        self.has_window
    }
}

fn open_parts(
    root: &Path,
    table: &'static Table,
    is_checked: bool,
    leftovers: &Leftovers,
    expected: &Expected,
    damage: &mut Vec<Damage>,
) -> Result<Vec<Part>, Error> {
    let mut paths = layout::list_parts(root, table)?;
    damage.extend(expected.missing(root, table, &paths));
    paths.retain(|path| PartId::of(path).is_none_or(|id| leftovers.is_committed(id)));
    for folder in leftovers.folders() {
        paths.extend(layout::list_parts(folder, table)?);
    }
    paths.retain(|path| PartId::of(path).is_none_or(|id| !leftovers.has_expired(table, id)));
    let mut parts = Vec::new();
    for path in paths {
        match Part::open(&path, table, is_checked) {
            Err(Error::CorruptPart { cause, .. }) => {
                let file = path.strip_prefix(root).unwrap_or(&path).into();
                damage.push(Damage {
                    table: Some(table),
                    file,
                    cause: format!("is corrupt: {cause}"),
                });
            }
            part => parts.extend(part?),
        }
    }
    Ok(parts)
}
