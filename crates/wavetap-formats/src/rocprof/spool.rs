//! Many growing texts, in flat memory and one temporary file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

const BUDGET_BYTES: usize = 4 << 20;

#[derive(Default)]
struct Text {
    /// The offset and the length of each piece in the file.
    pieces: Vec<(u64, usize)>,
    tail: Vec<u8>,
}

pub(super) struct Spool<K> {
    texts: BTreeMap<K, Text>,
    held_bytes: usize,
    file: Option<File>,
    file_bytes: u64,
}

impl<K: Ord> Spool<K> {
    pub(super) fn new() -> Self {
        Self { texts: BTreeMap::new(), held_bytes: 0, file: None, file_bytes: 0 }
    }

    /// Lets `write` add to a text, after `separator` unless that is new.
    pub(super) fn append(
        &mut self,
        key: K,
        separator: &str,
        write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>,
    ) -> io::Result<()> {
        let text = self.texts.entry(key).or_default();
        let before = text.tail.len();
        if before > 0 || !text.pieces.is_empty() {
            text.tail.extend(separator.as_bytes());
        }
        write(&mut text.tail)?;
        self.held_bytes += text.tail.len() - before;
        if self.held_bytes > BUDGET_BYTES { self.spill().map_err(explain) } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        for text in self.texts.values_mut().filter(|text| !text.tail.is_empty()) {
            let piece = std::mem::take(&mut text.tail);
            file.write_all(&piece)?;
            text.pieces.push((self.file_bytes, piece.len()));
            self.file_bytes += piece.len() as u64;
        }
        self.held_bytes = 0;
        Ok(())
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &K> {
        self.texts.keys()
    }

    /// Writes a text, if there is one.
    pub(super) fn copy(&self, key: &K, out: &mut dyn Write) -> io::Result<()> {
        let Some(text) = self.texts.get(key) else { return Ok(()) };
        if let Some(file) = &self.file {
            for &(offset, length) in &text.pieces {
                let mut piece = vec![0; length];
                file.read_exact_at(&mut piece, offset)?;
                out.write_all(&piece)?;
            }
        }
        out.write_all(&text.tail)
    }
}

fn explain(cause: io::Error) -> io::Error {
    let message = format!(
        "cannot keep records in {}: {cause}\nSet TMPDIR to a writable folder with free space.",
        std::env::temp_dir().display()
    );
    io::Error::new(cause.kind(), message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_beyond_the_budget_come_back_whole() {
        let (mut spool, mut expected) = (Spool::new(), [vec![], vec![], vec![]]);
        for index in 0..100 {
            let piece = index.to_string().repeat(BUDGET_BYTES / 50);
            spool.append(index % 3, ",", |out| out.write_all(piece.as_bytes())).unwrap();
            expected[index % 3].push(piece);
        }
        assert!(spool.file_bytes > 2 * BUDGET_BYTES as u64);
        for (key, pieces) in expected.iter().enumerate() {
            let mut text = Vec::new();
            spool.copy(&key, &mut text).unwrap();
            assert!(text == pieces.join(",").as_bytes());
        }
    }
}
