//! Any journal and checkpoint give a trace that opens, and that a report can be made of.
//! An input is the checkpoint, a NUL, the start of the header, a slot, and the records of a chunk.

#![no_main]

mod fixture;

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use libfuzzer_sys::fuzz_target;

/// See `docs/journal.md`.
const SLOTS: usize = 32_896;
const CHUNKS: usize = 640 << 10;
const CHUNK_BYTES: usize = 256 << 10;
const HEAD_BYTES: usize = 128;
const SLOT_BYTES: usize = 128;
/// Longer seeds would make each run slow.
const SEED_BYTES: usize = 12 << 10;

fn add_seeds() {
    let traces = fixture::unpack();
    let folder = traces.path().join("abandoned/_journal/0");
    let journal = fs::read(folder.join("journal")).unwrap();
    // It has no checksum, with which a changed checkpoint would never reach the collector.
    let checkpoint = fs::read_to_string(folder.join("checkpoint.json")).unwrap() + "\0";
    for (index, chunk) in journal[CHUNKS..].chunks(CHUNK_BYTES).enumerate() {
        let slot = &journal[SLOTS + index * SLOT_BYTES..][..SLOT_BYTES];
        let length = u32::from_le_bytes(slot[36..40].try_into().unwrap()) as usize;
        let records = &chunk[..length.min(SEED_BYTES)];
        let input = [checkpoint.as_bytes(), &journal[..HEAD_BYTES], slot, records].concat();
        fixture::add_seed("journal", &format!("chunk-{index}"), &input);
    }
}

/// An open slot of the first process, in the form that has no checksums.
fn plain_slot(length: usize) -> Vec<u8> {
    let words = [2, 1, 0, 0, 0, 0, 0, 0, 1, length as u32];
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fuzz_target!(init: add_seeds(), |input: &[u8]| {
    let Some(nul) = input.iter().position(|&byte| byte == 0) else { return };
    let Some((head, rest)) = input[nul + 1..].split_at_checked(HEAD_BYTES) else { return };
    let Some((slot, records)) = rest.split_at_checked(SLOT_BYTES) else { return };

    let folder = fixture::ROOT.join("_journal/0");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("checkpoint.json"), &input[..nul]).unwrap();
    let journal = File::create(folder.join("journal")).unwrap();
    journal.set_len(CHUNKS as u64).unwrap();
    for (offset, bytes) in [
        (0, head),
        (SLOTS, &plain_slot(records.len())),
        (SLOTS + SLOT_BYTES, slot),
        (CHUNKS, records),
        (CHUNKS + CHUNK_BYTES, records),
    ] {
        journal.write_all_at(bytes, offset as u64).unwrap();
    }
    wavetap_analysis::Analysis::of(&fixture::read()).unwrap();
});
