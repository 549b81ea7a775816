//! What each table gives to the timeline.

use std::io;

use wavetap_trace::schema::{
    ALLOCATIONS, API_CALLS, COPIES, Column, KERNELS, Kind, MARKERS, Table,
};
use wavetap_trace::{Rows, Texts};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Runs on a device's stream, at the head of an arrow.
    Work,
    /// Runs on a thread, at the tail of arrows.
    Call,
    Marker,
    Allocation,
}

pub(crate) struct Source {
    pub(crate) table: &'static Table,
    pub(crate) role: Role,
    pub(crate) category: &'static str,
    /// The column that names the slice.
    pub(crate) name: &'static str,
    /// The columns that say where and when. Every other column becomes an argument.
    pub(crate) placing: &'static [&'static str],
}

const ON_STREAM: &[&str] = &["host", "pid", "process", "device", "stream", "start_ns", "end_ns"];
const ON_THREAD: &[&str] = &["host", "pid", "process", "tid", "start_ns", "end_ns"];

pub(super) static SOURCES: [Source; 5] = [
    Source {
        table: KERNELS,
        role: Role::Work,
        category: "kernel",
        name: "name",
        placing: ON_STREAM,
    },
    Source {
        table: COPIES,
        role: Role::Work,
        category: "copy",
        name: "direction",
        placing: ON_STREAM,
    },
    Source {
        table: API_CALLS,
        role: Role::Call,
        category: "call",
        name: "name",
        placing: ON_THREAD,
    },
    Source {
        table: MARKERS,
        role: Role::Marker,
        category: "marker",
        name: "name",
        placing: ON_THREAD,
    },
    Source {
        table: ALLOCATIONS,
        role: Role::Allocation,
        category: "allocation",
        name: "operation",
        placing: &["host", "pid", "process", "tid", "time_ns"],
    },
];

impl Source {
    /// The number of a column, in a scan of all of them.
    pub(crate) fn column(&self, name: &str) -> Option<usize> {
        self.table.columns.iter().position(|column| column.name == name)
    }

    /// The columns of the host, the start, the end and the kind, which only markers use.
    pub(super) fn timing(&self) -> [&'static str; 4] {
        match self.role {
            Role::Marker => ["host", "start_ns", "end_ns", "kind"],
            Role::Allocation => ["host", "time_ns", "time_ns", "host"],
            Role::Work | Role::Call => ["host", "start_ns", "end_ns", "host"],
        }
    }

    /// The values of an integer column, unless the table lacks it.
    pub(crate) fn ints<'a>(&self, rows: &'a Rows, name: &str) -> Ints<'a> {
        Ints(self.column(name).map_or(&[], |column| rows.ints(column)))
    }

    pub(crate) fn names<'a>(&self, rows: &'a Rows) -> &'a Texts {
        rows.texts(self.column(self.name).expect("a column of the table"))
    }

    /// The arguments that any of `rows` has. `intern` gives the id of a text.
    pub(crate) fn arguments<'a>(
        &self,
        rows: &'a Rows,
        mut intern: impl FnMut(&str) -> io::Result<u64>,
    ) -> io::Result<Vec<(&'static str, Argument<'a>)>> {
        let mut arguments = Vec::new();
        for (number, &Column { name, kind }) in self.table.columns.iter().enumerate() {
            if name == self.name || self.placing.contains(&name) {
                continue;
            } else if kind == Kind::Text {
                let texts = rows.texts(number);
                let ids = texts.distinct().iter().map(|text| intern(text));
                let ids = ids.collect::<io::Result<Vec<_>>>()?;
                if !ids.is_empty() {
                    arguments.push((name, Argument::Text { codes: texts.codes(), ids }));
                }
            } else {
                let values = rows.ints(number);
                let telling = if rows.is_constant(number) { &values[..1] } else { values };
                if telling.iter().any(Option::is_some) {
                    arguments.push((name, Argument::Integer(values)));
                }
            }
        }
        Ok(arguments)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Ints<'a>(&'a [Option<i64>]);

impl Ints<'_> {
    pub(crate) fn get(self, row: usize) -> Option<i64> {
        *self.0.get(row)?
    }
}

/// A column of arguments.
pub(crate) enum Argument<'a> {
    Integer(&'a [Option<i64>]),
    Text { codes: &'a [Option<u32>], ids: Vec<u64> },
}

impl Argument<'_> {
    /// The bits of the integer, or the id of the text.
    #[inline]
    pub(crate) fn get(&self, row: usize) -> Option<u64> {
        match self {
            Self::Integer(values) => values[row].map(|value| value as u64),
            Self::Text { codes, ids } => codes[row].map(|code| ids[code as usize]),
        }
    }
}
