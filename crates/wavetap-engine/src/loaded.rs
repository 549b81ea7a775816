//! The libraries that the process has loaded, as the dynamic loader knows them.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The path of a loaded library whose file name begins with `prefix`.
pub fn named(prefix: &str) -> Option<PathBuf> {
    type Search<'a> = (&'a str, Option<PathBuf>);
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader passes a description with a name, and the search from below.
        let (name, (prefix, found)) =
            unsafe { (CStr::from_ptr((*info).dlpi_name), &mut *to.cast::<Search<'_>>()) };
        let path = Path::new(OsStr::from_bytes(name.to_bytes()));
        if path.file_name().is_some_and(|name| name.as_bytes().starts_with(prefix.as_bytes())) {
            *found = Some(path.to_owned());
        }
        found.is_some().into()
    }
    let mut search: Search<'_> = (prefix, None);
    // SAFETY: `visit` takes a search, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

/// The path of the library that holds `address`.
pub fn path_of(address: *const ()) -> Option<PathBuf> {
    // SAFETY: the loader keeps the name of a loaded library, and it is copied at once.
    let name = unsafe { CStr::from_ptr(describe(address)?.dli_fname) };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

/// Makes `dlclose` leave the library that holds `address` in place.
pub fn pin(address: *const ()) {
    let Some(library) = describe(address) else { return };
    // SAFETY: the name is the loader's own, and nothing new is loaded.
    unsafe {
        libc::dlopen(library.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        // The program itself cannot be opened by name, and must not find that message.
        libc::dlerror();
    }
}

fn describe(address: *const ()) -> Option<libc::Dl_info> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: the address is only looked up, and `info` is read only once it has been filled.
    unsafe { (libc::dladdr(address.cast(), info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
}
