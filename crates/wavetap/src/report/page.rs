//! Lines for a terminal of a given width.

use std::path::Path;

use unicode_width::UnicodeWidthStr;

use super::shorten::{cut, shorten};
use crate::output::escape;

/// With less room than this beside the numbers, names that do not fit get lines of their own.
const ROOM_FOR_NAMES: usize = 30;

/// Text that is safe to print. Every method escapes what it is given.
pub(super) struct Page {
    pub(super) text: String,
    width: usize,
}

/// A column of numbers: its title and a cell for each row.
pub(super) type Column = (&'static str, Vec<String>);

pub(super) fn column<T>(title: &'static str, rows: &[T], cell: impl Fn(&T) -> String) -> Column {
    (title, rows.iter().map(cell).collect())
}

impl Page {
    pub(super) fn new(width: usize) -> Self {
        Self { text: String::new(), width }
    }

    pub(super) fn blank(&mut self) {
        self.text.push('\n');
    }

    /// One line, cut at the edge.
    pub(super) fn line(&mut self, text: &str) {
        self.push(&cut(&escape(text), self.width));
    }

    /// Wrapped at the edge, with the further lines indented.
    pub(super) fn paragraph(&mut self, text: &str) {
        let indent = " ".repeat(text.len() - text.trim_start_matches(' ').len() + 2);
        let options = textwrap::Options::new(self.width).subsequent_indent(&indent);
        self.push(&textwrap::fill(&escape(text), options));
    }

    /// A command to paste into a shell. It is never cut or wrapped, since that would break it.
    pub(super) fn command(&mut self, verb: &str, trace: &Path, options: &str) {
        let path = trace.to_string_lossy();
        let path = if path.starts_with('-') { format!("./{path}").into() } else { path };
        let path = shlex::try_quote(&path).expect("a path that was opened has no NUL");
        self.push(escape(&format!("  wavetap {verb} {path} {options}")).trim_end());
    }

    /// The command that runs `sql`, to paste into a shell. Its lines stay as they are.
    pub(super) fn query(&mut self, trace: &Path, sql: &str) {
        self.command("query", trace, "\\");
        let sql = shlex::try_quote(sql).expect("findings spell out control characters");
        sql.lines().for_each(|line| self.push(&format!("    {}", escape(line))));
    }

    /// A table of names that are cut at their ends, and may repeat.
    pub(super) fn paths(&mut self, title: &str, names: &[String], columns: &[Column]) {
        let room = self.width.saturating_sub(columns.iter().map(outline_width).sum());
        let names = names.iter().map(|name| (String::new(), cut(&escape(name), room)));
        self.outline(title, &names.collect::<Vec<_>>(), columns);
    }

    /// Names on the left, shortened to the room that the numbers leave.
    pub(super) fn table(&mut self, title: &str, names: &[String], columns: &[Column]) {
        let names: Vec<_> = names.iter().map(|name| escape(name).into_owned()).collect();
        let longest = names.iter().map(|name| name.width()).fold(title.width(), usize::max);
        let widths: Vec<_> = columns
            .iter()
            .map(|(title, cells)| {
                cells.iter().map(|cell| cell.width()).fold(title.len(), usize::max)
            })
            .collect();
        let room_with =
            |gap: usize| self.width.saturating_sub(widths.iter().map(|width| width + gap).sum());
        let gap = if room_with(2) >= longest.min(2 * ROOM_FOR_NAMES) { 2 } else { 1 };
        let room = room_with(gap).min(longest);
        let beside = room >= longest.min(ROOM_FOR_NAMES);

        let line = |name: &str, cells: &mut dyn Iterator<Item = &str>| {
            let mut line = name.to_owned() + &" ".repeat(room.saturating_sub(name.width()));
            for (cell, width) in cells.zip(&widths) {
                line += &format!("{cell:>0$}", width + gap);
            }
            line
        };
        let labels = shorten(&names, if beside { room } else { self.width });
        self.push(&line(title, &mut columns.iter().map(|column| column.0)));
        for (row, label) in labels.iter().enumerate() {
            let above = label.width() > room;
            if above {
                self.push(label);
            }
            let cells = &mut columns.iter().map(|column| column.1[row].as_str());
            self.push(&line(if above { "" } else { label }, cells));
        }
    }

    /// A table whose names each follow a lead, such as an indentation, and may repeat.
    pub(super) fn outline(&mut self, title: &str, names: &[(String, String)], columns: &[Column]) {
        let widths: Vec<_> = columns.iter().map(outline_width).collect();
        let room = self.width.saturating_sub(widths.iter().sum()).max(title.width());
        let label = |(lead, name): &(String, String)| {
            // Too deep an indentation loses its left end.
            let lead: String = lead.chars().skip(lead.width().saturating_sub(room / 2)).collect();
            let name = shorten(&[escape(name).into_owned()], room - lead.width());
            lead + &name[0]
        };
        let labels: Vec<_> = [title.into()].into_iter().chain(names.iter().map(label)).collect();
        let longest = labels.iter().map(|label| label.width()).max().unwrap_or(0);
        for (row, label) in labels.iter().enumerate() {
            let mut line = label.clone() + &" ".repeat(longest - label.width());
            for ((title, cells), width) in columns.iter().zip(&widths) {
                line +=
                    &format!("{:>width$}", row.checked_sub(1).map_or(*title, |row| &cells[row]));
            }
            self.push(&line);
        }
    }

    fn push(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }
}

/// With the gap in front.
fn outline_width((title, cells): &Column) -> usize {
    2 + cells.iter().map(|cell| cell.width()).fold(title.len(), usize::max)
}
