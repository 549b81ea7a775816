//! NVTX's injection hook, and the functions that it installs.
//!
//! NVTX is a set of headers, so every library that uses it has tables of its own and calls the hook
//! once. The hook only fills those tables, and the runtime comes up at the first annotation: NVTX
//! spins until the hook returns, so a tool that was started here and annotated would hang.

use std::borrow::Cow;
use std::ffi::{c_char, c_int, c_uint, c_void};

use libc::wchar_t;
use wavetap_engine::contain;
use wavetap_model::RuntimeInfo;

use crate::intern::Handle;
use crate::library::Library;
use crate::payload;
use crate::text::{narrow, wide};

/// The tables are those of NVTX 3, which gives no minor version.
pub(crate) static NVTX: Library = Library::new(RuntimeInfo::NVTX, 30_000, &[]);

const EXPORT_TABLE_CALLBACKS: u32 = 1;
const MODULE_CORE: c_int = 1;
const MODULE_CORE2: c_int = 5;

/// `NvtxExportTableCallbacks`. A module's table holds the places of its function pointers.
#[repr(C)]
struct Callbacks {
    struct_size: usize,
    module_table: unsafe extern "C" fn(c_int, &mut *const *mut *const (), &mut c_uint) -> c_int,
}

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category_and_color: [u32; 3],
    payload_type: u32,
    /// These two are set only for [`payload::EXTENDED`].
    payload_count: u32,
    payloads: *const payload::Data,
    message_type: i32,
    message: Message,
}

const _: () = assert!(std::mem::offset_of!(Attributes, message) == 40);

#[repr(C)]
union Message {
    ascii: *const c_char,
    unicode: *const wchar_t,
    registered: Handle,
}

/// One of the three forms in which a function takes its text: `A`, `W` or `Ex`.
trait Form: Copy {
    /// # Safety
    /// `self` is null, or what NVTX's header asks for, and lives for `'a`.
    unsafe fn text<'a>(self) -> Cow<'a, [u8]>;
}

type A = *const c_char;
type W = *const wchar_t;
type Ex = *const Attributes;

impl Form for A {
    #[inline(always)]
    unsafe fn text<'a>(self) -> Cow<'a, [u8]> {
        // SAFETY: as for this function.
        unsafe { narrow(self) }.into()
    }
}

impl Form for W {
    unsafe fn text<'a>(self) -> Cow<'a, [u8]> {
        // SAFETY: as for this function.
        unsafe { wide(self) }.into()
    }
}

impl Form for Ex {
    #[inline(always)]
    unsafe fn text<'a>(self) -> Cow<'a, [u8]> {
        // SAFETY: as for this function; the type says which field of the union is set. The layout
        // has never changed, so `size` is not asked: a program may have left it at zero.
        unsafe {
            match self.as_ref().map(|attributes| (attributes.message_type, &attributes.message)) {
                Some((1, message)) => message.ascii.text(),
                Some((2, message)) => message.unicode.text(),
                Some((3, message)) => message.registered.text().into(),
                _ => Cow::default(),
            }
        }
    }
}

unsafe extern "C" fn domain_mark<F: Form>(domain: Handle, name: F) {
    // SAFETY: the program passes what the header asks for.
    NVTX.mark(domain.text(), &unsafe { name.text() });
}

unsafe extern "C" fn domain_start<F: Form>(domain: Handle, name: F) -> u64 {
    // SAFETY: the program passes what the header asks for.
    NVTX.start(domain.text(), &unsafe { name.text() })
}

extern "C" fn domain_end(_: Handle, id: u64) {
    NVTX.end(id);
}

#[inline(always)]
unsafe extern "C" fn domain_push<F: Form>(domain: Handle, name: F) -> c_int {
    // SAFETY: the program passes what the header asks for.
    NVTX.push(domain.text(), &unsafe { name.text() })
}

/// NCCL describes a collective as it opens the range around it.
unsafe extern "C" fn domain_push_with_payload(domain: Handle, attributes: Ex) -> c_int {
    // SAFETY: the program passes what the header asks for.
    unsafe {
        let level = domain_push(domain, attributes);
        if let Some(it) = attributes.as_ref().filter(|it| it.payload_type == payload::EXTENDED) {
            payload::read(domain, it.payloads, it.payload_count as usize);
        }
        level
    }
}

extern "C" fn domain_pop(domain: Handle) -> c_int {
    NVTX.pop(domain.text())
}

unsafe extern "C" fn mark<F: Form>(name: F) {
    // SAFETY: the program passes what the header asks for.
    unsafe { domain_mark(Handle::default(), name) }
}

