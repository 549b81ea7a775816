//! Sorts slices, however many there are.
//!
//! [`wavetap_analysis::sorter::Sorter`] would need an allocation for each slice's details, once on
//! the way to its file and once back. Here they are bytes in one buffer, which are only copied.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use wavetap_analysis::sorter::{ReadAt, explain};

/// Slices sort in the order of their fields, and equal ones stay in theirs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Slice {
    pub(super) start_ns: i64,
    /// Calls come before device work, since an arrow starts at the slice that Perfetto sees first.
    pub(super) on_device: bool,
    pub(super) end_ns: Reverse<i64>,
    /// Of slices with equal times, the lower level is the outer one.
    pub(super) level: i64,
    pub(super) track: u32,
}

impl Slice {
    /// As it waits on disk, in front of `length` bytes of details.
    fn header(self, length: u32) -> [[u8; 8]; 4] {
        let rest =
            i64::from(self.track) << 33 | i64::from(self.on_device) << 32 | i64::from(length);
        [self.start_ns, self.end_ns.0, self.level, rest].map(i64::to_le_bytes)
    }

    fn read(input: &mut impl Read, details: &mut Vec<u8>) -> io::Result<Self> {
        let mut header = [[0; 8]; 4];
        input.read_exact(header.as_flattened_mut())?;
        let [start_ns, end_ns, level, rest] = header.map(i64::from_le_bytes);
        details.resize(rest as u32 as usize, 0);
        input.read_exact(details)?;
        let (on_device, track) = (rest >> 32 & 1 == 1, (rest >> 33) as u32);
        Ok(Self { start_ns, on_device, end_ns: Reverse(end_ns), level, track })
    }
}

struct Held {
    slice: Slice,
    /// The place of its details.
    offset: u32,
    length: u32,
}

pub(super) struct Slices {
    budget_bytes: usize,
    held: Vec<Held>,
    details: Vec<u8>,
    /// What `details` was before the latest release, to be used again.
    spare: Vec<u8>,
    /// How many slices that release left.
    waiting: usize,
    file: Option<File>,
    /// The offset of each sorted run in the file, and its number of slices.
    runs: Vec<(u64, usize)>,
}

impl Slices {
    pub(super) fn new(budget_bytes: usize) -> Self {
        let (held, details, spare, runs) = Default::default();
        Self { budget_bytes, held, details, spare, waiting: 0, file: None, runs }
    }

    #[inline]
    pub(super) fn push(&mut self, slice: Slice, details: &[u8]) -> io::Result<()> {
        self.held.push(Held {
            slice,
            offset: self.details.len() as u32,
            length: details.len() as u32,
        });
        self.details.extend_from_slice(details);
        let is_full = size_of_val(&*self.held) + self.details.len() > self.budget_bytes;
        if is_full { self.spill().map_err(explain) } else { Ok(()) }
    }

    /// May hand over, in ascending order, those that start before `floor_ns`. No more will come.
    pub(super) fn release(
        &mut self,
        floor_ns: i64,
        mut visit: impl FnMut(Slice, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        // A slice that waits long is not sorted again for every batch.
        if !self.runs.is_empty() || self.held.len() < 2 * self.waiting {
            return Ok(());
        }
        self.held.sort_by_key(|held| held.slice);
        let details = |held: &Held| &self.details[held.offset as usize..][..held.length as usize];
        let count = self.held.partition_point(|held| held.slice.start_ns < floor_ns);
        self.held.drain(..count).try_for_each(|held| visit(held.slice, details(&held)))?;
        self.spare.clear();
        for held in &mut self.held {
            let offset = self.spare.len() as u32;
            self.spare.extend_from_slice(details(held));
            held.offset = offset;
        }
        std::mem::swap(&mut self.details, &mut self.spare);
        self.waiting = self.held.len();
        Ok(())
    }

    /// Hands over the rest in ascending order.
    pub(super) fn drain(
        mut self,
        mut visit: impl FnMut(Slice, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.runs.is_empty() {
            return self.drain_held(visit);
        }
        self.spill().map_err(explain)?;
        let Self { held, details, spare, file: Some(file), runs, .. } = self else {
            unreachable!("spilled")
        };
        drop((held, details, spare));

        let capacity = (self.budget_bytes / runs.len()).clamp(8 << 10, 64 << 10);
        let (mut readers, mut heads) = (Vec::new(), BinaryHeap::new());
        for &(offset, count) in runs.iter().filter(|&&(_, count)| count > 0) {
            let mut input = BufReader::with_capacity(capacity, ReadAt { file: &file, offset });
            let mut details = Vec::new();
            heads.push(Reverse((Slice::read(&mut input, &mut details)?, readers.len())));
            readers.push((input, details, count - 1));
        }
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((slice, run)) = &mut *head;
            let (input, details, left) = &mut readers[*run];
            visit(*slice, details)?;
            if *left == 0 {
                PeekMut::pop(head);
            } else {
                *left -= 1;
                *slice = Slice::read(input, details)?;
            }
        }
        Ok(())
    }

    fn drain_held(
        &mut self,
        mut visit: impl FnMut(Slice, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.held.sort_by_key(|held| held.slice);
        for Held { slice, offset, length } in self.held.drain(..) {
            visit(slice, &self.details[offset as usize..][..length as usize])?;
        }
        self.details.clear();
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        self.runs.push((file.stream_position()?, self.held.len()));
        let mut out = BufWriter::with_capacity(1 << 18, file);
        self.drain_held(|slice, details| {
            out.write_all(slice.header(details.len() as u32).as_flattened())?;
            out.write_all(details)
        })?;
        self.file = Some(out.into_inner()?);
        Ok(())
    }
}
