//! Walks a JSON file of any size. `serde_json` parses each record from a window of the text, which
//! is several times faster than from a stream, and lets records borrow their strings.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::error::{COPY_AGAIN, MEND, excerpt};
use super::number::{self, Decimal};
use super::{Error, MAX_RECORD_BYTES, Result, source};

/// Of the arrays and objects around the records.
const MAX_DEPTH: usize = 64;
/// The window fills by this much, which stays in the cache while it is checked and copied.
const PIECE_BYTES: u64 = 64 << 10;

/// So many records at a time pass from the thread that parses them.
const BLOCK_RECORDS: usize = 512;

/// A type that borrows from the text, for any lifetime.
pub(super) trait Record {
    type Borrowing<'a>: Deserialize<'a> + Send;
}

pub(super) struct Json<'a> {
    path: &'a Path,
    /// `None` once it has ended.
    input: Option<Box<dyn Read>>,
    /// As text, which spares `serde_json` a check of every key and value for UTF-8.
    window: String,
    /// Places in the window: of the next byte, and of the latest value.
    next: usize,
    latest: usize,
    lines_before_window: u64,
    depth: usize,
}

impl<'a> Json<'a> {
    pub(super) fn open(path: &'a Path) -> Result<Self> {
        let (input, window) = (Some(source::text(path)?), String::new());
        Ok(Self { path, input, window, next: 0, latest: 0, lines_before_window: 0, depth: 0 })
    }

    /// Places an error on the line where the latest value begins.
    fn locate(&self, error: Error) -> Error {
        error.at(self.path, Some(self.line_at(self.latest)))
    }

    fn line_at(&self, place: usize) -> u64 {
        let count = |chunk: &[u8]| chunk.iter().map(|&byte| u8::from(byte == b'\n')).sum::<u8>();
        let chunks = self.window.as_bytes()[..place].chunks(128);
        self.lines_before_window + chunks.map(count).map(u64::from).sum::<u64>() + 1
    }

    /// Afterwards the window holds the largest possible record, or the rest of the file.
    #[inline]
    fn fill(&mut self) -> Result<()> {
        let is_full = self.input.is_none() || self.window.len() - self.next >= MAX_RECORD_BYTES;
        if is_full { Ok(()) } else { self.refill() }
    }

    #[cold]
    fn refill(&mut self) -> Result<()> {
        self.lines_before_window = self.line_at(self.next) - 1;
        self.window.drain(..self.next);
        (self.next, self.latest) = (0, 0);
        let mut bytes = Vec::new();
        while let Some(input) = &mut self.input
            && self.window.len() < 2 * MAX_RECORD_BYTES
        {
            // The input is valid UTF-8, so more of it completes a character that was cut.
            let wanted = if bytes.is_empty() { PIECE_BYTES } else { 1 };
            let read = input.take(wanted).read_to_end(&mut bytes);
            if let Ok(text) = str::from_utf8(&bytes) {
                self.window.push_str(text);
                bytes.clear();
            }
            match read {
                Ok(read) if read as u64 == wanted => {}
                Ok(_) => self.input = None,
                Err(cause) => {
                    let line = self.line_at(self.window.len());
                    return Err(Error::unreadable(cause).at(self.path, Some(line)));
                }
            }
        }
        Ok(())
    }

