//! Names, as C programs pass them. Null stands for the empty name.

use std::ffi::c_char;

use libc::wchar_t;
use wavetap_engine::MAX_NAME_BYTES;

/// One more than the engine keeps, so that it can count the names that it cuts.
const MAX_LENGTH: usize = MAX_NAME_BYTES + 1;

/// # Safety
/// `text` is null, or a terminated string that lives for `'a`.
#[inline(always)]
pub(crate) unsafe fn narrow<'a>(text: *const c_char) -> &'a [u8] {
    if text.is_null() {
        return &[];
    }
    // SAFETY: as for this function.
    unsafe { std::slice::from_raw_parts(text.cast(), libc::strnlen(text, MAX_LENGTH)) }
}

/// Gives UTF-8. On Linux a `wchar_t` is a whole code point.
///
/// # Safety
/// `text` is null, or a terminated string.
pub(crate) unsafe fn wide(text: *const wchar_t) -> Vec<u8> {
    if text.is_null() {
        return Vec::new();
    }
    // SAFETY: as for this function.
    let units = unsafe { std::slice::from_raw_parts(text.cast::<u32>(), libc::wcslen(text)) };
    let decode = |&unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER);
    units.iter().take(MAX_LENGTH).map(decode).collect::<String>().into_bytes()
}
