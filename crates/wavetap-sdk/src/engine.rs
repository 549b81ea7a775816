//! Finds the one engine of the process.
//!
//! That is the probe's, where there is one. Otherwise each copy of this crate has an engine of its
//! own, in the program and in any number of libraries, and they must agree on one. Programs export
//! no symbols, so each copy announces itself in an ELF note, and all take the first that the
//! loader lists.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use wavetap_engine::table::{self, Entry, Table, VERSION};
use wavetap_engine::{Error, loaded};

/// A note with the name `wavetap` and the type 1, up to its content: the distance from there to
/// the copy's [`table::entry`], in 32 bits.
const NOTE_HEAD: &[u8; 20] = b"\x08\0\0\0\x04\0\0\0\x01\0\0\0wavetap\0";

std::arch::global_asm!(
    ".pushsection .note.wavetap, \"a\", %note",
    ".balign 4",
    ".long 8, 4, 1",
    ".asciz \"wavetap\"",
    ".long {entry} - .",
    ".popsection",
    entry = sym own_entry,
);

extern "C" fn own_entry(version: u32) -> Option<&'static Table> {
    table::entry(version)
}

/// Threads may race to set this, as they all find the same. A `OnceLock` could deadlock: `find`
/// takes the loader's lock, which a library's constructor holds when it calls the SDK.
static FOUND: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());

/// The engine of the process, unless it is too old for this SDK.
#[inline]
pub(crate) fn checked() -> Result<&'static Table, Error> {
    found().or_else(find).ok_or(Error::Incompatible)
}

/// For calls that cannot fail. No handle exists unless [`checked`] succeeded, so the stand-in for
/// an engine that is too old only ever tells the time and gives empty lists.
#[inline]
pub(crate) fn engine() -> &'static Table {
    #[cold]
    fn first_time() -> &'static Table {
        find().unwrap_or(&table::TABLE)
    }
    found().unwrap_or_else(first_time)
}

#[inline]
fn found() -> Option<&'static Table> {
    // SAFETY: `find` stores only a `&'static Table`.
    unsafe { FOUND.load(Acquire).as_ref() }
}

// Never inlined, so that the linker takes the object file that also holds the note.
#[cold]
#[inline(never)]
fn find() -> Option<&'static Table> {
    let entry = table::probe_entry().or_else(first_noted).unwrap_or(own_entry);
    loaded::pin(entry as _);
    // The engine keeps closures of this library for ever.
    loaded::pin(own_entry as _);
    // SAFETY: it only clears the message of a failed look-up, which the program must not find.
    unsafe { libc::dlerror() };
    entry(VERSION).inspect(|&table| FOUND.store(ptr::from_ref(table).cast_mut(), Release))
}

fn first_noted() -> Option<Entry> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object that stays mapped during the call, the note was
        // written by the assembly above, and `out` is `found` below.
        unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            for header in headers.iter().filter(|header| header.p_type == libc::PT_NOTE) {
                let start = (*info).dlpi_addr.wrapping_add(header.p_vaddr) as *const u8;
                let notes = std::slice::from_raw_parts(start, header.p_memsz as usize);
                let mut candidates = notes.windows(NOTE_HEAD.len() + 4).step_by(4);
                if let Some(content) = candidates.find_map(|note| note.strip_prefix(NOTE_HEAD)) {
                    let distance = content.as_ptr().cast::<i32>().read_unaligned();
                    *out.cast() = content.as_ptr().wrapping_offset(distance as isize);
                    return 1;
                }
            }
        }
        0
    }
    let mut found: Option<Entry> = None;
    // SAFETY: `visit` fits the call, and stores only the address of an `Entry`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}
