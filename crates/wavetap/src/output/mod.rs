//! Shows users' text in terminals and spreadsheets so that it stays text.

mod file;
mod folder;
mod progress;
pub(crate) mod rocprof;
pub(crate) mod rows;
mod table;
mod text;

pub(crate) use file::{build_file, write_file};
pub(crate) use folder::build_folder;
pub(crate) use progress::{clear_progress, hide_progress, show_progress};
pub(crate) use table::{Align, Table};
pub(crate) use text::{csv_text, escape};
