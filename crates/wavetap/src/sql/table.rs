//! SQLite's virtual-table interface, over one table of a trace.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_int};
use std::ops::Range;
use std::sync::Arc;

use rusqlite::types::ValueRef;
use rusqlite::vtab::{
    Context, CreateVTab, Filters, IndexInfo, VTab, VTabConnection, VTabCursor, VTabKind,
    sqlite3_vtab, sqlite3_vtab_cursor,
};
use rusqlite::{Error, Result, ffi};
use wavetap_trace::schema::{Kind, TABLES, Table};
use wavetap_trace::{Rows, Scan, Trace};

use super::held::Held;
use super::plan::{MAX_HELD_VALUES, Plan};

#[repr(C)]
pub(super) struct TraceTable {
    base: sqlite3_vtab,
    trace: Arc<Trace>,
    table: &'static Table,
    /// Every plan that SQLite has weighed, by the number that it was given. They outlive cursors,
    /// since a correlated subquery opens a new one for each outer row.
    plans: RefCell<Vec<Planned>>,
}

struct Planned {
    plan: Arc<Plan>,
    visited: bool,
    held: Option<Arc<Held>>,
}

// SAFETY: the pointers in `base` are SQLite's, and it uses them only through the connection.
unsafe impl Send for TraceTable {}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab`.
unsafe impl VTab for TraceTable {
    type Aux = Arc<Trace>;
    type Cursor<'a> = Cursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        trace: Option<&Arc<Trace>>,
        _module: &str,
        _database: &str,
        name: &str,
        _arguments: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let table = TABLES.iter().find(|table| table.name == name);
        let (Some(trace), Some(&table)) = (trace.cloned(), table) else {
            return Err(Error::ModuleError(format!("no such table: {name}")));
        };
        let columns = table.columns.iter().map(|column| match column.kind {
            Kind::Integer | Kind::Rising => format!("\"{}\" integer", column.name),
            Kind::Real => format!("\"{}\" real", column.name),
            Kind::Text => format!("\"{}\" text", column.name),
        });
        let schema = format!("create table x({})", columns.collect::<Vec<_>>().join(", "));
        let this = Self { base: Default::default(), trace, table, plans: RefCell::default() };
        Ok((CString::new(schema)?.into(), this))
    }

    fn best_index(&self, offer: &mut IndexInfo) -> Result<bool> {
        let plan = Arc::new(Plan::negotiate(self.table, self.trace.rows(self.table), offer));
        let mut plans = self.plans.borrow_mut();
        offer.set_idx_num(plans.len() as c_int);
        plans.push(Planned { plan, visited: false, held: None });
        Ok(true)
    }

    fn open(&self) -> Result<Cursor<'_>> {
        Ok(Cursor { base: Default::default(), owner: self, source: Source::Idle, left: 0..0 })
    }
}

impl CreateVTab for TraceTable {
    const KIND: VTabKind = VTabKind::Default;
}

#[repr(C)]
pub(super) struct Cursor<'a> {
    base: sqlite3_vtab_cursor,
    owner: &'a TraceTable,
    source: Source<'a>,
    /// The positions in `source` that remain, from the current row on.
    left: Range<usize>,
}

enum Source<'a> {
    Idle,
    Streamed { plan: Arc<Plan>, scan: Box<Scan<'a>>, rows: Option<Rows> },
    Held(Arc<Held>),
}

impl Cursor<'_> {
    fn read_if_drained(&mut self) -> Result<()> {
        if self.left.is_empty()
            && let Source::Streamed { scan, rows, .. } = &mut self.source
        {
            *rows = scan.next().transpose().map_err(unreadable)?;
            self.left = 0..rows.as_ref().map_or(0, Rows::len);
        }
        Ok(())
    }

    fn value(&self, column: usize) -> Option<ValueRef<'_>> {
        let row = self.left.start;
        match &self.source {
            Source::Streamed { plan, rows: Some(rows), .. } => {
                let source = plan.used.binary_search(&column).ok()?;
                let value = match self.owner.table.columns[column].kind {
                    Kind::Integer | Kind::Rising => rows.ints(source)[row].map(ValueRef::Integer),
                    Kind::Real => rows.reals(source)[row].map(ValueRef::Real),
                    Kind::Text => rows.texts(source).get(row).map(ValueRef::from),
                };
                Some(value.unwrap_or(ValueRef::Null))
            }
            Source::Held(held) => held.value(row, column),
            _ => None,
        }
    }
}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab_cursor`.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, number: c_int, _: Option<&CStr>, values: &Filters) -> Result<()> {
        let TraceTable { trace, table, plans, .. } = self.owner;
        let Planned { plan, visited, held } = &mut plans.borrow_mut()[number as usize];
        // Only a second visit shows that this is an inner loop, and worth the memory.
        if !std::mem::replace(visited, true) && plan.order.is_empty() {
            let scan = Box::new(plan.scan(trace, table));
            self.source = Source::Streamed { plan: plan.clone(), scan, rows: None };
            self.left = 0..0;
            return self.read_if_drained();
        }
        let held = match held {
            Some(held) => held,
            None if !plan.fits => return Err(too_large(table)),
            None => held.insert(Arc::new(Held::load(trace, table, plan).map_err(unreadable)?)),
        };
        self.left = held.find(plan, values.iter());
        self.source = Source::Held(held.clone());
        Ok(())
    }

    fn next(&mut self) -> Result<()> {
        self.left.next();
        self.read_if_drained()
    }

    fn eof(&self) -> bool {
        self.left.is_empty()
    }

    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        let value =
            self.value(column as usize).ok_or(Error::InvalidColumnIndex(column as usize))?;
        context.set_result(value)
    }

    fn rowid(&self) -> Result<i64> {
        let row = match &self.source {
            Source::Streamed { rows: Some(rows), .. } => rows.first() + self.left.start as u64,
            Source::Held(held) => held.row_number(self.left.start),
            _ => 0,
        };
        Ok(row as i64 + 1)
    }
}

fn unreadable(error: wavetap_trace::Error) -> Error {
    Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_IOERR), Some(error.to_string()))
}

fn too_large(table: &Table) -> Error {
    let message = format!(
        "this join needs more than {} million values of {} in memory\n\
         Use fewer of its columns, or run the query with DuckDB on the trace's Parquet files.",
        MAX_HELD_VALUES / 1_000_000,
        table.name,
    );
    Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_TOOBIG), Some(message))
}
