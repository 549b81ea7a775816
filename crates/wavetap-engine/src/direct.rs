//! The recorder's short cut for pushed ranges, which programs make by the million.
//!
//! While it alone listens to them, no [`Event`](wavetap_model::Event) is made. It reads the range
//! where the engine keeps it, and leaves a memo there. Ranges are reused, so a loop finds its memo
//! again, and its name needs neither a copy nor a look-up.

use wavetap_model::{ExternalId, RuntimeInfo};

use crate::MAX_NAME_BYTES;

/// The recorder's end. It reads the clock itself.
pub struct Direct {
    /// With the depth on its thread.
    pub push: fn(&mut Range, u32, ExternalId),
    /// Of a range whose `push` was called.
    pub pop: fn(&mut Memo),
}

/// What a pushed range is called.
pub struct Range {
    /// Whose it is.
    pub runtime: &'static RuntimeInfo,
    /// Empty for the default one.
    pub domain: &'static [u8],
    /// Has room for the longest from the start, so it never moves.
    pub(crate) name: Vec<u8>,
    /// The recorder's.
    pub memo: Memo,
}

/// The engine reads none of it. It is all zeros at first, and never leaves its thread.
#[derive(Default)]
pub struct Memo {
    /// The engine clears it when the range gets another name, domain or runtime.
    pub key: u64,
    /// What goes with the key.
    pub texts: u64,
    /// Where the thread's writer is.
    pub writer: usize,
    /// From the push to the pop.
    pub carried: u64,
}

impl Range {
    pub(crate) fn new(runtime: &'static RuntimeInfo) -> Self {
        let name = Vec::with_capacity(MAX_NAME_BYTES);
        Self { runtime, domain: &[], name, memo: Memo::default() }
    }

    /// The program's text.
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// It may say no for equal domains that lie apart.
    #[inline(always)]
    pub(crate) fn is(&self, runtime: &RuntimeInfo, domain: &[u8], name: &[u8]) -> bool {
        let has_name = match self.name.len() {
            length if length != name.len() => false,
            // Without a call, for the usual lengths.
            8..16 => self.ends_match::<8>(name),
            16..=32 => self.ends_match::<16>(name),
            _ => self.name == name,
        };
        has_name && std::ptr::eq(self.runtime, runtime) && std::ptr::eq(self.domain, domain)
    }

    #[inline(always)]
    fn ends_match<const N: usize>(&self, name: &[u8]) -> bool {
        self.name.first_chunk::<N>() == name.first_chunk()
            && self.name.last_chunk::<N>() == name.last_chunk()
    }

    /// `name` is at most [`MAX_NAME_BYTES`] long.
    #[inline]
    pub(crate) fn rename(
        &mut self,
        runtime: &'static RuntimeInfo,
        domain: &'static [u8],
        name: &[u8],
    ) {
        (self.runtime, self.domain, self.memo.key) = (runtime, domain, 0);
        self.name.clear();
        self.name.extend_from_slice(name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_differs_in_any_byte_at_any_length() {
        let (runtime, domain) = (RuntimeInfo::ROCTX, &b"domain"[..]);
        let mut range = Range::new(runtime);
        for length in 0..40 {
            let name = vec![b'a'; length];
            range.rename(runtime, domain, &name);
            assert!(range.is(range.runtime, domain, &name));
            assert!(
                !range.is(range.runtime, &[], &name) && !range.is(RuntimeInfo::CUDA, domain, &name)
            );
            assert!(!range.is(range.runtime, domain, &vec![b'a'; length + 1]));
            for at in 0..length {
                let mut other = name.clone();
                other[at] = b'b';
                assert!(!range.is(range.runtime, domain, &other), "{at} of {length}");
            }
        }
    }
}
