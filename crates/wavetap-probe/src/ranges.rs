//! Writes pushed ranges through the engine's [short cut](wavetap_engine::direct).
//!
//! Some processors let no load pass a reading of the clock. So that comes after all the loads,
//! which then overlap, and only stores follow it.

use std::cell::Cell;

use wavetap_engine::direct::{Direct, Memo, Range};
use wavetap_journal::record::{End, Push, TextRef};
use wavetap_journal::{Chunk, Dropped};
use wavetap_model::{ExternalId, Ticks};

use crate::recorder::{self, WRITTEN};
use crate::{switching, writers};

pub(crate) static DIRECT: Direct = Direct { push, pop };

/// `texts` has the name in its low 16 bits, and above them the runtime and the domain.
#[inline(always)]
fn body(texts: u64, depth: u32) -> Push {
    let [name, runtime, domain] = [0, 16, 32].map(|shift| TextRef((texts >> shift) as u16));
    Push { start: Ticks::now().0, name, runtime, domain, depth: depth as u16 }
}

/// For a range that is as it last was, in the same chunk.
fn push(range: &mut Range, depth: u32, external: ExternalId) {
    let Memo { key, texts, writer, .. } = range.memo;
    if key != 0 && external.get().is_none() {
        // SAFETY: the memo is this thread's, and has its place if it has a key.
        let token = unsafe {
            writers::with_ready(writer, |local| {
                let token = local.last_token.wrapping_add(1);
                local.writer.write_late(Some(key), token, || body(texts, depth))?;
                local.last_token = token;
                Some(token)
            })
        };
        if let Some(token) = token {
            range.memo.carried = WRITTEN | u64::from(token);
            return;
        }
    }
    push_anew(range, depth, external);
}

#[inline(never)]
fn push_anew(range: &mut Range, depth: u32, external: ExternalId) {
    let (learnt, mut carried) = (Cell::new((0, 0)), 0);
    let fill = |chunk: &mut Chunk, token| {
        let (name, runtime) =
            (chunk.text(range.name())?, chunk.constant(range.runtime.name.bytes())?);
        let [name, runtime, domain] =
            [name, runtime, chunk.text(range.domain)?].map(|it| u64::from(it.0));
        let texts = name | runtime << 16 | domain << 32;
        chunk.put(token, &body(texts, depth), external.get())?;
        learnt.set((chunk.key(), texts));
        Some(())
    };
    if switching::admits() {
        recorder::begin(Dropped::Marker, &mut carried, fill);
    }
    let (key, texts) = learnt.get();
    let writer = Some(range.memo.writer).filter(|&it| it != 0).unwrap_or_else(writers::place);
    range.memo = Memo { key, texts, writer, carried };
}

fn pop(memo: &mut Memo) {
    if memo.carried & WRITTEN != 0 {
        let (token, end) = (memo.carried as u32, || End { end: Ticks::now().0 });
        // SAFETY: the memo is this thread's, and has its place once a push was written.
        let written = unsafe {
            writers::with_ready(memo.writer, |it| it.writer.write_late(None, token, end))
        };
        if written.is_none() {
            pop_in_next_chunk(token);
        }
    }
}

#[cold]
#[inline(never)]
fn pop_in_next_chunk(token: u32) {
    let end = End { end: Ticks::now().0 };
    recorder::write(Dropped::End, |chunk| chunk.put(token, &end, None));
}
