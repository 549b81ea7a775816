//! The tests' Python, and DuckDB as an independent reader of traces.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::{stdout_of, tools};

/// The `python` tier.
#[derive(Clone, Copy, Debug)]
pub struct Python(pub(crate) ());

impl Python {
    /// The virtual environment.
    pub fn folder() -> PathBuf {
        tools().join("python")
    }

    /// The interpreter.
    pub fn path(&self) -> PathBuf {
        Self::folder().join("bin/python")
    }

    /// Runs DuckDB's SQL with each table of a trace as a view. Gives an array of rows, each an array.
    #[track_caller]
    pub fn duckdb(&self, trace: impl AsRef<Path>, sql: &str) -> Value {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/duckdb_query.py");
        let rows = stdout_of(Command::new(self.path()).arg(script).arg(trace.as_ref()).arg(sql));
        serde_json::from_str(&rows).expect("the script prints JSON")
    }
}

/// The `torch` tier.
#[derive(Clone, Copy, Debug)]
pub struct Torch(pub(crate) ());

impl Torch {
    /// Holds the conda environment, `env`.
    pub fn folder() -> PathBuf {
        tools().join("torch")
    }

    /// The interpreter.
    pub fn path(&self) -> PathBuf {
        Self::folder().join("env/bin/python")
    }
}
