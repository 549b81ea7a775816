//! Puts a trace's rows into time order, however many there are.
//!
//! Rows are stored in order of ending, per process and per part, and so only roughly by start.
//! What does not fit the memory budget goes to one unnamed temporary file, as sorted runs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;

/// An item that can wait on disk. Each is coded against the one before it in its run, the first
/// against the default, since neighbours in time order differ little.
pub trait Spill: Ord + Default {
    /// The bytes that the item takes in memory.
    fn size(&self) -> usize {
        size_of::<Self>()
    }

    /// Writes the item.
    fn write(&self, previous: &Self, out: &mut impl Write) -> io::Result<()>;

    /// Reads what [`Spill::write`] wrote.
    fn read(previous: &Self, input: &mut impl Read) -> io::Result<Self>;
}

/// Writes the step from `previous` to `value`, in few bytes if it is small.
#[inline]
pub fn write_step(out: &mut impl Write, previous: i64, value: i64) -> io::Result<()> {
    leb128::write::signed(out, value.wrapping_sub(previous)).map(drop)
}

/// Reads the value that [`write_step`] wrote.
#[inline]
pub fn read_step(input: &mut impl Read, previous: i64) -> io::Result<i64> {
    leb128::read::signed(input).map(|step| previous.wrapping_add(step)).map_err(io::Error::other)
}

/// Writes the step to each of `values` from its like in `previous`.
#[inline]
pub fn write_steps<const N: usize>(
    out: &mut impl Write,
    previous: [i64; N],
    values: [i64; N],
) -> io::Result<()> {
    previous.into_iter().zip(values).try_for_each(|(from, to)| write_step(out, from, to))
}

/// Reads the values that [`write_steps`] wrote.
#[inline]
pub fn read_steps<const N: usize>(
    input: &mut impl Read,
    previous: [i64; N],
) -> io::Result<[i64; N]> {
    let mut values = previous;
    for value in &mut values {
        *value = read_step(input, *value)?;
    }
    Ok(values)
}

/// An external merge sort.
#[derive(Debug)]
pub struct Sorter<T> {
    budget_bytes: usize,
    held_bytes: usize,
    held: Vec<T>,
    file: Option<File>,
    runs: Vec<Run>,
}

#[derive(Debug)]
struct Run {
    offset: u64,
    items: usize,
}

impl<T: Spill> Sorter<T> {
    /// A sorter that holds about `budget_bytes` of items in memory.
    pub fn new(budget_bytes: usize) -> Self {
        Self { budget_bytes, held_bytes: 0, held: Vec::new(), file: None, runs: Vec::new() }
    }

    /// Takes in an item.
    #[inline]
    pub fn push(&mut self, item: T) -> io::Result<()> {
        self.held_bytes += item.size();
        self.held.push(item);
        if self.held_bytes > self.budget_bytes { self.spill().map_err(explain) } else { Ok(()) }
    }

    /// Hands over the items in ascending order.
    pub fn drain<E: From<io::Error>>(
        self,
        mut visit: impl FnMut(&T) -> Result<(), E>,
    ) -> Result<(), E> {
        let sorted = self.finish()?;
        let mut items = sorted.iter()?;
        while let Some(item) = items.peek() {
            visit(item)?;
            items.advance()?;
        }
        Ok(())
    }

    /// For going through the items more than once, or beside those of another sorter.
    pub fn finish(mut self) -> io::Result<Sorted<T>> {
        if self.runs.is_empty() {
            self.held.sort();
        } else {
            self.spill().map_err(explain)?;
            self.held = Vec::new();
        }
        Ok(Sorted(self))
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        self.held.sort();
        self.runs.push(Run { offset: file.stream_position()?, items: self.held.len() });
        let mut out = BufWriter::with_capacity(1 << 16, file);
        let mut previous = T::default();
        for item in self.held.drain(..) {
            item.write(&previous, &mut out)?;
            previous = item;
        }
        self.held_bytes = 0;
        out.flush()
    }
}

/// The items of a [`Sorter`]: all in memory, or all on disk.
#[derive(Debug)]
pub struct Sorted<T>(Sorter<T>);

impl<T: Spill> Sorted<T> {
    /// Starts at the least item.
    pub fn iter(&self) -> io::Result<Items<'_, T>> {
        let Sorter { held, file, runs, .. } = &self.0;
        let mut items = Items { held, heads: BinaryHeap::new(), readers: Vec::new() };
        for run in runs.iter().filter(|run| run.items > 0) {
            let file = file.as_ref().expect("a run is in the file");
            let mut input = BufReader::new(ReadAt { file, offset: run.offset });
            items.heads.push(Reverse((T::read(&T::default(), &mut input)?, items.readers.len())));
            items.readers.push((input, run.items - 1));
        }
        Ok(items)
    }
}

/// A position in [`Sorted`].
pub struct Items<'a, T> {
    held: &'a [T],
    heads: BinaryHeap<Reverse<(T, usize)>>,
    /// For each run, with the number of items after its head.
    readers: Vec<(BufReader<ReadAt<'a>>, usize)>,
}

impl<T: Spill> Items<'_, T> {
    /// The item at this position.
    #[inline]
    pub fn peek(&self) -> Option<&T> {
        self.held.first().or_else(|| self.heads.peek().map(|Reverse((item, _))| item))
    }

    /// Moves on, and gives the item that it leaves, if that is `wanted`.
    #[inline]
    pub fn next_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> io::Result<Option<T>>
    where
        T: Copy,
    {
        let Some(item) = self.peek().copied().filter(wanted) else { return Ok(None) };
        self.advance().map(|()| Some(item))
    }

    #[inline]
    fn advance(&mut self) -> io::Result<()> {
        if let Some(mut head) = self.heads.peek_mut() {
            let Reverse((item, run)) = &mut *head;
            let (input, left) = &mut self.readers[*run];
            if *left == 0 {
                PeekMut::pop(head);
            } else {
                *left -= 1;
                *item = T::read(item, input)?;
            }
        } else {
            self.held.split_off_first();
        }
        Ok(())
    }
}

/// Says where rows were being sorted, and what to do.
pub fn explain(error: io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    let message = format!(
        "cannot sort rows in {}: {error}\nSet TMPDIR to a writable folder with free space.",
        folder.display()
    );
    io::Error::new(error.kind(), message)
}

/// A position of its own in a shared file, so that any number of runs take one descriptor.
#[derive(Debug)]
pub struct ReadAt<'a> {
    /// The file.
    pub file: &'a File,
    /// Where the next read begins.
    pub offset: u64,
}

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read_at(buffer, self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}
