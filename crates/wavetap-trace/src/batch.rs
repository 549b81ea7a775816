//! Rows of one table, held as columns until they are written.

use std::ops::Range;

use crate::names::Name;
use crate::schema::Table;

/// A row of one of the tables in [`crate::schema`].
pub trait Row {
    /// The table that the row belongs to.
    const TABLE: &'static Table;

    /// Appends each field to its column, as row number `row`.
    fn append_to(&self, columns: &mut [Values], row: u32);

    /// Visits each field as a number, so that a row can wait on disk.
    fn to_cells(&self, visit: impl FnMut(Option<i64>));

    /// The row whose fields [`to_cells`](Self::to_cells) gave.
    fn from_cells(next: impl FnMut() -> Option<i64>) -> Self;
}

/// The values of one column. Reals are held as their bits and texts as their [`Name`].
///
/// Nothing is stored until two rows differ, so a constant or NULL column costs a comparison a row.
#[derive(Debug, Default)]
pub struct Values {
    varies: bool,
    /// The value of every row, until the column varies.
    constant: Option<i64>,
    /// From then on, the values that are not NULL, and the numbers of the other rows.
    present: Vec<i64>,
    null_rows: Vec<u32>,
}

/// Some consecutive rows of a column.
pub(crate) enum Stretch<'a> {
    Constant(Option<i64>),
    /// `null_rows` count from the start of the batch.
    Varied {
        present: &'a [i64],
        null_rows: &'a [u32],
    },
}

impl Values {
    #[inline(always)]
    pub(crate) fn push(&mut self, row: u32, cell: impl Cell) {
        let value = cell.bits();
        if self.varies {
            self.store(row, value);
        } else if value != self.constant {
            self.leave_constant(row, value);
        }
    }

    #[inline]
    fn store(&mut self, row: u32, value: Option<i64>) {
        match value {
            Some(value) => self.present.push(value),
            None => self.null_rows.push(row),
        }
    }

    #[cold]
    fn leave_constant(&mut self, row: u32, value: Option<i64>) {
        if row == 0 {
            self.constant = value;
        } else {
            self.varies = true;
            (0..row).for_each(|earlier| self.store(earlier, self.constant));
            self.store(row, value);
        }
    }

    /// Appends one value for `count` rows from `row`.
    fn repeat(&mut self, row: u32, value: Option<i64>, count: u32) {
        self.push(row, value);
        if self.varies {
            (row + 1..row + count).for_each(|row| self.store(row, value));
        }
    }

    /// Appends `values`, of which there is at least one.
    fn extend(&mut self, row: u32, values: &[i64]) {
        if !self.varies && values.iter().all(|&value| value == values[0]) {
            return self.repeat(row, Some(values[0]), values.len() as u32);
        } else if !std::mem::replace(&mut self.varies, true) {
            (0..row).for_each(|earlier| self.store(earlier, self.constant));
        }
        self.present.extend_from_slice(values);
    }

    pub(crate) fn stretch(&self, rows: &Range<usize>) -> Stretch<'_> {
        if !self.varies {
            return Stretch::Constant(self.constant);
        }
        let nulls_before = |row| self.null_rows.partition_point(|&null| (null as usize) < row);
        let nulls = nulls_before(rows.start)..nulls_before(rows.end);
        let present = &self.present[rows.start - nulls.start..rows.end - nulls.end];
        if present.is_empty() {
            return Stretch::Constant(None);
        }
        Stretch::Varied { present, null_rows: &self.null_rows[nulls] }
    }
}

/// A type that a field of a row can have.
pub(crate) trait Cell {
    fn bits(self) -> Option<i64>;

    fn from_bits(bits: Option<i64>) -> Self;
}

impl Cell for i64 {
    #[inline]
    fn bits(self) -> Option<i64> {
        Some(self)
    }

    #[inline]
    fn from_bits(bits: Option<i64>) -> Self {
        bits.unwrap_or(0)
    }
}

impl Cell for f64 {
    #[inline]
    fn bits(self) -> Option<i64> {
        Some(self.to_bits() as i64)
    }

    #[inline]
    fn from_bits(bits: Option<i64>) -> Self {
        Self::from_bits(bits.unwrap_or(0) as u64)
    }
}

impl Cell for Name {
    #[inline]
    fn bits(self) -> Option<i64> {
        Some(self.index() as i64)
    }

