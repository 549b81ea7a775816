//! The names of nested ranges as one text.

/// Past this, the ranges before the innermost are left out. With one more name, a path's length
/// still fits 16 bits.
const MAX_BYTES: usize = 16 << 10;

/// Names, one to a line.
#[derive(Default)]
pub(super) struct Path {
    bytes: Vec<u8>,
    /// Where the line that stands for those left out ends.
    gap_end: Option<usize>,
}

impl Path {
    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.gap_end = None;
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// A line break in `name` becomes a space, and an empty name is passed over.
    pub(super) fn push(&mut self, name: &[u8]) {
        if name.is_empty() {
            return;
        }
        if self.bytes.len() > MAX_BYTES {
            let end = *self.gap_end.get_or_insert_with(|| {
                self.bytes.extend_from_slice("\n…".as_bytes());
                self.bytes.len()
            });
            self.bytes.truncate(end);
        }
        if !self.bytes.is_empty() {
            self.bytes.push(b'\n');
        }
        self.bytes.extend(name.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
    }
}

pub(super) fn lines(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'\n').filter(|line| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MAX_NAME_BYTES;

    #[test]
    fn a_huge_path_keeps_both_ends_and_a_line_for_each_name() {
        let mut path = Path::default();
        path.push(b"two\nlines");
        path.push(b"");
        (0..1000).for_each(|_| path.push(&[b'x'; MAX_NAME_BYTES]));
        path.push(b"last");
        let names: Vec<_> = lines(path.bytes()).filter(|name| name[0] != b'x').collect();
        assert_eq!(names, ["two lines", "…", "last"].map(str::as_bytes));
        assert!(path.bytes().len() < MAX_BYTES + 2 * MAX_NAME_BYTES);
    }
}
