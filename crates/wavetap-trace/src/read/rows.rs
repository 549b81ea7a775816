//! What a scan yields.

use std::sync::Arc;

/// Consecutive rows of a table, at least one, as columns. `None` is NULL.
///
/// Columns are numbered as they were named to [`Trace::scan`](crate::Trace::scan). Asking for one
/// as a type other than the schema's is a bug in the caller, and panics.
#[derive(Debug)]
pub struct Rows {
    pub(super) len: usize,
    pub(super) first: u64,
    /// Each with whether it is known to be constant.
    pub(super) columns: Vec<(Arc<Cells>, bool)>,
}

#[derive(Debug)]
pub(super) enum Cells {
    Ints(Vec<Option<i64>>),
    Reals(Vec<Option<f64>>),
    Texts(Texts),
}

impl Cells {
    /// For cells that are all the same.
    pub(super) fn repeat_first(&self, rows: usize) -> Self {
        match self {
            Self::Ints(ints) => Self::Ints(ints[..1].repeat(rows)),
            Self::Reals(reals) => Self::Reals(reals[..1].repeat(rows)),
            Self::Texts(Texts { distinct, codes, has_null }) => Self::Texts(Texts {
                distinct: distinct.clone(),
                codes: codes[..1].repeat(rows),
                has_null: *has_null,
            }),
        }
    }

    /// Those with these numbers.
    fn only(&self, rows: impl Iterator<Item = usize>) -> Self {
        match self {
            Self::Ints(ints) => Self::Ints(rows.map(|row| ints[row]).collect()),
            Self::Reals(reals) => Self::Reals(rows.map(|row| reals[row]).collect()),
            Self::Texts(texts) => Self::Texts(texts.only(rows)),
        }
    }
}

impl Rows {
    /// How many rows there are.
    #[expect(clippy::len_without_is_empty, reason = "there is always a row")]
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// How many rows of the table come before these, counting those that the scan left unread.
    pub fn first(&self) -> u64 {
        self.first
    }

    /// Whether the column is known to be the same in all rows. If not, it still may be.
    #[inline]
    pub fn is_constant(&self, column: usize) -> bool {
        self.columns[column].1
    }

    /// The values of an integer column.
    #[inline]
    pub fn ints(&self, column: usize) -> &[Option<i64>] {
        let Cells::Ints(ints) = &*self.columns[column].0 else { panic!("not an integer column") };
        ints
    }

    /// The values of a real column.
    #[inline]
    pub fn reals(&self, column: usize) -> &[Option<f64>] {
        let Cells::Reals(reals) = &*self.columns[column].0 else { panic!("not a real column") };
        reals
    }

    /// The values of a text column.
    #[inline]
    pub fn texts(&self, column: usize) -> &Texts {
        let Cells::Texts(texts) = &*self.columns[column].0 else { panic!("not a text column") };
        texts
    }

    /// The rows with these numbers.
    pub(super) fn only(self, rows: &[usize]) -> Self {
        let columns = self.columns.iter();
        let columns = columns.map(|(cells, same)| (cells.only(rows.iter().copied()).into(), *same));
        Self { len: rows.len(), first: self.first, columns: columns.collect() }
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
    pub(super) has_null: bool,
}

impl Texts {
    /// The texts that occur, in order of first use.
    #[inline]
    pub fn distinct(&self) -> &[Arc<str>] {
        &self.distinct
    }

    /// For each row, the position of its text in [`distinct`](Self::distinct).
    #[inline]
    pub fn codes(&self) -> &[Option<u32>] {
        &self.codes
    }

    /// Whether any row is NULL.
    pub fn has_null(&self) -> bool {
        self.has_null
    }

    /// The text of one row.
    #[inline]
    pub fn get(&self, row: usize) -> Option<&str> {
        self.codes[row].map(|code| &*self.distinct[code as usize])
    }

    /// The codes are given anew, so that no text stays whose rows are all gone.
    fn only(&self, rows: impl Iterator<Item = usize>) -> Self {
        let mut distinct = Vec::new();
        let mut new_codes = vec![None; self.distinct.len()];
        let mut recode = |code: u32| {
            *new_codes[code as usize].get_or_insert_with(|| {
                distinct.push(self.distinct[code as usize].clone());
                distinct.len() as u32 - 1
            })
        };
        let codes: Vec<_> = rows.map(|row| self.codes[row].map(&mut recode)).collect();
        Self { distinct, has_null: codes.contains(&None), codes }
    }
}
