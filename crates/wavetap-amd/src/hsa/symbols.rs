//! The kernels in the code objects that are loaded. They are followed during pauses too.

use std::ffi::c_void;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use foldhash::HashMap;
use wavetap_engine::{in_tool, lock};
use wavetap_model::Kernel;

use super::functions::*;
use super::{Session, descriptor, real, with};
use crate::{api, observer};

const LOADER_EXTENSION: u16 = 0x201;
pub(super) const SYMBOL_TYPE: u32 = 0;
const SYMBOL_NAME_LENGTH: u32 = 1;
const SYMBOL_NAME: u32 = 2;
const SYMBOL_AGENT: u32 = 20;
pub(super) const SYMBOL_KERNEL_OBJECT: u32 = 22;
pub(super) const TYPE_KERNEL: u32 = 1;
pub(super) const FILE_START: u32 = 5;
pub(super) const FILE_SIZE: u32 = 6;

static NEXT_ID: AtomicU32 = AtomicU32::new(1);

pub(super) struct Symbol {
    /// Mangled. Empty if unknown.
    pub(super) name: Box<[u8]>,
    pub(super) registers: u32,
    pub(super) code_id: u64,
    /// From 1, in order of loading; zero if unknown.
    pub(super) id: u32,
    /// Scalar and accumulation.
    pub(super) other_registers: [u16; 2],
    executable: Handle,
}

/// The start of `hsa_ven_amd_loader_1_01_pfn_t`.
#[repr(C)]
#[derive(Default)]
pub(super) struct Loader {
    host_address: Option<unsafe extern "C" fn(u64, &mut *const [u32; 16]) -> Status>,
    unused: [usize; 2],
    pub(super) code_objects:
        Option<unsafe extern "C" fn(Handle, MemberVisitor, &mut Vec<Handle>) -> Status>,
    pub(super) code_object_info: Option<unsafe extern "C" fn(Handle, u32, *mut c_void) -> Status>,
}

pub(super) struct Symbols {
    pub(super) loader: Loader,
    /// The frozen executables, oldest first.
    pub(super) executables: Mutex<Vec<Handle>>,
    /// By the address of the kernel's descriptor, which is what a dispatch names.
    kernels: RwLock<HashMap<u64, Arc<Symbol>>>,
}

pub(super) fn replace(ours: &mut Functions) {
    ours.hsa_executable_freeze = freeze;
    ours.hsa_executable_destroy = destroy;
}

unsafe extern "C" fn freeze(executable: Handle, options: Opaque) -> Status {
    // SAFETY: the arguments are the program's.
    let status = unsafe { (real().hsa_executable_freeze)(executable, options) };
    with(|session| {
        // SAFETY: ROCr has just frozen it.
        (status == SUCCESS).then(|| unsafe { session.learn(executable) })?;
        lock(&session.symbols.executables).push(executable);
        observer::get().map(|observer| observer.loaded())
    });
    status
}

unsafe extern "C" fn destroy(executable: Handle) -> Status {
    // First, since another thread may load other code at the same addresses straight after.
    with(|session| {
        lock(&session.symbols.executables).retain(|&other| other != executable);
        if let Some(observer) = observer::get() {
            // Tools forget the names of kernels at this point.
            (!in_tool()).then(super::reaper::report_now);
            observer.unloading(executable);
        }
        let mut kernels = session.symbols.kernels.write().ok()?;
        kernels.retain(|_, symbol| symbol.executable != executable);
        Some(())
    });
    // SAFETY: the argument is the program's.
    unsafe { (real().hsa_executable_destroy)(executable) }
}

impl Symbols {
    pub(super) fn new(real: &Functions) -> Self {
        let mut loader = Loader::default();
        let (size, table) = (size_of::<Loader>(), (&raw mut loader).cast());
        // SAFETY: HSA is up, and fills in no more than that size.
        unsafe { (real.hsa_system_get_major_extension_table)(LOADER_EXTENSION, 1, size, table) };
        Self { loader, executables: Mutex::default(), kernels: RwLock::default() }
    }

