//! A new database, filled in one transaction.

use std::path::Path;

use foldhash::HashMap;
use rusqlite::{Connection, Result, ToSql};

use super::schema;

pub(super) struct Database {
    pub(super) connection: Connection,
    suffix: String,
    strings: HashMap<Box<str>, i64>,
    /// The statements that insert, by table and columns.
    inserts: HashMap<(&'static str, &'static str), String>,
}

/// Adds a row, as in `insert!(database, "track", nid = 1, name_id = 2)`, and gives its id.
macro_rules! insert {
    ($database:expr, $table:literal, $($column:ident = $value:expr),+ $(,)?) => {{
        let values: &[&dyn rusqlite::ToSql] = &[$(&$value),+];
        $database.insert($table, stringify!($($column)+), values)
    }};
}
pub(super) use insert;

impl Database {
    pub(super) fn create(path: &Path) -> Result<Self> {
        // SQLite would take a relative name that starts with `file:` for a URI.
        let connection = Connection::open(Path::new(".").join(path))?;
        connection.set_prepared_statement_cache_capacity(32);
        let guid = uuid::Uuid::now_v7().to_string();
        // The caller discards the file unless all goes well, so nothing has to be rolled back.
        connection.execute_batch(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF; BEGIN",
        )?;
        connection.execute_batch(&schema::create(&guid))?;
        let suffix = schema::suffix(&guid);
        let (strings, inserts) = Default::default();
        let mut this = Self { connection, suffix: suffix.clone(), strings, inserts };
        for (tag, value) in [("schema_version", "3"), ("uuid", &suffix), ("guid", &guid)] {
            insert!(this, "metadata", tag = tag, value = value)?;
        }
        Ok(this)
    }

    /// `columns` are separated by white space. See [`insert`].
    pub(super) fn insert(
        &mut self,
        table: &'static str,
        columns: &'static str,
        values: &[&dyn ToSql],
    ) -> Result<i64> {
        let sql = self.inserts.entry((table, columns)).or_insert_with(|| {
            let names = columns.split_whitespace().map(|it| it.trim_start_matches("r#"));
            let names = names.collect::<Vec<_>>().join("\", \"");
            let places = vec!["?"; values.len()].join(", ");
            format!("INSERT INTO rocpd_{table}{} (\"{names}\") VALUES ({places})", self.suffix)
        });
        self.connection.prepare_cached(sql)?.insert(values)
    }

    /// The row of `rocpd_string` that holds `text`.
    pub(super) fn string(&mut self, text: &str) -> Result<i64> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = insert!(self, "string", string = text)?;
        self.strings.insert(text.into(), id);
        Ok(id)
    }

    pub(super) fn finish(self) -> Result<()> {
        self.connection.execute_batch("COMMIT")?;
        self.connection.close().map_err(|(_, error)| error)
    }
}
