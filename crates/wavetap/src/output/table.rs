//! Columns of text, aligned for a terminal.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::escape;

const GAP: usize = 2;

/// The side of its column that a cell keeps to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Align {
    Left,
    Right,
}

/// A header and rows; print it with `{}`. Cells are escaped on the way in, and never cut.
#[derive(Debug)]
pub(crate) struct Table {
    aligns: Vec<Align>,
    /// In terminal cells.
    widths: Vec<usize>,
    /// The header first.
    lines: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new(columns: impl IntoIterator<Item = (impl AsRef<str>, Align)>) -> Self {
        let (titles, aligns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let mut table = Self { widths: vec![0; aligns.len()], aligns, lines: Vec::new() };
        table.push(titles);
        table
    }

    /// Appends a row with a cell for each column.
    pub(crate) fn push(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let line: Vec<_> =
            cells.into_iter().map(|cell| escape(cell.as_ref()).into_owned()).collect();
        debug_assert_eq!(line.len(), self.widths.len());
        for (width, cell) in self.widths.iter_mut().zip(&line) {
            *width = cell.width().max(*width);
        }
        self.lines.push(line);
    }

    /// Drops the header and the rows but keeps the widths, to print a long table in pieces.
    pub(super) fn forget_lines(&mut self) {
        self.lines.clear();
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for line in &self.lines {
            let mut text = String::new();
            for ((cell, width), align) in line.iter().zip(&self.widths).zip(&self.aligns) {
                let padding = width - cell.width();
                let before = if *align == Align::Right { padding } else { 0 };
                text.extend(std::iter::repeat_n(' ', before));
                text.push_str(cell);
                text.extend(std::iter::repeat_n(' ', padding - before + GAP));
            }
            writeln!(out, "{}", text.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aligns_by_display_width_after_escaping() {
        let mut table = Table::new([("name", Align::Left), ("count", Align::Right)]);
        table.push(["行列積", "7"]);
        table.push(["e\u{301}\n", "1200"]);
        assert_eq!(table.to_string(), "name    count\n行列積      7\ne\u{301}\\n      1200\n");
    }
}
