//! Writes a whole trace from rows, for callers that have no journal.

use std::path::{Path, PathBuf};

use crate::inventory::{Inventory, Parts};
use crate::schema::TABLES;
use crate::{Batch, Error, Name, Names, PartId, Row, layout};

const PART_ROWS: usize = 1 << 18;

/// A new trace that takes rows of any table in any order, in flat memory apart from its texts.
///
/// ```
/// use wavetap_trace::schema::{KERNELS, KernelRow};
/// use wavetap_trace::{Trace, TraceWriter};
///
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("one.wavetap");
/// let mut writer = TraceWriter::create(&path)?;
/// let name = Some(writer.name("saxpy"));
/// writer.push(&KernelRow { name, start_ns: Some(10), ..Default::default() })?;
/// writer.finish()?;
///
/// for rows in Trace::open(&path)?.scan(KERNELS, &["name", "start_ns"]) {
///     let rows = rows?;
///     assert_eq!(rows.texts(0).get(0), Some("saxpy"));
///     assert_eq!(rows.ints(1), [Some(10)]);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "rows are lost unless `finish` is called"]
pub struct TraceWriter {
    root: PathBuf,
    names: Names,
    /// By table index.
    batches: Vec<Batch>,
    epoch: u64,
    parts: Parts,
}

impl TraceWriter {
    /// Makes an empty trace at `path`, which must not exist.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, Error> {
        let root = path.as_ref().to_owned();
        layout::create(&root)?;
        let batches = TABLES.iter().map(|table| Batch::new(table)).collect();
        Ok(Self { root, names: Names::default(), batches, epoch: 0, parts: Parts::default() })
    }

    /// The name that stands for `text` in this trace's rows.
    pub fn name(&mut self, text: &str) -> Name {
        self.names.intern(text)
    }

    /// The texts so far.
    pub fn names(&self) -> &Names {
        &self.names
    }

    /// Appends a row to its table.
    pub fn push<R: Row>(&mut self, row: &R) -> Result<(), Error> {
        let batch = &mut self.batches[R::TABLE.index];
        batch.push(row);
        if batch.len() < PART_ROWS { Ok(()) } else { self.flush() }
    }

    /// Writes the rows so far, as one part for each table that has any.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.epoch += 1;
        let id = PartId { recorder: 0, epoch: self.epoch };
        for batch in self.batches.iter_mut().filter(|batch| !batch.is_empty()) {
            layout::write_part(&self.root, &self.root, id, batch, &self.names)?;
            self.parts.add(batch.table(), id.epoch);
            batch.clear();
        }
        Ok(())
    }

    /// Writes the remaining rows.
    pub fn finish(mut self) -> Result<(), Error> {
        self.flush()?;
        Inventory::Finished { parts: self.parts }.save(&self.root, &self.root, 0)?;
        layout::remove_placeholders(&self.root)
    }
}
