//! What a scan yields.

use std::sync::Arc;

/// Consecutive rows of a table, at least one, as columns. `None` is NULL.
///
/// Columns are numbered as they were named to [`Trace::scan`](crate::Trace::scan). Asking for one
/// as a type other than the schema's is a bug in the caller, and panics.
#[derive(Debug)]
pub struct Rows {
    pub(super) len: usize,
    pub(super) columns: Vec<Cells>,
}

#[derive(Debug)]
pub(super) enum Cells {
    Ints(Vec<Option<i64>>),
    Reals(Vec<Option<f64>>),
    Texts(Texts),
}

impl Rows {
    /// How many rows there are.
    #[expect(clippy::len_without_is_empty, reason = "there is always a row")]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The values of an integer column.
    pub fn ints(&self, column: usize) -> &[Option<i64>] {
        let Cells::Ints(ints) = &self.columns[column] else { panic!("not an integer column") };
        ints
    }

    /// The values of a real column.
    pub fn reals(&self, column: usize) -> &[Option<f64>] {
        let Cells::Reals(reals) = &self.columns[column] else { panic!("not a real column") };
        reals
    }

    /// The values of a text column.
    pub fn texts(&self, column: usize) -> &Texts {
        let Cells::Texts(texts) = &self.columns[column] else { panic!("not a text column") };
        texts
    }

    /// The rows with these numbers.
    pub(super) fn only(self, rows: &[usize]) -> Self {
        let columns = self.columns.into_iter().map(|cells| match cells {
            Cells::Ints(ints) => Cells::Ints(rows.iter().map(|&row| ints[row]).collect()),
            Cells::Reals(reals) => Cells::Reals(rows.iter().map(|&row| reals[row]).collect()),
            Cells::Texts(texts) => Cells::Texts(texts.only(rows)),
        });
        Self { len: rows.len(), columns: columns.collect() }
    }
}

/// The values of a text column, as codes into the texts that occur in these rows.
///
/// To group by text, look up each of [`distinct`](Self::distinct) once and index the results by
/// [`codes`](Self::codes). Codes mean nothing outside their own [`Rows`].
#[derive(Debug)]
pub struct Texts {
    pub(super) distinct: Vec<Arc<str>>,
    pub(super) codes: Vec<Option<u32>>,
}

impl Texts {
    /// The texts that occur, in order of first use.
    pub fn distinct(&self) -> &[Arc<str>] {
        &self.distinct
    }

    /// For each row, the position of its text in [`distinct`](Self::distinct).
    pub fn codes(&self) -> &[Option<u32>] {
        &self.codes
    }

    /// The text of one row.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.codes[row].map(|code| &*self.distinct[code as usize])
    }

    /// The codes are given anew, so that no text stays whose rows are all gone.
    fn only(&self, rows: &[usize]) -> Self {
        let mut distinct = Vec::new();
        let mut new_codes = vec![None; self.distinct.len()];
        let mut recode = |code: u32| {
            *new_codes[code as usize].get_or_insert_with(|| {
                distinct.push(self.distinct[code as usize].clone());
                distinct.len() as u32 - 1
            })
        };
        let codes = rows.iter().map(|&row| self.codes[row].map(&mut recode)).collect();
        Self { distinct, codes }
    }
}
