//! A trace as a read-only SQLite database.
//!
//! Each table is a virtual table that reads only the columns and row groups that a statement needs.
//! One pass over it streams from the Parquet files. SQLite builds no index on a virtual table,
//! which would make joins quadratic, so a table that is visited again is held in memory and sorted
//! to suit.

mod held;
mod mistake;
mod plan;
mod table;

use std::sync::Arc;

use rusqlite::config::DbConfig;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::vtab::Module;
use rusqlite::{Batch, Connection, Statement};
use wavetap_trace::Trace;
use wavetap_trace::schema::TABLES;

pub(crate) use self::mistake::explain;
use self::table::TraceTable;
use crate::exit::Failure;

pub(crate) fn connect(trace: Trace) -> rusqlite::Result<Connection> {
    const MODULE: Module<TraceTable> = Module::read_only_module();
    let mut database = Connection::open_in_memory()?;
    database.create_module("trace", &MODULE, Some(Arc::new(trace)))?;
    for table in TABLES {
        database.execute(&format!("create virtual table {} using trace", table.name), [])?;
    }
    // Else a misspelt "column" is taken for a string, and gives a wrong answer with no error.
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    database.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    database.authorizer(Some(allow_reads))?;
    Ok(database)
}

fn allow_reads(context: AuthContext) -> Authorization {
    let allowed = match context.action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive => true,
        AuthAction::Function { function_name } => function_name != "load_extension",
        AuthAction::Pragma { pragma_name, .. } => pragma_name.eq_ignore_ascii_case("table_info"),
        _ => false,
    };
    if allowed { Authorization::Allow } else { Authorization::Deny }
}

/// Compiles `sql`, which must be one statement that only reads.
pub(crate) fn prepare<'a>(database: &'a Connection, sql: &str) -> Result<Statement<'a>, Failure> {
    let mut statements = Batch::new(database, sql);
    let Some(statement) = statements.next().map_err(|error| explain(error, sql))? else {
        return Err(mistake::no_statement());
    };
    if !matches!(statements.next(), Ok(None)) {
        return Err(mistake::several_statements());
    }
    // The authorizer is not asked about VACUUM, nor about a DROP of what does not exist.
    if !statement.readonly() || statement.column_count() == 0 {
        return Err(mistake::not_read_only());
    }
    if statement.parameter_count() > 0 {
        return Err(mistake::parameters());
    }
    Ok(statement)
}
