//! The tables of a rocpd database, read by the names of their columns.
//!
//! Views are never used. Their inner joins drop rows, and a view can be made to run for ever.

use std::io;
use std::path::Path;

use foldhash::HashMap;
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use tempfile::NamedTempFile;

use crate::import::error::{COPY_AGAIN, MEND, excerpt};
use crate::import::{Error, MAX_RECORD_BYTES, Result, number, source};

/// Of a gzipped database, which has to be unpacked to a file.
const MAX_UNPACKED_BYTES: u64 = 64 << 30;
const DAMAGED: &str = "the database is damaged or cut short";

pub(super) struct Database {
    connection: Connection,
    tables: Vec<String>,
    _unpacked: Option<NamedTempFile>,
}

fn damaged(cause: rusqlite::Error) -> Error {
    // A failure to prepare a statement would quote all of it.
    let cause = match cause {
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        cause => cause.to_string(),
    };
    Error::new(format!("{DAMAGED}: {cause}"), COPY_AGAIN)
}

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let unpacked = match source::bytes(path)? {
            (bytes, true) => Some(unpack(bytes)?),
            _ => None,
        };
        // SQLite would take a relative name that starts with `file:` for a URI.
        let path = Path::new(".").join(unpacked.as_ref().map_or(path, |file| file.path()));
        let bytes = path.metadata().map_err(Error::unreadable)?.len();
        let open = || {
            let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_RECORD_BYTES as i32)?;
            connection.pragma_update(None, "trusted_schema", false)?;
            let tables = connection
                .prepare("select name from sqlite_schema where type = 'table' and rootpage > 0")?
                .query_map([], |row| row.get(0))?
                .collect::<Result<_, _>>()?;
            let page_bytes = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
            Ok((connection, tables, page_bytes))
        };
        let (connection, tables, page_bytes): (_, _, u32) = open().map_err(damaged)?;
        // SQLite would fill up the last page with zeros.
        if !bytes.is_multiple_of(page_bytes.into()) {
            return Err(Error::new(format!("{DAMAGED}: it ends inside a page"), COPY_AGAIN));
        }
        Ok(Self { connection, tables, _unpacked: unpacked })
    }

    /// A merged database has a set of tables for each that went into it.
    pub(super) fn sets(&self) -> impl Iterator<Item = Set<'_>> {
        let suffixes = self.tables.iter().filter_map(|it| it.strip_prefix("rocpd_info_process"));
        suffixes.map(|suffix| Set { database: self, suffix })
    }
}

fn unpack(bytes: impl io::Read) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    let copied = io::copy(&mut bytes.take(MAX_UNPACKED_BYTES), &mut file);
    if copied.map_err(Error::unreadable)? == MAX_UNPACKED_BYTES {
        let cause = format!("it unpacks to more than {} GiB", MAX_UNPACKED_BYTES >> 30);
        return Err(Error::new(cause, "Unpack it with gunzip, and import the result."));
    }
    Ok(file)
}

/// The tables whose names end alike.
#[derive(Clone, Copy)]
pub(super) struct Set<'a> {
    database: &'a Database,
    suffix: &'a str,
}

impl Set<'_> {
    /// The table's name for SQL, if it is there.
    fn table(&self, name: &str) -> Option<String> {
        let names = [format!("rocpd_{name}{}", self.suffix), format!("rocpd_{name}")];
        let name = names.iter().find(|name| self.database.tables.contains(name))?;
        Some(format!("\"{}\"", name.replace('"', "\"\"")))
    }

    /// Visits the rows of `sql`, in which `{region}` stands for that table. The first table is the
    /// one that is read: if it is missing, there are no rows.
    pub(super) fn each(&self, sql: &str, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        let (mut text, mut main) = (String::new(), None);
        for (index, piece) in sql.split(['{', '}']).enumerate() {
            if index % 2 == 0 {
                text.push_str(piece);
                continue;
            }
            match (self.table(piece), main) {
                (Some(table), _) => text.push_str(&table),
                (None, None) => return Ok(()),
                (None, _) => {
                    return Err(Error::new(format!("rocpd_{piece} is missing"), COPY_AGAIN));
                }
            }
            main = main.or(Some(piece));
        }
        let mut statement = self.database.connection.prepare(&text).map_err(damaged)?;
        let names = statement.column_names().map(str::to_owned);
        let places = names.zip(0..).collect();
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().map_err(damaged)? {
            visit(&Row { row, places: &places, table: main.unwrap_or_default() })?;
        }
        Ok(())
    }
}

/// A column that this version of the schema lacks is NULL.
pub(super) struct Row<'a> {
    row: &'a rusqlite::Row<'a>,
    places: &'a HashMap<String, usize>,
    table: &'a str,
}

impl Row<'_> {
    fn get(&self, column: &str) -> ValueRef<'_> {
        let value = self.places.get(column).and_then(|&place| self.row.get_ref(place).ok());
        value.unwrap_or(ValueRef::Null)
    }

    pub(super) fn int(&self, column: &str) -> Option<i64> {
        match self.get(column) {
            ValueRef::Integer(value) => Some(value),
            // SQLite makes a real of a number from 2^63 on.
            ValueRef::Real(value) => number::whole(&format!("{value:.1}")),
            ValueRef::Text(_) => number::whole(&self.text(column)),
            _ => None,
        }
    }

    pub(super) fn real(&self, column: &str) -> Option<f64> {
        match self.get(column) {
            ValueRef::Real(value) => Some(value).filter(|value| value.is_finite()),
            _ => self.int(column).map(|value| value as f64),
        }
    }

    /// Empty for NULL.
    pub(super) fn text(&self, column: &str) -> std::borrow::Cow<'_, str> {
        match self.get(column) {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes),
            ValueRef::Integer(value) => value.to_string().into(),
            _ => "".into(),
        }
    }

    /// A column of JSON. Null if it holds anything else.
    pub(super) fn json(&self, column: &str) -> serde_json::Value {
        let text = self.text(column);
        if text.len() <= "{}".len() {
            return serde_json::Value::Null;
        }
        serde_json::from_str(&text).unwrap_or_default()
    }

    pub(super) fn time(&self, column: &str) -> Result<i64> {
        let time = self.int(column).and_then(|ns| number::time(ns.into()));
        time.ok_or_else(|| {
            self.wrong(&format!("`{column}` is {}, not a time", excerpt(&self.text(column))))
        })
    }

    pub(super) fn wrong(&self, cause: &str) -> Error {
        Error::new(format!("in row {} of rocpd_{}, {cause}", self.text("id"), self.table), MEND)
    }
}
