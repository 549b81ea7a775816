//! The rows of a CSV file, and their cells as numbers and times.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::path::Path;

use csv::StringRecord;

use super::header::{Column, Header, Layout, same_name};
use super::lines::Lines;
use crate::import::error::{COPY_AGAIN, MEND, excerpt};
use crate::import::number::{self, Decimal};
use crate::import::{Error, MAX_RECORD_BYTES, Result, source};

const ORIGINAL: &str = "Import the file as the profiler wrote it, not a spreadsheet's copy.";

pub(super) struct Row<'a> {
    pub(super) header: &'a Header,
    record: StringRecord,
    line: u64,
    times: RefCell<Times>,
}

/// What the times of a file say about its past.
#[derive(Default)]
struct Times {
    count: i64,
    /// How often a time differed from the one before.
    changes: u64,
    latest: i64,
    first_line: u64,
    /// The most of any time: its digits, and its digits without the zeros at the end.
    digits: u32,
    significant_digits: u32,
    has_exponent: bool,
    /// Among the counter values.
    has_zeros_after_point: bool,
}

/// What looks wrong with a file that could be read.
#[derive(Default)]
pub(super) struct Doubts {
    pub(super) rounding: Option<Rounding>,
    /// A last line that may be cut short in its last cell.
    pub(super) unfinished_line: Option<u64>,
}

/// All times of a file end in zeros.
pub(super) struct Rounding {
    /// That of the first.
    pub(super) line: u64,
    pub(super) times: i64,
    /// A coarse clock cannot be the cause.
    pub(super) is_certain: bool,
}

