//! Finds the `rocprofiler_configure` of each tool in the process.

use std::error::Error;
use std::ffi::{CStr, c_char, c_int, c_void};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use wavetap_engine::warn;

use crate::registration::Configure;

const SYMBOL: &CStr = c"rocprofiler_configure";
const LIST_VARIABLE: &str = "ROCP_TOOL_LIBRARIES";

/// Those of the listed libraries, then those of what is loaded, in the loader's order. One may come
/// twice.
pub(crate) fn tools() -> Vec<Configure> {
    // SAFETY: the call has no conditions.
    let is_privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    let list = std::env::var_os(LIST_VARIABLE).filter(|_| !is_privileged).unwrap_or_default();
    let paths = std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty());
    let mut tools = Vec::new();
    for path in paths {
        // SAFETY: running the library's constructors is what the user asked for, and the symbol has
        // this type by the interface's rules.
        let found = unsafe {
            Library::open(Some(&path), RTLD_LAZY | RTLD_LOCAL | libc::RTLD_NODELETE)
                .and_then(|library| library.get::<Configure>(SYMBOL).map(|symbol| *symbol))
        };
        match found {
            Ok(configure) => tools.push(configure),
            Err(error) => warn(format_args!(
                "cannot load the tool {} of {LIST_VARIABLE}: {}",
                path.display(),
                error.source().unwrap_or(&error)
            )),
        }
    }
    tools.extend(loaded());
    tools
}

/// `dlsym` would miss a library that was loaded locally, and opening each to ask takes milliseconds
/// in a large program. One look into each one's hash table does not.
fn loaded() -> Vec<Configure> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object that stays mapped meanwhile, and passes the vector.
        unsafe { (*to.cast::<Vec<usize>>()).extend(definition_in(&*info)) };
        0
    }
    let mut found = Vec::<usize>::new();
    // SAFETY: `visit` takes the vector, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    let pin = |address: usize| {
        wavetap_engine::loaded::pin(address as _);
        // SAFETY: the symbol has this type by the interface's rules.
        unsafe { std::mem::transmute::<usize, Configure>(address) }
    };
    found.into_iter().map(pin).collect()
}

/// The address that the object gives [`SYMBOL`], by its GNU hash table.
///
/// # Safety
/// `object` describes an object that is mapped.
unsafe fn definition_in(object: &libc::dl_phdr_info) -> Option<usize> {
    const STRINGS: usize = 5;
    const SYMBOLS: usize = 6;
    const GNU_HASH: usize = 0x6fff_fef5;
    let base = object.dlpi_addr as usize;
    let add = |hash: u32, &byte: &u8| hash.wrapping_mul(33).wrapping_add(byte.into());
    let hash = SYMBOL.to_bytes().iter().fold(5381, add);
    // SAFETY: the loader itself has gone by these tables.
    unsafe {
        let headers = crate::abi::items(object.dlpi_phdr, object.dlpi_phnum.into());
        let dynamic = headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC)?;
        let entries = base.wrapping_add(dynamic.p_vaddr as usize) as *const [usize; 2];
        let table = |wanted| {
            let mut entries = (0..).map(|at| *entries.add(at)).take_while(|&[tag, _]| tag != 0);
            let [_, address] = entries.find(|&[tag, _]| tag == wanted)?;
            // The loader makes these absolute, unless they are read-only, as in the kernel's object.
            Some(if address < base { base.wrapping_add(address) } else { address })
        };
        let (words, symbols) = (table(GNU_HASH)? as *const u32, table(SYMBOLS)?);
        let [bucket_count, first_hashed, filter_words, _] = *words.cast::<[u32; 4]>();
        let buckets = words.add(4 + 2 * filter_words as usize);
        let mut index = *buckets.add(hash.checked_rem(bucket_count)? as usize);
        while index != 0 {
            let link = *buckets.add((bucket_count + index.checked_sub(first_hashed)?) as usize);
            let symbol = &*(symbols as *const libc::Elf64_Sym).add(index as usize);
            let name = (table(STRINGS)? + symbol.st_name as usize) as *const c_char;
            if link | 1 == hash | 1 && symbol.st_shndx != 0 && CStr::from_ptr(name) == SYMBOL {
                return Some(base.wrapping_add(symbol.st_value as usize));
            }
            index = if link & 1 == 0 { index + 1 } else { 0 };
        }
    }
    None
}
