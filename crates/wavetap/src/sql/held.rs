//! The columns of a table in memory, sorted so that a join finds its rows by binary search.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use rusqlite::types::ValueRef;
use wavetap_trace::schema::{Kind, Table};
use wavetap_trace::{Error, Rows, Trace};

use super::plan::{Condition, Plan, Test};

pub(super) struct Held {
    /// By position in the schema. Those that the plan does not use are empty.
    columns: Vec<Column>,
    /// Row numbers, in the order of the plan's sort key.
    sorted: Vec<u32>,
    /// For each batch, the number of its first row here and in the table.
    batches: Vec<(u32, u64)>,
}

impl Held {
    pub(super) fn load(trace: &Trace, table: &'static Table, plan: &Plan) -> Result<Self, Error> {
        let mut columns: Vec<_> =
            table.columns.iter().map(|column| Column::new(column.kind)).collect();
        let mut codes = vec![HashMap::default(); columns.len()];
        let (mut sorted, mut batches) = (Vec::new(), Vec::new());
        for rows in plan.scan(trace, table) {
            let rows = rows?;
            batches.push((sorted.len() as u32, rows.first()));
            for (source, &column) in plan.used.iter().enumerate() {
                columns[column].append(&rows, source, &mut codes[column]);
            }
            sorted.extend(sorted.len() as u32..(sorted.len() + rows.len()) as u32);
        }
        columns.iter_mut().zip(codes).for_each(|(column, codes)| column.rank_texts(codes));
        // A stable sort per column, from the last: each meets few values or nearly sorted ones.
        for column in plan.sort_key().into_iter().rev() {
            sorted.sort_by_key(|&row| columns[column].key(row));
        }
        Ok(Self { columns, sorted, batches })
    }

    /// The positions of the rows that meet the plan's conditions with these values, and perhaps of
    /// more.
    pub(super) fn find<'v>(
        &self,
        plan: &Plan,
        values: impl Iterator<Item = ValueRef<'v>>,
    ) -> Range<usize> {
        let (mut start, mut end) = (0, self.sorted.len());
        for (&Condition { column, test, .. }, value) in plan.conditions.iter().zip(values) {
            if value == ValueRef::Null && test != Test::Is {
                return 0..0;
            }
            let column = &self.columns[column];
            // Without this condition, the rows are not sorted for the next.
            let Some((least, most)) = column.keys_around(value) else { break };
            if test != Test::AtMost {
                start += self.sorted[start..end].partition_point(|&row| column.key(row) < least);
            }
            if test != Test::AtLeast {
                end =
                    start + self.sorted[start..end].partition_point(|&row| column.key(row) <= most);
            }
        }
        start..end
    }

    /// Where in the table the row at `position` is.
    pub(super) fn row_number(&self, position: usize) -> u64 {
        let row = self.sorted[position];
        let (here, in_table) = self.batches[self.batches.partition_point(|it| it.0 <= row) - 1];
        in_table + u64::from(row - here)
    }

    /// Nothing if the column was not loaded.
    pub(super) fn value(&self, position: usize, column: usize) -> Option<ValueRef<'_>> {
        let column = Some(&self.columns[column]).filter(|column| !column.keys.is_empty())?;
        Some(column.key(self.sorted[position]).map_or(ValueRef::Null, |key| match column.kind {
            Kind::Integer | Kind::Rising => ValueRef::Integer(key),
            Kind::Real => ValueRef::Real(f64::from_bits(key as u64)),
            Kind::Text => ValueRef::Text(column.texts[key as usize].as_bytes()),
        }))
    }
}

/// An integer, the bits of a real, or the position of a text. NULL sorts first, as in SQLite.
type Key = Option<i64>;

struct Column {
    kind: Kind,
    /// With `present`, the [`Key`] of each row in 9 bytes and not 16.
    keys: Vec<i64>,
    present: Vec<bool>,
    /// Distinct and sorted, so keys compare as their texts do.
    texts: Vec<Arc<str>>,
}

impl Column {
    fn new(kind: Kind) -> Self {
        Self { kind, keys: Vec::new(), present: Vec::new(), texts: Vec::new() }
    }

    fn key(&self, row: u32) -> Key {
        self.present[row as usize].then_some(self.keys[row as usize])
    }

    /// Texts get keys in order of first use, kept in `codes` until `rank_texts`.
    fn append(&mut self, rows: &Rows, source: usize, codes: &mut HashMap<Arc<str>, i64>) {
        match self.kind {
            Kind::Integer | Kind::Rising => self.extend(rows.ints(source), |value| value),
            Kind::Real => self.extend(rows.reals(source), |value| value.to_bits() as i64),
            Kind::Text => {
                let texts = rows.texts(source);
                let keys = texts.distinct().iter().map(|text| {
                    let next = codes.len() as i64;
                    *codes.entry(text.clone()).or_insert(next)
                });
                let keys: Vec<_> = keys.collect();
                self.extend(texts.codes(), |code| keys[code as usize]);
            }
        }
    }

    fn extend<T: Copy>(&mut self, cells: &[Option<T>], key: impl Fn(T) -> i64) {
        self.keys.extend(cells.iter().map(|cell| cell.map_or(0, &key)));
        self.present.extend(cells.iter().map(Option::is_some));
    }

    fn rank_texts(&mut self, codes: HashMap<Arc<str>, i64>) {
        if codes.is_empty() {
            return;
        }
        let mut codes: Vec<_> = codes.into_iter().collect();
        codes.sort_unstable();
        let mut ranks = vec![0; codes.len()];
        for (rank, (text, code)) in codes.into_iter().enumerate() {
            ranks[code as usize] = rank as i64;
            self.texts.push(text);
        }
        self.keys.iter_mut().for_each(|key| *key = ranks[*key as usize]);
    }

    /// The least key that is not below `value`, and the greatest that is not above it. Nothing if
    /// SQLite might convert either side before it compares them.
    fn keys_around(&self, value: ValueRef) -> Option<(Key, Key)> {
        let (least, most) = match (self.kind, value) {
            (_, ValueRef::Null) => return Some((None, None)),
            (Kind::Text, ValueRef::Text(value)) => {
                match self.texts.binary_search_by(|text| text.as_bytes().cmp(value)) {
                    Ok(rank) => (rank as i64, rank as i64),
                    Err(next) => (next as i64, next as i64 - 1),
                }
            }
            (Kind::Integer | Kind::Rising, ValueRef::Integer(value)) => (value, value),
            (Kind::Integer | Kind::Rising, ValueRef::Real(value)) => {
                (value.ceil() as i64, value.floor() as i64)
            }
            _ => return None,
        };
        Some((Some(least), Some(most)))
    }
}
