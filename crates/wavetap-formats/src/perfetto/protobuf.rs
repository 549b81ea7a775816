//! The few parts of the protobuf wire format that a Perfetto trace needs.

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;

/// The encoded fields of a message. Fields may come in any order, so messages can be joined.
#[derive(Debug, Default)]
pub(super) struct Message(Vec<u8>);

impl Message {
    #[inline]
    pub(super) fn uint(&mut self, field: u32, value: u64) -> &mut Self {
        self.tag(field, VARINT).varint(value)
    }

    #[inline]
    pub(super) fn int(&mut self, field: u32, value: i64) -> &mut Self {
        self.uint(field, value as u64)
    }

    #[inline]
    pub(super) fn fixed64(&mut self, field: u32, value: u64) -> &mut Self {
        self.tag(field, FIXED64).join(&value.to_le_bytes())
    }

    pub(super) fn text(&mut self, field: u32, value: &str) -> &mut Self {
        self.tag(field, LENGTH_DELIMITED).varint(value.len() as u64).join(value.as_bytes())
    }

    /// A field that holds the message which `fill` writes.
    #[inline]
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
    #[inline]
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

    #[inline]
    fn tag(&mut self, field: u32, wire_type: u64) -> &mut Self {
        self.varint(u64::from(field) << 3 | wire_type)
    }

    #[inline]
    fn varint(&mut self, value: u64) -> &mut Self {
        if value < 0x80 {
            self.0.push(value as u8);
            return self;
        }
        // A time has nine bytes, so none gets a branch or a check of capacity of its own.
        let length = (u64::BITS - value.leading_zeros()).div_ceil(7) as usize;
        let bytes: [u8; 10] = std::array::from_fn(|index| (value >> (7 * index)) as u8 | 0x80);
        let end = self.0.len() + length;
        self.0.extend_from_slice(&bytes);
        self.0.truncate(end);
        self.0[end - 1] &= 0x7f;
        self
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
            if value < 1 << 17 {
                let content: Vec<_> = (0..value).map(|byte| byte as u8).collect();
                let mut message = Message::default();
                message.nested(1, |fields| _ = fields.join(&content));
                assert_eq!(message.bytes(), [vec![10], leb128(value), content].concat());
            }
        }
    }
}