unsafe extern "C" fn start<F: Form>(name: F) -> u64 {
    // SAFETY: the program passes what the header asks for.
    unsafe { domain_start(Handle::default(), name) }
}

extern "C" fn end(id: u64) {
    NVTX.end(id);
}

unsafe extern "C" fn push<F: Form>(name: F) -> c_int {
    // SAFETY: the program passes what the header asks for.
    unsafe { domain_push(Handle::default(), name) }
}

extern "C" fn pop() -> c_int {
    NVTX.pop(&[])
}

/// Domains of one name are one domain, and destroying it frees nothing.
unsafe extern "C" fn create_domain<F: Form>(name: F) -> Handle {
    // SAFETY: the program passes what the header asks for.
    contain(|| Handle::new(&unsafe { name.text() })).unwrap_or_default()
}

unsafe extern "C" fn register_string<F: Form>(_: Handle, text: F) -> Handle {
    // SAFETY: the program passes what the header asks for.
    unsafe { create_domain(text) }
}

extern "C" fn initialize(_reserved: *const c_void) {
    NVTX.with(|_| Some(()));
}

/// By `NvtxCallbackIdCore`. NVTX makes the functions that are left out do nothing.
const CORE: &[(usize, *const ())] = &[
    (1, mark::<Ex> as _),
    (2, mark::<A> as _),
    (3, mark::<W> as _),
    (4, start::<Ex> as _),
    (5, start::<A> as _),
    (6, start::<W> as _),
    (7, end as _),
    (8, push::<Ex> as _),
    (9, push::<A> as _),
    (10, push::<W> as _),
    (11, pop as _),
];

/// By `NvtxCallbackIdCore2`.
const CORE2: &[(usize, *const ())] = &[
    (1, domain_mark::<Ex> as _),
    (2, domain_start::<Ex> as _),
    (3, domain_end as _),
    (4, domain_push_with_payload as _),
    (5, domain_pop as _),
    (10, register_string::<A> as _),
    (11, register_string::<W> as _),
    (12, create_domain::<A> as _),
    (13, create_domain::<W> as _),
    (15, initialize as _),
];

/// Fills the places that the module has, and gives whether it exists.
///
/// # Safety
/// `callbacks` is NVTX's.
unsafe fn install(callbacks: &Callbacks, module: c_int, functions: &[(usize, *const ())]) -> bool {
    let (mut table, mut len) = (std::ptr::null(), 0);
    // SAFETY: NVTX writes the two results.
    if unsafe { (callbacks.module_table)(module, &mut table, &mut len) } == 0 || table.is_null() {
        return false;
    }
    for &(id, function) in functions.iter().filter(|(id, _)| *id < len as usize) {
        // SAFETY: the table has `len` entries, each null or the place of a function pointer.
        if let Some(place) = unsafe { table.add(id).read().as_mut() } {
            *place = function;
        }
    }
    true
}

/// Gives 1 on success. On 0 NVTX turns all its functions off.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export_table: Option<unsafe extern "C" fn(u32) -> *const Callbacks>,
) -> c_int {
    // SAFETY: NVTX passes its function, which gives null or a table that opens with its size.
    let installed = contain(|| unsafe {
        let callbacks = export_table?(EXPORT_TABLE_CALLBACKS).as_ref()?;
        (callbacks.struct_size >= size_of::<Callbacks>()).then(|| {
            install(callbacks, MODULE_CORE2, CORE2) | install(callbacks, MODULE_CORE, CORE)
        })
    });
    installed.flatten().unwrap_or(false).into()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

    use super::*;

    static PLACES: [AtomicPtr<()>; 16] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 16];

    /// An early NVTX: no second module, a first one that ends after id 7, and a hole at id 3.
    extern "C" fn module_table(
        module: c_int,
        table: &mut *const *mut *const (),
        len: &mut c_uint,
    ) -> c_int {
        let mut places: Vec<_> = PLACES.iter().map(|place| place.as_ptr().cast()).collect();
        places[3] = std::ptr::null_mut();
        (*table, *len) = (places.leak().as_ptr(), 8);
        (module == MODULE_CORE).into()
    }

    extern "C" fn export_table(_: u32) -> *const Callbacks {
        &const { Callbacks { struct_size: size_of::<Callbacks>(), module_table } }
    }

    #[test]
    fn fills_only_the_places_that_a_short_table_has() {
        // SAFETY: the stand-in keeps to NVTX's contract.
        assert_eq!(unsafe { InitializeInjectionNvtx2(Some(export_table)) }, 1);
        let filled: Vec<_> = (0..16).filter(|&id| !PLACES[id].load(Relaxed).is_null()).collect();
        assert_eq!(filled, [1, 2, 4, 5, 6, 7]);
    }
}
