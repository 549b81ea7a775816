//! The streaming reader. It holds one page of each wanted column, however large the trace is.

mod column;
mod distrust;
mod ids;
mod narrow;
mod part;
mod rows;
mod text;

use std::slice;

use self::part::PartReader;
use crate::schema::{Column, Table};
use crate::{Error, Step};

pub use self::ids::Ids;
pub use self::narrow::{Selection, Window};
pub(crate) use self::part::Part;
pub use self::rows::{Rows, Texts};

/// The rows of a table, a few thousand at a time. It ends after its first error.
pub struct Scan<'a> {
    parts: slice::Iter<'a, Part>,
    columns: Vec<&'static Column>,
    current: Option<PartReader<'a>>,
    progress: Step,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(parts: &'a [Part], table: &'static Table, names: &[&str]) -> Self {
        let total = Some(parts.iter().map(|part| part.rows).sum());
        let progress = Step::new("reading", table.name, total);
        Self { parts: parts.iter(), columns: columns_of(table, names), current: None, progress }
    }

    fn read(&mut self) -> Result<Option<Rows>, Error> {
        loop {
            if let Some(reader) = &mut self.current
                && let Some(rows) = reader.read(&self.columns)?
            {
                self.progress.advance(rows.len() as u64);
                return Ok(Some(rows));
            }
            // A placeholder may be gone by now, so files without rows are not opened again.
            let Some(part) = self.parts.find(|part| part.rows > 0) else { return Ok(None) };
            self.current = Some(PartReader::new(part)?);
        }
    }
}

impl Iterator for Scan<'_> {
    type Item = Result<Rows, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let rows = self.read().transpose();
        if !matches!(rows, Some(Ok(_))) {
            (self.parts, self.current) = Default::default();
        }
        rows
    }
}

fn columns_of(table: &'static Table, names: &[&str]) -> Vec<&'static Column> {
    let columns = names.iter().map(|&name| {
        let column = table.columns.iter().find(|column| column.name == name);
        column.unwrap_or_else(|| panic!("the table {} has no column {name}", table.name))
    });
    columns.collect()
}