/// Visits each row that has anything in it.
pub(super) fn for_each_row(
    path: &Path,
    header: &Header,
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<Doubts> {
    if let Some(flaw) = header.flaw() {
        return Err(Error::new(flaw, MEND).at(path, Some(header.line)));
    }
    let lines = Lines::new(source::text(path)?, header);
    let mut reader = csv::ReaderBuilder::new();
    let mut reader =
        reader.has_headers(false).flexible(true).delimiter(header.separator).from_reader(lines);
    let mut row = Row { header, record: StringRecord::new(), line: 0, times: RefCell::default() };
    let mut doubts = Doubts::default();
    loop {
        let read = reader.read_record(&mut row.record);
        let lines = reader.get_mut();
        row.line = lines.number;
        lines.end_row();
        let visited = match read {
            Ok(false) => break,
            Ok(true) if row.is_filler() => Ok(()),
            Ok(true) => row
                .check(lines.is_unfinished, &mut doubts)
                .and_then(|()| row.check_kind())
                .and_then(|()| visit(&row)),
            Err(error) => Err(explain(error)),
        };
        visited.map_err(|error| error.at(path, Some(row.line)))?;
    }
    doubts.rounding = row.times.into_inner().rounding(header);
    Ok(doubts)
}

fn explain(error: csv::Error) -> Error {
    let message = error.to_string();
    match error.into_kind() {
        csv::ErrorKind::Io(cause) if cause.kind() == ErrorKind::FileTooLarge => {
            let limit = MAX_RECORD_BYTES >> 20;
            Error::new(format!("a row is longer than {limit} MiB, or a quote is not closed"), MEND)
        }
        csv::ErrorKind::Io(cause) => Error::unreadable(cause),
        _ => Error::new(message, MEND),
    }
}

impl Times {
    fn add(&mut self, time_ns: i64, has_exponent: bool, line: u64) {
        let (mut rest, Some(log)) = (time_ns, time_ns.checked_ilog10()) else { return };
        while rest % 10 == 0 {
            rest /= 10;
        }
        self.first_line = if self.count == 0 { line } else { self.first_line };
        self.count += 1;
        self.changes += u64::from(std::mem::replace(&mut self.latest, time_ns) != time_ns);
        self.digits = self.digits.max(log + 1);
        self.significant_digits = self.significant_digits.max(rest.ilog10() + 1);
        self.has_exponent |= has_exponent;
    }

    fn rounding(&self, header: &Header) -> Option<Rounding> {
        // A spreadsheet keeps 15 digits, and shows 6. Four times that end there are no chance.
        let kept_15 = self.significant_digits == 15 && self.changes >= 4;
        let kept_6 = self.significant_digits <= 6 && self.digits > 12 && self.count > 1;
        let zeros = self.digits - self.significant_digits;
        if zeros == 0 || !(kept_15 || kept_6 || self.has_exponent) {
            return None;
        }
        // A GPU's clock ticks every 10 or 40 ns, so in one run of ten all its times end in a zero.
        // But a spreadsheet also drops the zeros after a point, and as a rule the header's quotes.
        let may_be_ticks = zeros == 1 && !self.has_exponent && header.layout != Layout::Calls;
        let is_certain = !(may_be_ticks && header.is_quoted);
        let rounding = Rounding { line: self.first_line, times: self.count, is_certain };
        (!(may_be_ticks && self.has_zeros_after_point)).then_some(rounding)
    }
}

impl Row<'_> {
    /// An empty row, or the header again where files were joined.
    fn is_filler(&self) -> bool {
        let mut cells = self.record.iter().zip(&self.header.names);
        self.record.iter().all(|cell| cell.trim().is_empty())
            || (self.record.len() > 2 && cells.all(|(cell, name)| same_name(cell, name)))
    }

    fn check(&self, is_unfinished: bool, doubts: &mut Doubts) -> Result<()> {
        let names = &self.header.names;
        let wanted = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let cells = self.record.len();
        let counts = || format!("the row has {cells} cells, and the header {wanted}");
        let cut_short = |why| Err(Error::new(format!("the file is cut short: {why}"), COPY_AGAIN));
        if cells < wanted && is_unfinished {
            return cut_short(counts());
        } else if cells < wanted
            || self.record.iter().skip(names.len()).any(|it| !it.trim().is_empty())
        {
            return Err(Error::new(counts(), MEND));
        }
        if is_unfinished && cells == wanted {
            let length = |column| self.text(column).len();
            if self.header.place(Column::End) == Some(wanted - 1) {
                if length(Column::End) < length(Column::Start)
                    && !self.text(Column::End).contains(['e', 'E'])
                {
                    return cut_short("its last time has too few digits".into());
                }
            } else if self.cell(wanted - 1).is_empty() && self.header.is_known(wanted - 1) {
                return cut_short("its last cell is missing".into());
            } else {
                doubts.unfinished_line = Some(self.line);
            }
        }
        Ok(())
    }

    /// A spreadsheet's row of totals has numbers that would pass for an event's.
    fn check_kind(&self) -> Result<()> {
        let (column, word) = match self.header.layout {
            Layout::Kernels => (Column::Kind, "KERNEL"),
            Layout::Copies | Layout::Allocations => (Column::Kind, "MEMORY"),
            Layout::Calls if self.text(Column::Function).is_empty() => (Column::Domain, "_API"),
            _ => return Ok(()),
        };
        let text = self.text(column);
        let is_word = |piece: &[u8]| piece.eq_ignore_ascii_case(word.as_bytes());
        if self.header.place(column).is_none() || text.as_bytes().windows(word.len()).any(is_word) {
            return Ok(());
        }
        Err(self.wrong(column.name(), text, "that of an event in this file"))
    }

    /// Without the spaces around it.
    pub(super) fn cell(&self, place: usize) -> &str {
        let cell = self.record.get(place).unwrap_or_default();
        // The parser leaves the quotes on a cell that starts with a space.
        let quoted = cell.strip_prefix(" \"").and_then(|it| it.trim_end().strip_suffix('"'));
        quoted.unwrap_or(cell).trim()
    }

    /// Empty if there is no such column.
    pub(super) fn text(&self, column: Column) -> &str {
        self.header.place(column).map_or("", |place| self.cell(place))
    }

    /// With the spaces around it.
    pub(super) fn verbatim(&self, column: Column) -> &str {
        self.header.place(column).and_then(|place| self.record.get(place)).unwrap_or_default()
    }

    pub(super) fn wrong(&self, name: &str, text: &str, what: &str) -> Error {
        let text = if text.is_empty() { "empty".into() } else { excerpt(text) };
        Error::new(format!("{name} is {text}, not {what}"), MEND)
    }

    pub(super) fn int(&self, column: Column) -> Result<Option<i64>> {
        let text = self.text(column);
        // `1.000` is one or a thousand.
        let is_ambiguous = text.len() <= 7 && text.ends_with(".000");
        match number::whole(text).filter(|_| !is_ambiguous) {
            None if !text.is_empty() => {
                Err(self.wrong(column.name(), text, "a plain whole number"))
            }
            value => Ok(value),
        }
    }

    /// An id, of which 0 means none.
    pub(super) fn id(&self, column: Column) -> Result<Option<i64>> {
        self.int(column).map(crate::import::rocm::id)
    }

    pub(super) fn real(&self, place: usize) -> Result<Option<f64>> {
        let text = self.cell(place);
        self.times.borrow_mut().has_zeros_after_point |= text.ends_with('0') && text.contains('.');
        // Where semicolons separate, the comma is the decimal mark. Elsewhere `1,234` may not be.
        let is_decimal = |fraction: &str| self.header.separator == b';' || fraction.len() != 3;
        let value = match text.split_once(',') {
            _ if text.is_empty() => return Ok(None),
            Some((whole, part)) if is_decimal(part) => format!("{whole}.{part}").parse(),
            _ => text.parse::<f64>(),
        };
        let wrong = |_| self.wrong(&self.header.names[place], text, "a plain number");
        Ok(Some(value.map_err(wrong)?).filter(|value| value.is_finite()))
    }

    pub(super) fn time(&self, column: Column) -> Result<Option<i64>> {
        /// An exact time ends in this many zeros once in 10,000.
        const TOO_MANY_ZEROS: i32 = 4;
        let text = self.text(column);
        if text.is_empty() {
            return Ok(None);
        }
        let number = Decimal::parse(text).filter(|number| number.whole().is_some());
        let (Some(number), Some(time_ns)) = (number, number.and_then(|it| it.nanoseconds(0)))
        else {
            return Err(self.wrong(column.name(), text, "a time in nanoseconds"));
        };
        if number.unwritten_digits() >= TOO_MANY_ZEROS {
            let cause =
                format!("{} is {}: a spreadsheet has rounded it", column.name(), excerpt(text));
            return Err(Error::new(cause, ORIGINAL));
        }
        self.times.borrow_mut().add(time_ns, number.unwritten_digits() > 0, self.line);
        Ok(Some(time_ns))
    }

    /// A time without which the row is nothing.
    pub(super) fn needed_time(&self, column: Column) -> Result<i64> {
        self.time(column)?.ok_or_else(|| self.wrong(column.name(), "", "a time in nanoseconds"))
    }
}
