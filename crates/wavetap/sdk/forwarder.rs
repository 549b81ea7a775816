//! `librocprofiler-sdk.so.1` and, with `--cfg roctx`, `librocprofiler-sdk-roctx.so.1`.
//!
//! They hold no state. Each function is a jump into the probe that the process has, and only a
//! process that has none gets the one that was installed. So there is one engine, however many
//! copies of these libraries are loaded and whether their functions are linked or looked up.

#![no_std]

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;
const RTLD_GLOBAL: c_int = 0x100;
const RTLD_NODELETE: c_int = 0x1000;

/// The loader puts this library's folder in place of `$ORIGIN`.
const INSTALLED_PROBE: &CStr = c"$ORIGIN/wavetap/libwavetap_probe.so";

#[link(name = "c")]
#[link(name = "dl")]
unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    /// The first word of the description is the library's path.
    fn dladdr(address: *const c_void, description: *mut [*const c_char; 4]) -> c_int;
    fn dlerror() -> *const c_char;
    fn dprintf(descriptor: c_int, format: *const c_char, ...) -> c_int;
}

// A linker exports a program's own `rocprofiler_configure` only if a library refers to it.
#[cfg(not(roctx))]
core::arch::global_asm!(
    ".weak rocprofiler_configure",
    ".pushsection .data.wavetap_keep, \"awR\"",
    ".balign 8",
    ".quad rocprofiler_configure",
    ".popsection",
);

/// Null if there is none, which has then been said.
fn probe() -> *mut c_void {
    // SAFETY: the names are C strings, and `dladdr` fills the description when it succeeds.
    unsafe {
        let (engine, mut owner) = (dlsym(null_mut(), c"wavetap_engine".as_ptr()), [core::ptr::null(); 4]);
        let probe = match !engine.is_null() && dladdr(engine, &mut owner) != 0 {
            true => dlopen(owner[0], RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE),
            false => dlopen(INSTALLED_PROBE.as_ptr(), RTLD_LAZY | RTLD_GLOBAL | RTLD_NODELETE),
        };
        if probe.is_null() {
            let format = c"wavetap: %s; run `wavetap sdk install` again, or under `wavetap record`\n";
            dprintf(2, format.as_ptr(), dlerror());
        }
        probe
    }
}

/// Without a probe, ROCTx does nothing and the others give `ROCPROFILER_STATUS_ERROR`.
extern "C" fn failing() -> usize {
    if cfg!(roctx) { 0 } else { 1 }
}

extern "C" fn no_text() -> *const c_char {
    c"".as_ptr()
}

extern "C" fn null() -> *const c_char {
    core::ptr::null()
}

fn target(probe: *mut c_void, terminated_name: &str) -> *mut c_void {
    if !probe.is_null() {
        // SAFETY: the library is open, and the name is terminated.
        let found = unsafe { dlsym(probe, terminated_name.as_ptr().cast()) };
        if !found.is_null() {
            return found;
        }
    }
    match terminated_name {
        "rocprofiler_ompt_start_tool\0" => null as *mut c_void,
        name if name.ends_with("_string\0") => no_text as *mut c_void,
        name if name.starts_with("rocprofiler_get_") && name.ends_with("_name\0") => no_text as *mut c_void,
        _ => failing as *mut c_void,
    }
}

macro_rules! forward {
    ($($name:ident)*) => {
        $(
            #[allow(non_snake_case)]
            mod $name {
                pub(super) static TARGET: super::AtomicPtr<super::c_void> = super::AtomicPtr::new(super::null_mut());

                #[unsafe(no_mangle)]
                #[unsafe(naked)]
                extern "C" fn $name() {
                    #[cfg(target_arch = "x86_64")]
                    core::arch::naked_asm!("endbr64", "jmp [rip + {}]", sym TARGET);
                    #[cfg(target_arch = "aarch64")]
                    core::arch::naked_asm!("adrp x16, {0}", "ldr x16, [x16, :lo12:{0}]", "br x16", sym TARGET);
                }
            }
        )*

        /// It runs before the constructors of whatever links with this library.
        extern "C" fn connect() {
            let probe = probe();
            $($name::TARGET.store(target(probe, concat!(stringify!($name), "\0")), Relaxed);)*
            // SAFETY: it only clears the message of a failed look-up, which the program must not find.
            unsafe { dlerror() };
        }
    };
}

include!("generated/exports.rs");

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = connect;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {}
}
