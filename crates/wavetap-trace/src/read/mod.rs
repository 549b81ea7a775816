//! The streaming reader. It holds one page of each wanted column, however large the trace is.

mod column;
mod distrust;
mod ids;
mod narrow;
mod part;
mod rows;
mod text;

use std::ops::RangeInclusive;
use std::slice;
use std::sync::{Arc, Mutex, PoisonError};

use self::part::PartReader;
use crate::schema::{Column, Table};
use crate::{Error, Step};

pub use self::ids::Ids;
pub use self::narrow::{Selection, Window};
pub(crate) use self::part::Part;
pub use self::rows::{Rows, Texts};

/// An integer column, and the values that matter to the reader.
pub type Wanted = (&'static str, RangeInclusive<i64>);

/// The rows of a table, a few thousand at a time. It ends after its first error.
pub struct Scan<'a> {
    parts: slice::Iter<'a, Part>,
    columns: Vec<&'static Column>,
    wanted: Vec<Wanted>,
    /// With the number of rows in the parts before it.
    current: Option<(PartReader<'a>, u64)>,
    /// The rows in the parts that were opened.
    rows_opened: u64,
    progress: Arc<Mutex<Step>>,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(parts: &'a [Part], table: &'static Table, names: &[&str]) -> Self {
        let total = Some(parts.iter().map(|part| part.rows).sum());
        Self {
            parts: parts.iter(),
            columns: columns_of(table, names),
            wanted: Vec::new(),
            current: None,
            rows_opened: 0,
            progress: Arc::new(Step::new("reading", table.name, total).into()),
        }
    }

    /// Leaves unread the row groups whose statistics show that no row of theirs is in all of these
    /// ranges. Rows outside the ranges still come with the others.
    pub fn wanting(self, wanted: &[Wanted]) -> Self {
        Self { wanted: wanted.into(), ..self }
    }

    /// Cuts a new scan between parts, into consecutive ones of at least `rows`, but for the last.
    /// The cuts depend only on the trace. A scan holds no file or page before its first rows.
    pub fn split(self, rows: u64) -> Vec<Self> {
        let (mut scans, mut rest, mut rows_opened) = (Vec::new(), self.parts.as_slice(), 0);
        while !rest.is_empty() {
            let mut taken = 0;
            let last = rest.iter().position(|part| {
                taken += part.rows;
                taken >= rows.max(1)
            });
            let parts = rest.split_off(..last.map_or(rest.len(), |last| last + 1));
            scans.push(Self {
                parts: parts.unwrap_or_default().iter(),
                columns: self.columns.clone(),
                wanted: self.wanted.clone(),
                current: None,
                rows_opened,
                progress: self.progress.clone(),
            });
            rows_opened += taken;
        }
        scans
    }

    fn read(&mut self) -> Result<Option<Rows>, Error> {
        loop {
            if let Some((reader, before)) = &mut self.current
                && let Some(rows) = reader.read(&self.columns, &self.wanted)?
            {
                let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
                progress.advance(rows.len() as u64);
                return Ok(Some(Rows { first: *before + rows.first, ..rows }));
            }
            // A placeholder may be gone by now, so files without rows are not opened again.
            let Some(part) = self.parts.find(|part| part.rows > 0) else { return Ok(None) };
            self.current = Some((PartReader::new(part)?, self.rows_opened));
            self.rows_opened += part.rows;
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
