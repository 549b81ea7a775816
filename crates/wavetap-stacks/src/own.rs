//! The calling thread's own stack.
//!
//! Each thread keeps its own list of modules and its own texts, so none waits for another.

use std::cell::RefCell;
use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use framehop::x86_64::CacheX86_64;
use libc::{PT_LOAD, dl_phdr_info};

use crate::modules::{Bytes, Module, Modules, Registers, Role};
use crate::{python, raw};

/// The libraries between the program's call and the probe.
const VENDORS: [&str; 6] =
    ["libcuda.", "libcudart", "libcupti", "libamdhip64", "libhsa-runtime64", "libOpenCL"];

/// A thread that has met more stacks than this forgets their texts.
const MAX_KNOWN: usize = 4096;

#[derive(Default)]
struct Thread {
    memory: Range<u64>,
    /// The loader's counts of loads and unloads, when `modules` was made.
    changes: Option<[u64; 2]>,
    modules: Modules,
    interpreter: Range<u64>,
    cache: CacheX86_64,
    frames: Vec<u64>,
    known: HashMap<Vec<u64>, Vec<u8>>,
    python: python::Lines,
}

thread_local! {
    static THREAD: RefCell<Thread> =
        RefCell::new(Thread { memory: stack_memory(), ..Thread::default() });
}

/// Looks for a Python interpreter. That takes the loader's lock, so call it as the process begins.
pub fn prepare() {
    python::find();
}

/// Appends the calling thread's [raw] stack, without the frames of the probe and of the runtime
/// that it is in. In Python that is the Python frames, and the native ones inside the innermost.
pub fn append_own(stack: &mut Vec<u8>) {
    let _ = THREAD.try_with(|thread| thread.try_borrow_mut().map(|mut it| it.append(stack)));
}

impl Thread {
    fn append(&mut self, stack: &mut Vec<u8>) {
        let is_in_python = self.python.append(stack);
        let Some(registers) = registers() else { return };
        self.follow_loader();
        // A fiber's stack has no known end.
        let memory =
            registers[1]..if self.memory.contains(&registers[1]) { self.memory.end } else { 0 };
        let read = |address: u64| {
            let is_in_use = address >= memory.start && address.checked_add(8)? <= memory.end;
            // SAFETY: the stack is mapped from its pointer to its end.
            is_in_use.then(|| unsafe { (address as *const u64).read_unaligned() })
        };
        let stop = if is_in_python { &self.interpreter } else { &(0..0) };
        self.frames.clear();
        if !self.modules.walk(registers, &mut self.cache, read, stop, &mut self.frames) {
            stack.extend_from_slice(raw::CUT);
        }
        if let Some(text) = self.known.get(&self.frames) {
            return stack.extend_from_slice(text);
        }
        if self.known.len() >= MAX_KNOWN {
            self.known.clear();
        }
        let start = stack.len();
        self.modules.write(&self.of_the_program(), path_of, stack);
        self.known.insert(self.frames.clone(), stack[start..].to_vec());
    }

    fn of_the_program(&self) -> Vec<u64> {
        let role = |&address: &u64| self.modules.at(address).map_or(Role::Program, |it| it.role);
        let frames = self.frames.iter().copied().filter(|it| role(it) != Role::Probe);
        frames.skip_while(|it| role(it) == Role::Vendor).collect()
    }

    fn follow_loader(&mut self) {
        let mut changes = None;
        for_each_loaded(&mut |loaded| {
            changes = Some([loaded.dlpi_adds, loaded.dlpi_subs]);
            false
        });
        if std::mem::replace(&mut self.changes, changes) != changes {
            self.modules = Modules::default();
            self.known.clear();
            for_each_loaded(&mut |loaded| {
                self.add(loaded);
                true
            });
        }
    }

    fn add(&mut self, loaded: &dl_phdr_info) -> Option<()> {
        // SAFETY: the loader gives a name, and that many headers.
        let (name, segments) = unsafe {
            let segments =
                std::slice::from_raw_parts(loaded.dlpi_phdr.as_ref()?, loaded.dlpi_phnum.into());
            (CStr::from_ptr(loaded.dlpi_name.as_ref()?).to_string_lossy(), segments)
        };
        let (bias, loads) =
            (loaded.dlpi_addr, || segments.iter().filter(|it| it.p_type == PT_LOAD));
        let start = loads().map(|it| it.p_vaddr).min()?;
        let end = loads().map(|it| it.p_vaddr + it.p_memsz).max()?;
        let range = bias.wrapping_add(start)..bias.wrapping_add(end);
        let file = name.rsplit('/').next()?;
        let role = if range.contains(&(append_own as *const () as u64)) {
            Role::Probe
        } else if VENDORS.iter().any(|vendor| file.starts_with(vendor)) {
            Role::Vendor
        } else {
            Role::Program
        };
        if python::address().is_some_and(|address| range.contains(&address)) {
            self.interpreter = range.clone();
        }
        let module = Module { range, bias, role, file_line: Default::default() };
        self.modules.add(module, segments, |_, part| {
            let (start, len) = (bias.wrapping_add(part.start) as *const u8, part.end - part.start);
            // SAFETY: the segment is loaded. It is read only for a frame of this module on our own
            // stack, which keeps it so, and the list is made anew after each unloading.
            Some(Rc::new(unsafe { std::slice::from_raw_parts(start, len as usize) }) as Bytes)
        });
        Some(())
    }
}

/// Goes on while `visit` gives true.
fn for_each_loaded(mut visit: &mut dyn FnMut(&dl_phdr_info) -> bool) {
    unsafe extern "C" fn each(loaded: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a description, and the closure from below.
        let (visit, loaded) =
            unsafe { (&mut *visit.cast::<&mut dyn FnMut(&dl_phdr_info) -> bool>(), &*loaded) };
        let goes_on = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| visit(loaded)));
        (!goes_on.unwrap_or(false)).into()
    }
    // SAFETY: `each` takes this closure, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
}

/// The loader's name may be relative, or empty. The kernel's also shows a file that was replaced.
fn path_of(module: &Module) -> String {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let path = |line: &str| {
        let start = u64::from_str_radix(line.split_once('-')?.0, 16).ok()?;
        module
            .range
            .contains(&start)
            .then(|| Some(line.splitn(6, ' ').nth(5)?.trim_start().into()))?
    };
    String::from_utf8_lossy(&maps).lines().find_map(path).unwrap_or_default()
}

fn stack_memory() -> Range<u64> {
    let (mut start, mut bytes) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only if they were filled in.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut bytes);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    start as u64..start as u64 + bytes as u64
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn registers() -> Option<Registers> {
    let (ip, sp, bp);
    // SAFETY: it only reads registers. None of the three outputs is one that is still to be read.
    unsafe {
        std::arch::asm!(
            "lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
            out("rax") ip, out("rcx") sp, out("rdx") bp,
            options(nomem, nostack, preserves_flags),
        );
    }
    Some([ip, sp, bp])
}

#[cfg(not(target_arch = "x86_64"))]
fn registers() -> Option<Registers> {
    None
}
