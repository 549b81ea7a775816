//! Reads a table a row at a time, with columns by name.

use std::sync::Arc;

use wavetap_trace::schema::Table;
use wavetap_trace::{Rows, Texts, Trace};

/// The value of a text column.
pub type Text = Option<Arc<str>>;

/// A row. Asking for a column that was not scanned is a bug in the caller, and panics.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    columns: &'a [&'a str],
    rows: &'a Rows,
    index: usize,
}

impl<'a> Row<'a> {
    /// The value of an integer column.
    pub fn int(&self, column: &str) -> Option<i64> {
        self.rows.ints(self.position(column))[self.index]
    }

    /// The value of a real column.
    pub fn real(&self, column: &str) -> Option<f64> {
        self.rows.reals(self.position(column))[self.index]
    }

    /// The value of a text column.
    pub fn str(&self, column: &str) -> Option<&'a str> {
        self.rows.texts(self.position(column)).get(self.index)
    }

    /// The value of a text column, to keep.
    pub fn text(&self, column: &str) -> Text {
        text_at(self.rows.texts(self.position(column)), self.index)
    }

    fn position(&self, column: &str) -> usize {
        self.columns.iter().position(|&name| name == column).expect("a column that was scanned")
    }
}

/// The value of a text column in one row, to keep.
#[inline]
pub(crate) fn text_at(texts: &Texts, row: usize) -> Text {
    texts.codes()[row].map(|code| texts.distinct()[code as usize].clone())
}

/// Visits the rows of `table` in the order in which they were written.
pub fn for_each_row<E: From<wavetap_trace::Error>>(
    trace: &Trace,
    table: &'static Table,
    columns: &[&str],
    mut visit: impl FnMut(Row) -> Result<(), E>,
) -> Result<(), E> {
    for rows in trace.scan(table, columns) {
        let rows = &rows?;
        (0..rows.len()).try_for_each(|index| visit(Row { columns, rows, index }))?;
    }
    Ok(())
}

/// A value for each row of a small table.
pub(crate) fn collect<T>(
    trace: &Trace,
    table: &'static Table,
    columns: &[&str],
    convert: impl Fn(Row) -> T,
) -> Result<Vec<T>, wavetap_trace::Error> {
    let mut values = Vec::new();
    let visited = for_each_row(trace, table, columns, |row| {
        values.push(convert(row));
        Ok(())
    });
    visited.map(|()| values)
}
