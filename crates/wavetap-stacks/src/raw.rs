//! A stack before it has symbols: text that can be read on its own, after its process has died.
//!
//! It has a line for each frame, the outermost first. A native frame is an address in the file that
//! an earlier line chose. Any other line is a frame as it is to be shown.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Begins a line with a file's time of change and its path.
const FILE: char = '\x01';
/// Begins a line with a hexadecimal address, as the file's own tables count it.
const ADDRESS: char = '\x02';

/// Stands for the outer frames of a stack that is not whole.
pub(crate) const CUT: &[u8] = "…\n".as_bytes();

/// A program or library, as it was when a stack was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct File<'a> {
    /// Where it was.
    pub path: &'a Path,
    /// When it had last changed, if it was there.
    pub changed_ns: Option<i64>,
}

impl File<'_> {
    /// Whether it is still there, so that its symbols are the right ones.
    pub fn is_unchanged(&self) -> bool {
        self.changed_ns.is_some() && self.changed_ns == changed_ns(self.path)
    }
}

fn changed_ns(path: &Path) -> Option<i64> {
    let found = path.metadata().ok().filter(|found| found.is_file())?;
    Some(found.mtime().wrapping_mul(1_000_000_000).wrapping_add(found.mtime_nsec()))
}

/// A frame of a raw stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    /// It needs no symbols.
    Named(&'a str),
    /// An address within the instruction that was running or calling.
    Native(File<'a>, u64),
}

/// The frames of `stack`, the outermost first. A line that makes no sense is left out.
pub fn frames(stack: &str) -> impl Iterator<Item = Frame<'_>> {
    let mut file = None;
    stack.split_terminator('\n').filter_map(move |line| {
        if let Some(chosen) = line.strip_prefix(FILE) {
            file = chosen
                .split_once(' ')
                .map(|(time, path)| File { path: path.as_ref(), changed_ns: time.parse().ok() });
            return None;
        }
        Some(match line.strip_prefix(ADDRESS) {
            Some(address) => Frame::Native(file?, u64::from_str_radix(address, 16).ok()?),
            None => Frame::Named(line),
        })
    })
}

/// The line that chooses the file at `path`.
pub(crate) fn file_line(path: &str) -> String {
    let time = changed_ns(path.as_ref()).map_or("?".into(), |time| time.to_string());
    format!("{FILE}{time} {}\n", path.replace('\n', " "))
}

pub(crate) fn append_address(stack: &mut Vec<u8>, address: u64) {
    let _ = writeln!(stack, "{ADDRESS}{address:x}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_was_written_and_passes_over_damage() {
        let here = std::env::current_exe().unwrap();
        let mut stack = b"\x02ff\nmain (a.py:1)\n".to_vec();
        for (path, address) in [(here.to_str().unwrap(), 0xabc), ("/no such/file", 7)] {
            stack.extend(file_line(path).bytes());
            append_address(&mut stack, address);
        }
        stack.extend(b"\x02xyz\n\x01\n\x021\n");
        let read: Vec<_> = frames(str::from_utf8(&stack).unwrap()).collect();
        let [Frame::Named("main (a.py:1)"), Frame::Native(ours, 0xabc), Frame::Native(gone, 7)] =
            read[..]
        else {
            panic!("{read:?}")
        };
        assert_eq!((ours.path, ours.is_unchanged()), (&*here, true));
        assert_eq!((gone.path, gone.is_unchanged()), ("/no such/file".as_ref(), false));
    }
}
