//! How one mention of a table in a statement gets its rows.
//!
//! SQLite is told to check every condition again. So a plan may give too many rows, and the rules
//! of SQL's comparisons stay in SQLite.

use rusqlite::types::ValueRef;
use rusqlite::vtab::{IndexConstraintOp as Operator, IndexInfo};
use wavetap_trace::schema::{Kind, Table};
use wavetap_trace::{Scan, Trace, Wanted};

/// The most values of one table that are held in memory, at 9 bytes each.
pub(super) const MAX_HELD_VALUES: u64 = 200_000_000;

/// How a column compares with a value that SQLite supplies for each visit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Test {
    Equals,
    /// As `Equals`, but NULL is NULL.
    Is,
    AtLeast,
    AtMost,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Condition {
    pub(super) column: usize,
    pub(super) test: Test,
    /// Its position among those that SQLite offered.
    offered_as: usize,
}

/// Columns are positions in the table's schema.
#[derive(Debug, Default)]
pub(super) struct Plan {
    /// The columns that the statement reads.
    pub(super) used: Vec<usize>,
    /// Whether those fit in memory.
    pub(super) fits: bool,
    /// Equalities, then the bounds of at most one more column.
    pub(super) conditions: Vec<Condition>,
    /// The columns by which the rows are promised to be sorted. Never together with conditions.
    pub(super) order: Vec<usize>,
    /// What the statement's literals ask of integer columns.
    wanted: Vec<Wanted>,
}

impl Plan {
    /// Takes what it can use of SQLite's offer, and tells SQLite the cost.
    pub(super) fn negotiate(table: &Table, rows: u64, offer: &mut IndexInfo) -> Self {
        let used: Vec<_> =
            (0..table.columns.len()).filter(|column| offer.col_used() >> column & 1 == 1).collect();
        let fits = rows.saturating_mul(used.len().max(1) as u64) <= MAX_HELD_VALUES;
        let mut plan = Self { used, fits, wanted: literal_ranges(table, offer), ..Self::default() };
        if fits {
            let conditions = choose_conditions(table, offer);
            let is_literal = |condition: &Condition| {
                offer.rhs_value(condition.offered_as).is_ok_and(|value| value.is_some())
            };
            match choose_order(table, offer) {
                Some(order) if conditions.iter().all(is_literal) => plan.order = order,
                _ => plan.conditions = conditions,
            }
        }
        for (index, condition) in plan.conditions.iter().enumerate() {
            offer.constraint_usage(condition.offered_as).set_argv_index(index as i32 + 1);
        }
        let matches = (rows as f64 * plan.selectivity(table)).max(1.0);
        offer.set_order_by_consumed(!plan.order.is_empty());
        offer.set_estimated_rows(matches as i64);
        offer.set_estimated_cost(matches + (rows as f64 + 1.0).log2());
        plan
    }

    /// The used columns of the row groups that may have a wanted row.
    pub(super) fn scan<'a>(&self, trace: &'a Trace, table: &'static Table) -> Scan<'a> {
        let names: Vec<_> = self.used.iter().map(|&column| table.columns[column].name).collect();
        trace.scan(table, &names).wanting(&self.wanted)
    }

    /// The columns to sort the held rows by.
    pub(super) fn sort_key(&self) -> Vec<usize> {
        let searched = self.conditions.iter().map(|condition| condition.column);
        let mut key: Vec<_> = searched.chain(self.order.iter().copied()).collect();
        key.dedup();
        key
    }

    /// A guess at the share of rows that match, good enough to order a join.
    fn selectivity(&self, table: &Table) -> f64 {
        let bounds = self.conditions.iter().filter(|condition| is_bound(condition)).count();
        let equalities = self.conditions.iter().filter(|condition| !is_bound(condition));
        let shares = equalities.map(|condition| match table.columns[condition.column].kind {
            // Times and ids are nearly unique, but many may be NULL.
            Kind::Rising if condition.test == Test::Equals => 0.0,
            _ => 0.25,
        });
        shares.product::<f64>() * [1.0, 0.5, 0.001][bounds]
    }
}

fn is_bound(condition: &Condition) -> bool {
    matches!(condition.test, Test::AtLeast | Test::AtMost)
}

fn literal_ranges(table: &Table, offer: &IndexInfo) -> Vec<Wanted> {
    let ranges = usable(table, offer).filter_map(|Condition { column, test, offered_as }| {
        let column = Some(&table.columns[column]).filter(|it| it.kind != Kind::Text)?;
        let (least, most) = match offer.rhs_value(offered_as).ok()?? {
            ValueRef::Integer(value) => (value, value),
            ValueRef::Real(value) => (value.ceil() as i64, value.floor() as i64),
            _ => return None,
        };
        Some(match test {
            Test::Equals | Test::Is => (column.name, least..=most),
            Test::AtLeast => (column.name, least..=i64::MAX),
            Test::AtMost => (column.name, i64::MIN..=most),
        })
    });
    ranges.collect()
}

fn usable(table: &Table, offer: &IndexInfo) -> impl Iterator<Item = Condition> {
    offer.constraints().enumerate().filter_map(|(offered_as, constraint)| {
        let test = match constraint.operator() {
            Operator::SQLITE_INDEX_CONSTRAINT_EQ => Test::Equals,
            Operator::SQLITE_INDEX_CONSTRAINT_IS => Test::Is,
            Operator::SQLITE_INDEX_CONSTRAINT_GE | Operator::SQLITE_INDEX_CONSTRAINT_GT => {
                Test::AtLeast
            }
            Operator::SQLITE_INDEX_CONSTRAINT_LE | Operator::SQLITE_INDEX_CONSTRAINT_LT => {
                Test::AtMost
            }
            _ => return None,
        };
        let column = sortable(table, constraint.column())?;
        let is_bytewise = offer.collation(offered_as).is_ok_and(|name| name == "BINARY");
        (constraint.is_usable() && is_bytewise).then_some(Condition { column, test, offered_as })
    })
}

fn choose_conditions(table: &Table, offer: &IndexInfo) -> Vec<Condition> {
    let (bounds, mut chosen): (Vec<_>, Vec<_>) = usable(table, offer).partition(is_bound);
    chosen.sort_by_key(|condition| condition.column);
    chosen.dedup_by_key(|condition| condition.column);

    let bounds_of = |column| -> Vec<_> {
        let find = |test| bounds.iter().find(|bound| bound.column == column && bound.test == test);
        [Test::AtLeast, Test::AtMost].into_iter().filter_map(find).copied().collect()
    };
    let free = (0..table.columns.len())
        .filter(|&column| chosen.iter().all(|equality| equality.column != column));
    let tightest = free.map(bounds_of).max_by_key(Vec::len);
    chosen.extend(tightest.unwrap_or_default());
    chosen
}

/// SQLite's own sorter copies each row's text, so grouping a million long kernel names would move
/// gigabytes. Numbers are left to it.
fn choose_order(table: &Table, offer: &IndexInfo) -> Option<Vec<usize>> {
    let terms = offer.order_bys();
    let columns =
        terms.map(|term| sortable(table, term.column()).filter(|_| !term.is_order_by_desc()));
    let order: Vec<_> = columns.collect::<Option<_>>()?;
    order.iter().any(|&column| table.columns[column].kind == Kind::Text).then_some(order)
}

/// Leaves out the rowid, which is -1, and reals, whose bits do not sort as their values.
fn sortable(table: &Table, column: i32) -> Option<usize> {
    usize::try_from(column).ok().filter(|&column| table.columns[column].kind != Kind::Real)
}
