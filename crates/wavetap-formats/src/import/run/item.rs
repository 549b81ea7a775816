//! A row that waits in an external sort.

use std::io::{self, Read, Write};

use wavetap_analysis::sorter::{Spill, read_step, read_steps, write_step, write_steps};
use wavetap_trace::Row;

/// What an item holds. Of items with one key, the earlier kind comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    #[default]
    Frame,
    Range,
    Operator,
    Call,
    /// A marker that encloses nothing: an instant, or a range of no thread.
    Loose,
    Origin,
    Kernel,
    /// A kernel as a counter's record describes it, which stands in if it has no record of its own.
    Counted,
    Copy,
    Allocation,
    Collective,
    Counter,
    Sample,
    PcSample,
}

const KINDS: [Kind; 14] = {
    use Kind::*;
    [
        Frame, Range, Operator, Call, Loose, Origin, Kernel, Counted, Copy, Allocation, Collective,
        Counter, Sample, PcSample,
    ]
};

#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Item {
    pub(super) key: [i64; 4],
    pub(super) kind: Kind,
    /// For each cell that is not NULL, a byte for its place, and its value as LEB128.
    cells: Box<[u8]>,
}

/// Collects the cells of an item.
#[derive(Default)]
pub(super) struct Packer {
    bytes: Vec<u8>,
    place: u8,
}

impl Packer {
    pub(super) fn cell(&mut self, cell: Option<i64>) {
        if let Some(value) = cell {
            self.bytes.push(self.place);
            write_step(&mut self.bytes, 0, value).expect("a vector takes every byte");
        }
        self.place += 1;
    }

    pub(super) fn finish(&mut self, key: [i64; 4], kind: Kind) -> Item {
        let cells = self.bytes.as_slice().into();
        self.bytes.clear();
        self.place = 0;
        Item { key, kind, cells }
    }

    pub(super) fn row(&mut self, key: [i64; 4], kind: Kind, row: &impl Row) -> Item {
        row.to_cells(|cell| self.cell(cell));
        self.finish(key, kind)
    }
}

impl Item {
    /// Gives the next cell at each call.
    pub(super) fn cells(&self) -> impl FnMut() -> Option<i64> {
        let (mut rest, mut next) = (&self.cells[..], 0);
        move || {
            next += 1;
            rest = rest.strip_prefix(&[next - 1])?;
            read_step(&mut rest, 0).ok()
        }
    }

    pub(super) fn row<R: Row>(&self) -> R {
        R::from_cells(self.cells())
    }
}

impl Spill for Item {
    fn size(&self) -> usize {
        const ALLOCATOR_BYTES: usize = 16;
        size_of::<Self>() + self.cells.len() + ALLOCATOR_BYTES
    }

    fn write(&self, previous: &Self, out: &mut impl Write) -> io::Result<()> {
        write_steps(out, previous.key, self.key)?;
        out.write_all(&[self.kind as u8])?;
        write_step(out, 0, self.cells.len() as i64)?;
        out.write_all(&self.cells)
    }

    fn read(previous: &Self, input: &mut impl Read) -> io::Result<Self> {
        let key = read_steps(input, previous.key)?;
        let mut kind = [0];
        input.read_exact(&mut kind)?;
        let mut cells: Box<[u8]> = vec![0; read_step(input, 0)? as usize].into();
        input.read_exact(&mut cells)?;
        Ok(Self { key, kind: KINDS[usize::from(kind[0])], cells })
    }
}

#[cfg(test)]
mod tests {
    use wavetap_trace::Names;
    use wavetap_trace::schema::CounterRow;

    use super::*;

    #[test]
    fn rows_of_every_kind_come_back_from_disk() {
        let mut names = Names::default();
        let [host, counter] = ["a", "b"].map(|text| Some(names.intern(text)));
        let (value, dispatch_id) = (Some(-0.1), Some(i64::MIN));
        let row = CounterRow { host, counter, value, dispatch_id, pid: 7, ..Default::default() };
        let previous = Item { key: [i64::MAX, 1, -1, 0], ..Item::default() };
        for kind in KINDS {
            let item = Packer::default().row([i64::MIN, 0, 5, -5], kind, &row);
            let mut bytes = Vec::new();
            item.write(&previous, &mut bytes).unwrap();
            let read = Item::read(&previous, &mut &bytes[..]).unwrap();
            assert_eq!((&read, &read.row()), (&item, &row));
        }
    }
}