    /// The next byte that is not white space.
    pub(super) fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            self.fill()?;
            match self.window.as_bytes().get(self.next) {
                Some(byte) if byte.is_ascii_whitespace() => self.next += 1,
                byte => return Ok(byte.copied()),
            }
        }
    }

    /// Passes over `byte`, if it is next.
    pub(super) fn eat(&mut self, byte: u8) -> Result<bool> {
        let is_there = self.peek()? == Some(byte);
        self.next += usize::from(is_there);
        Ok(is_there)
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte)? {
            return Ok(());
        }
        let error = match self.peek()? {
            Some(_) => Error::new(format!("the JSON should have `{}` here", byte as char), MEND),
            None => cut_short(),
        };
        Err(error.at(self.path, Some(self.line_at(self.next))))
    }

    /// Succeeds if only white space is left.
    pub(super) fn end(&mut self) -> Result<()> {
        let Some(_) = self.peek()? else { return Ok(()) };
        let error = Error::new("text follows the end of the JSON", "Keep each trace in a file.");
        Err(error.at(self.path, Some(self.line_at(self.next))))
    }

    /// Parses the next value as one record.
    pub(super) fn value<'b, T: Deserialize<'b>>(&'b mut self) -> Result<T> {
        self.peek()?;
        self.latest = self.next;
        let end = self.window.floor_char_boundary(self.next + MAX_RECORD_BYTES);
        let is_all = self.input.is_none() && end == self.window.len();
        let text = &self.window[self.next..end];
        let mut values = serde_json::Deserializer::from_str(text).into_iter();
        let (error, lines) = match values.next() {
            Some(Ok(value)) => {
                self.next += values.byte_offset();
                return Ok(value);
            }
            None => (cut_short(), 1),
            Some(Err(cause)) if cause.is_eof() && is_all => (cut_short(), cause.line()),
            Some(Err(cause)) if cause.is_eof() => {
                let cause = format!("a value is longer than {} MiB", MAX_RECORD_BYTES >> 20);
                (Error::new(cause, MEND), 1)
            }
            Some(Err(cause)) => {
                // Its own line and column count from the start of the value.
                let message = cause.to_string();
                let message = message.rsplit_once(" at line ").map_or(&*message, |it| it.0);
                let message: String = message.chars().take(200).collect();
                (Error::new(format!("the JSON is wrong: {message}"), MEND), cause.line())
            }
        };
        Err(error.at(self.path, Some(self.line_at(self.next) + lines.max(1) as u64 - 1)))
    }

    /// Calls `item`, which must read one value, for each element of the next array.
    pub(super) fn array(&mut self, item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.list(*b"[]", item)
    }

    /// Visits each element of the next array, while another thread parses those that follow.
    pub(super) fn records<R: Record>(
        &mut self,
        mut visit: impl FnMut(&R::Borrowing<'_>) -> Result<()>,
    ) -> Result<()> {
        self.array(|json| {
            visit(&json.value()?)?;
            let Self { window, next, latest, .. } = json;
            let (text, from) = (window.as_str(), *next);
            thread::scope(|scope| {
                let (sender, blocks) = mpsc::sync_channel(4);
                scope.spawn(move || {
                    let mut records = following::<R::Borrowing<'_>>(text, from).fuse();
                    let block = || Some(Vec::from_iter(records.by_ref().take(BLOCK_RECORDS)));
                    let mut blocks = std::iter::from_fn(block).take_while(|it| !it.is_empty());
                    blocks.try_for_each(|block| sender.send(block).ok())
                });
                blocks.into_iter().try_for_each(|block| {
                    block.iter().try_for_each(|(place, record)| {
                        (*latest, *next) = (place.start, place.end);
                        visit(record)
                    })
                })
            })
        })
    }

    /// Calls `member`, which must read one value, for each key of the next object.
    pub(super) fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, &str) -> Result<()>,
    ) -> Result<()> {
        self.list(*b"{}", |json| {
            let key = json.key()?;
            member(json, &key)
        })
    }

    fn key(&mut self) -> Result<String> {
        let key = self.value()?;
        self.expect(b':').map(|()| key)
    }

    /// The place in `keys` of the first of them that the next object has. Reads no further.
    pub(super) fn find_key(&mut self, keys: &[&str]) -> Result<Option<usize>> {
        self.expect(b'{')?;
        while !self.eat(b'}')? {
            let key = self.key()?;
            if let Some(index) = keys.iter().position(|wanted| *wanted == key) {
                return Ok(Some(index));
            }
            self.skip()?;
            self.eat(b',')?;
        }
        Ok(None)
    }

    /// A comma may follow the last item, as in Chrome's own reader.
    fn list(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let error = Error::new(format!("the JSON nests more than {MAX_DEPTH} deep"), MEND);
            return Err(error.at(self.path, Some(self.line_at(self.next))));
        }
        while !self.eat(close)? {
            item(self).map_err(|error| self.locate(error))?;
            if self.peek()? != Some(close) {
                self.expect(b',')?;
            }
        }
        self.depth -= 1;
        Ok(())
    }

    /// Passes over an array of records faster than [`skip`](Self::skip), and counts them.
    pub(super) fn skip_records(&mut self) -> Result<u64> {
        let mut count = 0;
        self.array(|json| json.value::<IgnoredAny>().map(|_| count += 1))?;
        Ok(count)
    }

    /// Passes over the next value, of any size.
    pub(super) fn skip(&mut self) -> Result<()> {
        match self.peek()? {
            Some(b'[') => self.array(Self::skip),
            Some(b'{') => self.object(|json, _| json.skip()),
            _ => self.value::<IgnoredAny>().map(drop),
        }
    }
}

/// The objects that follow `next`, each after a comma, with their places. It ends at anything else
/// and at the end of the window, and leaves it to [`Json`] to say what is wrong.
fn following<'a, T: Deserialize<'a>>(
    window: &'a str,
    mut next: usize,
) -> impl Iterator<Item = (Range<usize>, T)> {
    std::iter::from_fn(move || {
        let rest = window[next..].trim_ascii_start().strip_prefix(',')?.trim_ascii_start();
        let start = Some(window.len() - rest.len()).filter(|_| rest.starts_with('{'))?;
        let mut values = serde_json::Deserializer::from_str(rest).into_iter();
        let value = values.next()?.ok().filter(|_| values.byte_offset() <= MAX_RECORD_BYTES)?;
        next = start + values.byte_offset();
        Some((start..next, value))
    })
}

fn cut_short() -> Error {
    Error::new("the file is cut short", COPY_AGAIN)
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
pub(super) struct Str<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

/// A value as it is written, so that a number keeps all its digits and may stand in quotes.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Raw<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Raw<'a> {
    /// `None` if it is missing, null or not a `T`.
    pub(super) fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }

    /// Without quotes, but with its escapes.
    pub(super) fn bare(self) -> Option<&'a str> {
        let text = self.0?.get();
        Some(if text.starts_with('"') { text.trim_matches('"') } else { text })
    }

    pub(super) fn int(self) -> Option<i64> {
        number::whole(self.bare()?)
    }

    /// As a time in units of 10^`shift` nanoseconds, which the field `name` must hold.
    pub(super) fn time(self, name: &str, shift: i32) -> Result<i64> {
        let text = self.bare().ok_or_else(|| Error::new(format!("`{name}` is missing"), MEND))?;
        let time = Decimal::parse(text).and_then(|number| number.nanoseconds(shift));
        time.ok_or_else(|| Error::new(format!("`{name}` is {}, not a time", excerpt(text)), MEND))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_come_whole_wherever_a_piece_cuts_them() {
        let text = "é€𝄞".repeat(PIECE_BYTES as usize / 4);
        for padding in 0..9 {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, format!("{:padding$}\"{text}\"", "")).unwrap();
            assert_eq!(Json::open(file.path()).unwrap().value::<String>().unwrap(), text);
        }
    }
}
