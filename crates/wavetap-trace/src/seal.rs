//! A checksum over a whole part.
//!
//! Parquet has none for its footer, where one wrong byte can turn a column into NULLs. The seal lies
//! just before the footer, where no other reader looks, and a tool that rewrites the file drops it.

use std::fs::File;
use std::hash::Hasher;
use std::io;
use std::os::unix::fs::FileExt;

use twox_hash::XxHash64;

/// The checksum follows it, and covers all the bytes before and after the two.
const MAGIC: &[u8; 8] = b"wavetap\x01";
const SEAL_BYTES: u64 = 16;
/// The footer's length, and `PAR1`.
const TAIL_BYTES: u64 = 8;

/// Seals the bytes of a Parquet file. Its footer does not say where it lies itself.
pub(crate) fn insert(file: &mut Vec<u8>) {
    let tail = file.last_chunk().expect("a Parquet file has a tail");
    let at = file.len() - footer_bytes(tail) as usize;
    let checksum = XxHash64::oneshot(0, file).to_le_bytes();
    file.splice(at..at, MAGIC.iter().copied().chain(checksum));
}

/// Whether the file is as it was sealed. `None` if it has no seal.
pub(crate) fn verify(file: &File, bytes: u64) -> io::Result<Option<bool>> {
    let (mut tail, mut seal) = ([0; TAIL_BYTES as usize], [0; SEAL_BYTES as usize]);
    let Some(tail_at) = bytes.checked_sub(TAIL_BYTES) else { return Ok(None) };
    file.read_exact_at(&mut tail, tail_at)?;
    let Some(at) = bytes.checked_sub(footer_bytes(&tail) + SEAL_BYTES) else { return Ok(None) };
    file.read_exact_at(&mut seal, at)?;
    let Some(checksum) = seal.strip_prefix(MAGIC) else { return Ok(None) };

    let (mut hasher, mut buffer) = (XxHash64::with_seed(0), vec![0; bytes.min(1 << 18) as usize]);
    for range in [0..at, at + SEAL_BYTES..bytes] {
        for start in range.clone().step_by(buffer.len()) {
            let piece = buffer.len().min((range.end - start) as usize);
            file.read_exact_at(&mut buffer[..piece], start)?;
            hasher.write(&buffer[..piece]);
        }
    }
    Ok(Some(hasher.finish().to_le_bytes() == checksum))
}

/// With the tail.
fn footer_bytes(&[a, b, c, d, ..]: &[u8; TAIL_BYTES as usize]) -> u64 {
    u64::from(u32::from_le_bytes([a, b, c, d])) + TAIL_BYTES
}
