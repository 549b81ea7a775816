//! The few parts of the protobuf wire format that a Perfetto trace needs.

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;
/// In each byte of a varint, says that another follows.
const MORE: u64 = 0x8080_8080_8080_8080;
/// The longest head of a [`Pair`], and room for eight more.
const PAIR_BYTES: usize = 24;

/// The encoded fields of a message. Fields may come in any order, so messages can be joined.
#[derive(Debug, Default)]
pub(super) struct Message(Vec<u8>);

impl Message {
    #[inline(always)]
    pub(super) fn uint(&mut self, field: u32, value: u64) -> &mut Self {
        self.tag(field, VARINT).varint(value)
    }

    #[inline(always)]
    pub(super) fn int(&mut self, field: u32, value: i64) -> &mut Self {
        self.uint(field, value as u64)
    }

    #[inline(always)]
    pub(super) fn fixed64(&mut self, field: u32, value: u64) -> &mut Self {
        self.tag(field, FIXED64).join(&value.to_le_bytes())
    }

    pub(super) fn text(&mut self, field: u32, value: &str) -> &mut Self {
        self.tag(field, LENGTH_DELIMITED).varint(value.len() as u64).join(value.as_bytes())
    }

    /// A field that holds the message which `fill` writes.
    #[inline(always)]
    pub(super) fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self)) -> &mut Self {
        // The length belongs in front, and nearly always fits one byte.
        self.tag(field, LENGTH_DELIMITED).0.push(0);
        let start = self.0.len();
        fill(self);
        match self.0.len() - start {
            length @ ..0x80 => self.0[start - 1] = length as u8,
            length => self.widen(start, length),
        }
        self
    }

    /// Writes a length of several bytes in front of `start`, where one was left for it.
    fn widen(&mut self, start: usize, length: usize) {
        self.0[start - 1] = length as u8 | 0x80;
        let further = self.varint(length as u64 >> 7).0.len() - start - length;
        self.0[start..].rotate_right(further);
    }

    /// Appends fields that are encoded already.
    #[inline(always)]
    pub(super) fn join(&mut self, fields: &[u8]) -> &mut Self {
        self.0.extend_from_slice(fields);
        self
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn clear(&mut self) -> &mut Self {
        self.0.clear();
        self
    }

    /// A field of the form that `pair` has. It is one write, where [`nested`](Self::nested) and
    /// [`uint`](Self::uint) would make six.
    #[inline(always)]
    pub(super) fn pair(&mut self, pair: &Pair, value: u64) {
        if value >> 56 != 0 {
            let (start, head) = (self.0.len(), &pair.bytes[..pair.length]);
            self.join(head).varint(value);
            self.0[start + 1] = (self.0.len() - start - 2) as u8;
            return;
        }
        let ((digits, length), start) = (spread(value), self.0.len());
        let place = self.join(&pair.bytes).0[start..].first_chunk_mut::<PAIR_BYTES>();
        let place = place.expect("it was just appended");
        place[1] = (pair.length + length - 2) as u8;
        place[pair.length..][..8].copy_from_slice(&digits.to_le_bytes());
        self.0.truncate(start + pair.length + length);
    }

    #[inline(always)]
    fn tag(&mut self, field: u32, wire_type: u64) -> &mut Self {
        self.varint(u64::from(field) << 3 | wire_type)
    }

    #[inline(always)]
    fn varint(&mut self, value: u64) -> &mut Self {
        match value {
            ..0x80 => self.0.push(value as u8),
            _ => self.long_varint(value),
        }
        self
    }

    fn long_varint(&mut self, mut value: u64) {
        if value >> 56 != 0 {
            self.join(&(spread(value & (u64::MAX >> 8)).0 | MORE).to_le_bytes());
            value >>= 56;
        }
        let (digits, length) = spread(value);
        let end = self.0.len() + length;
        self.join(&digits.to_le_bytes()).0.truncate(end);
    }
}

/// The varint of a number of up to 56 bits, and its length, with no branch for each byte.
#[inline(always)]
fn spread(value: u64) -> (u64, usize) {
    let length = (u64::BITS - (value | 1).leading_zeros()).div_ceil(7) as usize;
    let bits = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
    let bits = bits & 0x0000_3fff_0000_3fff | (bits & 0x0fff_c000_0fff_c000) << 2;
    let bits = bits & 0x007f_007f_007f_007f | (bits & 0x3f80_3f80_3f80_3f80) << 1;
    (bits | MORE & ((1 << (8 * (length - 1))) - 1), length)
}

/// A nested message of two numbers, encoded up to the value of the second.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    bytes: [u8; PAIR_BYTES],
    length: usize,
}

impl Pair {
    /// `field` is below 16, and the inner fields below 2,048.
    pub(super) fn new(field: u32, first: (u32, u64), second_field: u32) -> Self {
        let (mut head, mut bytes) = (Message::default(), [0; PAIR_BYTES]);
        head.nested(field, |it| _ = it.uint(first.0, first.1).tag(second_field, VARINT));
        bytes[..head.0.len()].copy_from_slice(&head.0);
        Self { bytes, length: head.0.len() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_lengths_of_every_size_are_leb128() {
        let leb128 = |value| {
            let mut bytes = Vec::new();
            leb128::write::unsigned(&mut bytes, value).unwrap();
            bytes
        };
        for value in (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit]).chain([u64::MAX]) {
            assert_eq!(Message::default().varint(value).bytes(), leb128(value));
            let (mut quick, mut plain) = (Message::default(), Message::default());
            quick.pair(&Pair::new(4, (1, value), 17), value);
            plain.nested(4, |fields| _ = fields.uint(1, value).uint(17, value));
            assert_eq!(quick.bytes(), plain.bytes());
            if value < 1 << 17 {
                let content: Vec<_> = (0..value).map(|byte| byte as u8).collect();
                let mut message = Message::default();
                message.nested(1, |fields| _ = fields.join(&content));
                assert_eq!(message.bytes(), [vec![10], leb128(value), content].concat());
            }
        }
    }
}
