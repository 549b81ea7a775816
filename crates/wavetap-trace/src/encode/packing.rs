//! Parquet's `RLE` and `DELTA_BINARY_PACKED` codings, written for zstd to follow.
//!
//! Values are padded to whole bytes, which is quicker to write. zstd wins the padding back: it
//! counts and matches bytes, and finds little in values that straddle them.

use std::ops::Range;

const BLOCK_VALUES: usize = 128;
const MINIBLOCK_VALUES: usize = 32;

/// Appends the definition levels of `rows`: 0 for the ranges in `nulls`, which rise, and else 1.
pub(super) fn put_levels(
    out: &mut Vec<u8>,
    rows: &Range<usize>,
    nulls: impl IntoIterator<Item = Range<usize>>,
) {
    let start = out.len();
    out.extend([0; 4]);
    let mut next = rows.start;
    for nulls in nulls {
        put_run(out, 1, nulls.start - next);
        put_run(out, 0, nulls.len());
        next = nulls.end;
    }
    put_run(out, 1, rows.end - next);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// Appends `count` references to the only entry of a dictionary.
pub(super) fn put_constant(out: &mut Vec<u8>, count: usize) {
    // The width in bits.
    out.push(1);
    put_run(out, 0, count);
}

fn put_run(out: &mut Vec<u8>, value: u8, count: usize) {
    if count > 0 {
        put_varint(out, (count as u64) << 1);
        out.push(value);
    }
}

/// Appends positions in a dictionary of `distinct` entries.
pub(super) fn put_indices(out: &mut Vec<u8>, indices: &[u32], distinct: usize) {
    if distinct == 1 {
        return put_constant(out, indices.len());
    }
    let width = byte_width(distinct as u64 - 1);
    out.push(width as u8 * 8);
    // Packed values come in groups of eight.
    let groups = indices.len().div_ceil(8);
    put_varint(out, (groups as u64) << 1 | 1);
    put_packed(out, indices.iter().map(|&index| index.into()), groups * 8, width);
}

/// Appends `values`, of which there is at least one, as differences.
pub(super) fn put_deltas(out: &mut Vec<u8>, values: &[i64]) {
    for header in [BLOCK_VALUES, BLOCK_VALUES / MINIBLOCK_VALUES, values.len()] {
        put_varint(out, header as u64);
    }
    put_zigzag(out, values[0]);
    let mut buffer = [0; BLOCK_VALUES];
    for (block, previous) in values[1..].chunks(BLOCK_VALUES).zip(values.chunks(BLOCK_VALUES)) {
        let deltas = &mut buffer[..block.len()];
        let mut least = i64::MAX;
        for ((delta, value), previous) in deltas.iter_mut().zip(block).zip(previous) {
            *delta = value.wrapping_sub(*previous);
            least = least.min(*delta);
        }
        put_zigzag(out, least);
        let widths_at = out.len();
        out.extend([0; BLOCK_VALUES / MINIBLOCK_VALUES]);
        for (index, miniblock) in deltas.chunks(MINIBLOCK_VALUES).enumerate() {
            let excesses = miniblock.iter().map(|delta| delta.wrapping_sub(least) as u64);
            let width = byte_width(excesses.clone().fold(0, |bits, excess| bits | excess));
            out[widths_at + index] = width as u8 * 8;
            put_packed(out, excesses, MINIBLOCK_VALUES, width);
        }
    }
}

fn byte_width(largest: u64) -> usize {
    (u64::BITS - largest.leading_zeros()).div_ceil(8) as usize
}

/// Appends `slots` numbers of `width` bytes: `values`, and then zeros.
#[inline]
fn put_packed(out: &mut Vec<u8>, values: impl Iterator<Item = u64>, slots: usize, width: usize) {
    let start = out.len();
    if width == 1 {
        out.extend(values.map(|value| value as u8));
        return out.resize(start + slots, 0);
    }
    // Each store is a whole word, whose zero high bytes the next one overwrites.
    out.resize(start + slots * width + 8, 0);
    for (index, value) in values.enumerate() {
        out[start + index * width..][..8].copy_from_slice(&value.to_le_bytes());
    }
    out.truncate(start + slots * width);
}

fn put_zigzag(out: &mut Vec<u8>, value: i64) {
    put_varint(out, ((value << 1) ^ (value >> 63)) as u64);
}

fn put_varint(out: &mut Vec<u8>, value: u64) {
    leb128::write::unsigned(out, value).expect("a vector takes any write");
}
