//! Where results go: files, folders and traces that appear whole, and text for terminals and
//! spreadsheets in which users' names stay text.

mod file;
mod folder;
mod progress;
pub(crate) mod rows;
mod table;
mod text;
mod trace;

pub(crate) use file::{build_file, write_file};
pub(crate) use folder::build_folder;
pub(crate) use progress::{clear_progress, hide_progress, show_progress};
pub(crate) use table::{Align, Table};
pub(crate) use text::{csv_text, escape};
pub(crate) use trace::{build_trace, check_replaceable, earlier_trace};