    #[inline]
    fn from_bits(bits: Option<i64>) -> Self {
        Self(bits.unwrap_or(0) as u32)
    }
}

impl<T: Cell> Cell for Option<T> {
    #[inline]
    fn bits(self) -> Option<i64> {
        self?.bits()
    }

    #[inline]
    fn from_bits(bits: Option<i64>) -> Self {
        bits.map(|_| T::from_bits(bits))
    }
}

/// Rows of one table.
#[derive(Debug)]
pub struct Batch {
    table: &'static Table,
    columns: Vec<Values>,
    rows: u32,
}

impl Batch {
    /// No rows yet.
    pub fn new(table: &'static Table) -> Self {
        Self { table, columns: table.columns.iter().map(|_| Values::default()).collect(), rows: 0 }
    }

    /// Appends a row, which must be of this batch's table.
    #[inline(always)]
    pub fn push<R: Row>(&mut self, row: &R) {
        debug_assert_eq!(R::TABLE.name, self.table.name);
        row.append_to(&mut self.columns, self.rows);
        self.rows += 1;
    }

    /// Appends rows that are `like` this one, but for the named columns. Those come in the order of
    /// the schema, each with a value for every row.
    pub(crate) fn push_like<R: Row>(&mut self, like: &R, mut varied: &[(&str, &[i64])]) {
        let (row, count @ 1..) = (self.rows, varied[0].1.len() as u32) else { return };
        let mut columns = self.table.columns.iter().zip(&mut self.columns);
        like.to_cells(|cell| {
            let (column, values) = columns.next().expect("a row of this table");
            match varied.split_first() {
                Some(((name, own), rest)) if *name == column.name => {
                    values.extend(row, own);
                    varied = rest;
                }
                _ => values.repeat(row, cell, count),
            }
        });
        debug_assert!(varied.is_empty());
        self.rows += count;
    }

    /// Appends a row that has a cell for each column.
    pub(crate) fn push_cells(&mut self, cells: impl Iterator<Item = Option<i64>>) {
        self.columns.iter_mut().zip(cells).for_each(|(values, cell)| values.push(self.rows, cell));
        self.rows += 1;
    }

    /// The table that the rows belong to.
    pub fn table(&self) -> &'static Table {
        self.table
    }

    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.rows as usize
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// Removes the rows and keeps their memory.
    pub fn clear(&mut self) {
        for values in &mut self.columns {
            values.varies = false;
            values.present.clear();
            values.null_rows.clear();
        }
        self.rows = 0;
    }

    /// The greatest value in any of these integer columns that the table has.
    pub(crate) fn greatest(&self, names: &[&str]) -> Option<i64> {
        let columns = self.table.columns.iter().zip(&self.columns);
        let named = columns.filter(|(column, _)| !self.is_empty() && names.contains(&column.name));
        let greatest = named.map(|(_, values)| match values.stretch(&(0..self.len())) {
            Stretch::Constant(value) => value,
            Stretch::Varied { present, .. } => present.iter().copied().max(),
        });
        greatest.max().flatten()
    }

    pub(crate) fn columns(&self) -> &[Values] {
        &self.columns
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Names;
    use crate::encode::encode_part;
    use crate::schema::{MARKERS, MarkerRow};

    #[test]
    fn rows_by_columns_equal_rows_one_by_one() {
        let (mut random, names) = (fastrand::Rng::with_seed(3), Names::default());
        let (mut by_columns, mut by_rows) = (Batch::new(MARKERS), Batch::new(MARKERS));
        for _ in 0..200 {
            for _ in 0..random.u8(1..4) {
                let tid = [None, Some(1), Some(1), Some(2)][random.usize(..4)];
                let (like, rows) = (MarkerRow { tid, ..Default::default() }, random.usize(..4));
                let [starts, depths] =
                    [9, 2].map(|end| Vec::from_iter((0..rows).map(|_| random.i64(0..end))));
                by_columns.push_like(&like, &[("start_ns", &starts), ("depth", &depths)]);
                for (start_ns, depth) in starts.into_iter().zip(depths) {
                    by_rows.push(&MarkerRow { start_ns, depth: Some(depth), ..like });
                }
            }
            let part = |batch: &Batch| encode_part(batch, batch.len(), &names).unwrap();
            assert!(part(&by_columns) == part(&by_rows));
            by_columns.clear();
            by_rows.clear();
        }
    }
}