    pub(super) fn of(&self, kernel_object: u64) -> Arc<Symbol> {
        let known = self.kernels.read().ok().and_then(|all| all.get(&kernel_object).cloned());
        known.unwrap_or_else(|| {
            api::HSA.runtime().lose("kernel names", 1, "their code was not loaded through HSA");
            let (name, registers) = (Box::default(), Kernel::UNKNOWN);
            Arc::new(Symbol {
                name,
                registers,
                code_id: 0,
                id: 0,
                other_registers: [0; 2],
                executable: 0,
            })
        })
    }

    /// A hash of the files of an executable. A symbol does not say where its own code ends.
    ///
    /// # Safety
    /// `executable` is frozen.
    unsafe fn digest(&self, executable: Handle) -> Option<u64> {
        let (mut objects, get) = (Vec::new(), self.loader.code_object_info?);
        // SAFETY: the attributes are of 64 bits, and HSA has the program keep a file in memory for
        // as long as its executable.
        unsafe {
            self.loader.code_objects?(executable, gather_member, &mut objects);
            let file = |object| {
                let start = info::<usize>(get, object, FILE_START).filter(|&start| start != 0)?;
                Some(std::slice::from_raw_parts(start as *const u8, info(get, object, FILE_SIZE)?))
            };
            Some(digest(objects.into_iter().map(file).collect::<Option<Vec<_>>>()?))
        }
    }

    /// # Safety
    /// `kernel_object` is that of a loaded kernel.
    pub(super) unsafe fn descriptor(&self, kernel_object: u64) -> Option<[u32; 16]> {
        let mut copy = std::ptr::null();
        // SAFETY: the loader gives the address of its own copy of the descriptor.
        unsafe {
            (self.loader.host_address?(kernel_object, &mut copy) == SUCCESS)
                .then(|| copy.read_unaligned())
        }
    }
}

fn digest(value: impl std::hash::Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

impl Session {
    /// # Safety
    /// `executable` is frozen.
    unsafe fn learn(&self, executable: Handle) {
        let (get, mut symbols) = (self.real.hsa_executable_symbol_get_info, Vec::new());
        // SAFETY: as for this function. Each attribute has the size asked for.
        let found: Vec<_> = unsafe {
            (self.real.hsa_executable_iterate_symbols)(executable, gather_member, &mut symbols);
            let files = self.symbols.digest(executable);
            let kernel = |symbol| {
                info::<u32>(get, symbol, SYMBOL_TYPE).filter(|&kind| kind == TYPE_KERNEL)?;
                let length = info::<u32>(get, symbol, SYMBOL_NAME_LENGTH)? as usize;
                let mut name = vec![0_u8; length + 1];
                get(symbol, SYMBOL_NAME, name.as_mut_ptr().cast());
                // The symbol is that of the descriptor.
                let name: Box<[u8]> =
                    name[..length].strip_suffix(b".kd").unwrap_or(&name[..length]).into();
                let object = info(get, symbol, SYMBOL_KERNEL_OBJECT)?;
                let device = info(get, symbol, SYMBOL_AGENT).and_then(|it| self.agent(it)?.device);
                let (registers, other_registers) = (self.symbols.descriptor(object).zip(device))
                    .map_or((Kernel::UNKNOWN, [0; 2]), |(words, on)| {
                        descriptor::registers(&words, on.architecture.as_str())
                    });
                let id = NEXT_ID.fetch_add(1, Relaxed);
                let code_id = files.map_or(0, |files| digest((files, &name)));
                Some((
                    object,
                    Arc::new(Symbol { name, registers, code_id, id, other_registers, executable }),
                ))
            };
            symbols.into_iter().filter_map(kernel).collect()
        };
        self.symbols.kernels.write().unwrap_or_else(PoisonError::into_inner).extend(found);
    }
}
