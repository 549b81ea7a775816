//! What to tell a user whose SQL did not run.

use rusqlite::{Error, ErrorCode};
use wavetap_trace::schema::{TABLES, Table};

use crate::exit::Failure;

const EXAMPLE: &str = "select name, count(*) from kernels group by name";

pub(super) fn no_statement() -> Failure {
    Failure::usage("the SQL holds no statement", format!("Try: {EXAMPLE}"))
}

pub(super) fn several_statements() -> Failure {
    Failure::usage(
        "the SQL holds more than one statement",
        "Run one at a time, or name the steps with WITH.",
    )
}

pub(super) fn not_read_only() -> Failure {
    Failure::usage(
        "queries are read-only: they cannot write, attach databases, change settings or load \
         extensions",
        "Use SELECT, with WITH in place of temporary tables and views.",
    )
}

pub(super) fn parameters() -> Failure {
    Failure::usage("the SQL has a parameter, which nothing fills in", "Write its value in place.")
}

/// Adds the next step to an error from compiling or running `sql`.
pub(crate) fn explain(error: Error, sql: &str) -> Failure {
    // The error's own text would repeat the whole statement.
    let (code, message) = match error {
        Error::SqlInputError { error, msg, .. } => (error.code, msg),
        error => (error.sqlite_error_code().unwrap_or(ErrorCode::Unknown), error.to_string()),
    };
    if code == ErrorCode::AuthorizationForStatementDenied
        || message.starts_with("not authorized")
        || message.ends_with("may not be modified")
    {
        return not_read_only();
    }
    let (cause, next_step) = match code {
        ErrorCode::Unknown | ErrorCode::TypeMismatch => {
            return Failure::usage(format!("wrong SQL: {message}"), hint(&message, sql));
        }
        // The virtual tables' errors come with their own next step.
        _ => message.rsplit_once('\n').unwrap_or((
            &message,
            "Narrow the query, or run it with DuckDB on the trace's Parquet files.",
        )),
    };
    Failure::new(cause, next_step)
}

fn hint(message: &str, sql: &str) -> String {
    let used: Vec<_> = TABLES.iter().filter(|table| mentions(sql, table)).collect();
    if message.starts_with("ambiguous column") {
        "Put the name or alias of its table before it, as in kernels.name.".into()
    } else if message.contains("column") && !used.is_empty() {
        used.into_iter().map(|table| list_columns(table)).collect::<Vec<_>>().join("\n")
    } else if message.starts_with("no such table") || message.starts_with("no such column") {
        let names: Vec<_> = TABLES.iter().map(|table| table.name).collect();
        format!("The tables are: {}.", names.join(", "))
    } else if message == "integer overflow" {
        "Use total() in place of sum(), or sum durations rather than times.".into()
    } else {
        format!("The dialect is SQLite's. For example: {EXAMPLE}")
    }
}

/// SQLite stops at the first wrong name and does not say which tables it had come to.
fn mentions(sql: &str, table: &Table) -> bool {
    let mut words = sql.split(|character: char| !character.is_alphanumeric() && character != '_');
    words.any(|word| word.eq_ignore_ascii_case(table.name))
}

fn list_columns(table: &Table) -> String {
    let names: Vec<_> = table.columns.iter().map(|column| column.name).collect();
    format!("The columns of {} are: {}.", table.name, names.join(", "))
}
