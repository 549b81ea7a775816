//! Hands a CSV parser its text, with the quotes escaped that rocprofv3 leaves bare.
//!
//! In `"MARKER_CORE_API","say "hi", twice",717,…` no parser can tell where the message ends. The
//! header can: only one column holds free text, so the others are counted off from both ends.

use std::io::{self, BufRead, BufReader, Read};

use super::Header;
use crate::import::MAX_RECORD_BYTES;

/// Gives at most a line at each read, so that it knows the line that the parser is on.
pub(super) struct Lines {
    input: BufReader<Box<dyn Read>>,
    /// The header's line and all before it are passed over.
    header_line: u64,
    separator: u8,
    /// How many columns come before and after the free text.
    around_text: Option<(usize, usize)>,
    line: Vec<u8>,
    given: usize,
    follows_return: bool,
    /// Of the latest line, from 1.
    pub(super) number: u64,
    /// The file ended in the middle of the latest line.
    pub(super) is_unfinished: bool,
    /// Of the current row. An unclosed quote would take in the whole file.
    row_bytes: usize,
    /// The current row has had a line, so the next is inside its quotes.
    is_in_row: bool,
}

impl Lines {
    pub(super) fn new(input: Box<dyn Read>, header: &Header) -> Self {
        Self {
            input: BufReader::with_capacity(1 << 16, input),
            header_line: header.line,
            separator: header.separator,
            around_text: header.free_text().map(|place| (place, header.names.len() - place - 1)),
            line: Vec::new(),
            given: 0,
            follows_return: false,
            number: 0,
            is_unfinished: false,
            row_bytes: 0,
            is_in_row: false,
        }
    }

    /// The parser has given a row.
    pub(super) fn end_row(&mut self) {
        (self.row_bytes, self.is_in_row) = (0, false);
    }

    /// Reads a line without its end. Gives `false` if there is none.
    fn next_line(&mut self) -> io::Result<bool> {
        loop {
            let buffer = self.input.fill_buf()?;
            if std::mem::take(&mut self.follows_return) && buffer.first() == Some(&b'\n') {
                self.input.consume(1);
                continue;
            }
            if buffer.is_empty() {
                self.is_unfinished |= !self.line.is_empty();
                return Ok(!self.line.is_empty());
            }
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            self.line.extend(&buffer[..end.unwrap_or(buffer.len())]);
            self.follows_return = end.is_some_and(|end| buffer[end] == b'\r');
            let taken = end.map_or(buffer.len(), |end| end + 1);
            self.input.consume(taken);
            self.row_bytes += taken;
            if self.row_bytes > MAX_RECORD_BYTES {
                return Err(io::ErrorKind::FileTooLarge.into());
            } else if end.is_some() {
                return Ok(true);
            }
        }
    }
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.given == self.line.len() {
            self.line.clear();
            self.given = 0;
            self.number += 1;
            if !self.next_line()? {
                self.number -= 1;
                return Ok(0);
            } else if self.number <= self.header_line {
                self.line.clear();
                continue;
            }
            let around_text = self.around_text.filter(|_| !self.is_in_row);
            self.is_in_row |= !self.line.is_empty();
            let mended = around_text.and_then(|it| mend(&self.line, self.separator, it));
            self.line = mended.unwrap_or_else(|| std::mem::take(&mut self.line));
            self.line.push(b'\n');
        }
        let given = (&self.line[self.given..]).read(buffer)?;
        self.given += given;
        Ok(given)
    }
}

/// The line with its free text properly quoted, unless it is that already, or is of another shape.
fn mend(line: &[u8], separator: u8, (before, after): (usize, usize)) -> Option<Vec<u8>> {
    let is_separator = |byte: &u8| *byte == separator;
    let rest = line.splitn(before + 1, is_separator).nth(before)?;
    let cell = rest.rsplitn(after + 1, is_separator).nth(after)?;
    let text = cell.trim_ascii().strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    let mut stretches = text.chunk_by(|a, b| a == b);
    let has_bare_quotes = stretches.any(|it| it[0] == b'"' && it.len() % 2 == 1);
    // After a space, a parser would not see the opening quote either.
    if !has_bare_quotes && cell.starts_with(b"\"") {
        return None;
    }

    let (left, right) = (&line[..line.len() - rest.len()], &rest[cell.len()..]);
    let is_whole = |cell: &[u8]| cell.iter().filter(|&&byte| byte == b'"').count() % 2 == 0;
    if !left.split(is_separator).chain(right.split(is_separator)).all(is_whole) {
        return None;
    }
    let mut mended = [left, b"\""].concat();
    for &byte in text {
        mended.push(byte);
        mended.extend((has_bare_quotes && byte == b'"').then_some(byte));
    }
    Some([&mended, &b"\""[..], right].concat())
}
