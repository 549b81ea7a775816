//! Appends records to the chunk that a thread owns.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::fast::FixedState;
use wavetap_model::prefetch_for_write;

use crate::record::{Body, Head, MAX_TEXT_BYTES, PIECE, Piece, TEXT, TextRef};

/// How many texts a chunk remembers, and how many places each may be in. One that is forgotten is
/// only defined again, so memory stays fixed however many names a program makes up.
const REMEMBERED: usize = 512;
const PLACES: usize = 4;

#[derive(Clone, Copy, Default)]
struct Known {
    /// The hash of the text, or the address of a constant.
    key: u64,
    /// Where its bytes are in the chunk.
    offset: u32,
    len: u16,
    reference: TextRef,
}

/// The chunk being written. Each function gives `None` when it is full.
pub struct Chunk {
    /// Empty while the writer has no chunk.
    bytes: &'static mut [u8],
    used: usize,
    texts: u16,
    known: Box<[Known; REMEMBERED]>,
    key: u64,
}

impl Chunk {
    pub(super) fn none() -> Self {
        let known = Box::new([Known::default(); REMEMBERED]);
        Self { bytes: &mut [], used: 0, texts: 0, known, key: u64::MAX }
    }

    pub(super) fn replace(&mut self, bytes: &'static mut [u8]) {
        (self.bytes, self.used, self.texts) = (bytes, 0, 0);
        self.known.fill(Known::default());
        static KEYS: AtomicU64 = AtomicU64::new(1);
        self.key = KEYS.fetch_add(1, Relaxed);
    }

    /// Never zero, and never that of another chunk of the process. A [`TextRef`] is good under it.
    #[inline(always)]
    pub fn key(&self) -> u64 {
        self.key
    }

    #[inline]
    pub(super) fn used(&self) -> usize {
        self.used
    }

    /// Appends a record.
    #[inline(always)]
    pub fn put<B: Body>(&mut self, argument: u32, body: &B, tail: Option<u64>) -> Option<()> {
        let bytes = size_of::<B>() + if tail.is_some() { 8 } else { 0 };
        let (first, last) = self.append(B::TAG, argument, bytes)?.split_at_mut(size_of::<B>());
        first.copy_from_slice(bytemuck::bytes_of(body));
        if let Some(tail) = tail {
            last.copy_from_slice(&tail.to_le_bytes());
        }
        Some(())
    }

    pub(crate) fn put_piece(&mut self, piece: &Piece<'_>) -> Option<()> {
        let (words, len) = ([piece.sort, piece.offset, piece.total, 0], piece.bytes.len());
        let room = self.append(PIECE, len as u32, size_of_val(&words) + len.next_multiple_of(8))?;
        let (first, rest) = room.split_at_mut(size_of_val(&words));
        first.copy_from_slice(bytemuck::bytes_of(&words));
        rest[..len].copy_from_slice(piece.bytes);
        Some(())
    }

    /// Refers to `text`, defining it if the chunk has not yet.
    #[inline]
    pub fn text(&mut self, text: &[u8]) -> Option<TextRef> {
        if text.is_empty() {
            return Some(TextRef::default());
        }
        let text = &text[..text.len().min(MAX_TEXT_BYTES)];
        // The top bit keeps hashes apart from addresses.
        let key = FixedState::default().hash_one(text) | 1 << 63;
        let is_it = |known: &Known| {
            self.bytes.get(known.offset as usize..).is_some_and(|rest| rest.starts_with(text))
        };
        self.find(key, text.len(), is_it).or_else(|| self.define(key, text))
    }

    /// Like [`text`](Self::text), but goes by the address and never reads the bytes again.
    #[inline(always)]
    pub fn constant(&mut self, text: &'static [u8]) -> Option<TextRef> {
        let key = text.as_ptr() as u64;
        let likeliest = &self.known[places(key).next()?];
        if likeliest.key == key && usize::from(likeliest.len) == text.len() {
            return Some(likeliest.reference);
        }
        self.constant_elsewhere(key, &text[..text.len().min(MAX_TEXT_BYTES)])
    }

    #[inline(never)]
    fn constant_elsewhere(&mut self, key: u64, text: &[u8]) -> Option<TextRef> {
        self.find(key, text.len(), |_| true).or_else(|| self.define(key, text))
    }

    #[inline]
    fn find(&self, key: u64, len: usize, is_it: impl Fn(&Known) -> bool) -> Option<TextRef> {
        let mut candidates = places(key).map(|place| &self.known[place]);
        let found = candidates.find(|it| it.key == key && usize::from(it.len) == len && is_it(it));
        found.map(|known| known.reference)
    }

    #[cold]
    fn define(&mut self, key: u64, text: &[u8]) -> Option<TextRef> {
        let offset = (self.used + size_of::<Head>()) as u32;
        let room = self.append(TEXT, text.len() as u32, text.len().next_multiple_of(8))?;
        room[..text.len()].copy_from_slice(text);
        self.texts += 1;
        let reference = TextRef(self.texts);
        // An empty place if there is one, else the oldest text's.
        let place = places(key).min_by_key(|&place| self.known[place].reference.0)?;
        self.known[place] = Known { key, offset, len: text.len() as u16, reference };
        Some(reference)
    }

    /// Writes a head, and gives the room for what follows it.
    #[inline(always)]
    pub(super) fn append(&mut self, tag: u8, argument: u32, bytes: usize) -> Option<&mut [u8]> {
        let bytes = size_of::<Head>() + bytes;
        let record = self.bytes.get_mut(self.used..)?.get_mut(..bytes)?;
        self.used += bytes;
        // The collector's core read these lines last, and takes long to give them up.
        prefetch_for_write(record.as_ptr().wrapping_add(512));
        let (head, rest) = record.split_at_mut(size_of::<Head>());
        let words = (bytes / 8) as u16;
        head.copy_from_slice(bytemuck::bytes_of(&Head { tag, reserved: 0, words, argument }));
        Some(rest)
    }
}

#[inline]
fn places(key: u64) -> impl Iterator<Item = usize> {
    let first = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize;
    (0..PLACES).map(move |step| (first + step) % REMEMBERED)
}
