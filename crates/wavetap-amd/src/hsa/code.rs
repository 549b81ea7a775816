//! All that HSA's loader knows of an executable. It is asked only for an observer.

use std::ffi::CString;

use wavetap_engine::lock;
use wavetap_model::Device;

use super::functions::{Handle, gather_member, info};
use super::symbols::{FILE_SIZE, FILE_START, SYMBOL_KERNEL_OBJECT, SYMBOL_TYPE, TYPE_KERNEL};
use super::{Session, open};

/// Of `hsa_ven_amd_loader_loaded_code_object_info_t`.
const AGENT: u32 = 3;
const STORAGE_TYPE: u32 = 4;
const STORAGE_FILE: u32 = 7;
const LOAD_DELTA: u32 = 8;
const LOAD_BASE: u32 = 9;
const LOAD_SIZE: u32 = 10;
const URI_LENGTH: u32 = 11;
const URI: u32 = 12;
const STORED_IN_FILE: u32 = 1;
/// Of `hsa_executable_symbol_info_t`: the size and the alignment of the arguments, then the sizes
/// of the group segment and the private one.
const SEGMENTS: [u32; 4] = [11, 12, 13, 14];

/// A file of machine code, as it is loaded on one GPU.
#[expect(missing_docs, reason = "the fields are the loader's attributes")]
pub struct CodeObject {
    pub device: Option<&'static Device>,
    pub hsa_agent: u64,
    pub uri: CString,
    pub load_base: u64,
    pub load_size: u64,
    pub load_delta: i64,
    /// The descriptor that it was loaded from, unless that was from memory.
    pub file: Option<i32>,
    pub memory_base: u64,
    pub memory_size: u64,
    pub kernels: Vec<KernelSymbol>,
}

/// A kernel of a [`CodeObject`].
pub struct KernelSymbol {
    /// As its dispatches have it.
    pub name: Box<[u8]>,
    /// Likewise.
    pub code_id: u64,
    /// The vector registers of a thread, accumulation registers included where they are one file.
    pub registers: u32,
    /// The scalar registers of a wave, and how many of `registers` are for accumulation.
    pub other_registers: [u16; 2],
    /// The address of its descriptor.
    pub object: u64,
    /// The descriptor; zeros if the loader does not show it.
    pub descriptor: [u32; 16],
    /// The size and the alignment of its arguments, and the sizes of its group and private segments.
    pub segments: [u32; 4],
}

/// The executables that are loaded, oldest first.
pub fn executables() -> Vec<u64> {
    open().map(|session| lock(&session.symbols.executables).clone()).unwrap_or_default()
}

/// The code objects of `executable`; none if it is not one of the [`executables`].
pub fn code_objects(executable: u64) -> Vec<CodeObject> {
    let describe = |session: &Session| {
        // The lock keeps it from being destroyed meanwhile.
        let frozen = lock(&session.symbols.executables);
        // SAFETY: it is frozen.
        frozen.contains(&executable).then(|| unsafe { session.describe(executable) })?
    };
    open().and_then(describe).unwrap_or_default()
}

impl Session {
    /// # Safety
    /// `executable` is frozen.
    unsafe fn describe(&self, executable: Handle) -> Option<Vec<CodeObject>> {
        let (mut objects, mut symbols) = (Vec::new(), Vec::new());
        let get = self.symbols.loader.code_object_info?;
        // SAFETY: as for this function. Each attribute has the size asked for.
        unsafe {
            self.symbols.loader.code_objects?(executable, gather_member, &mut objects);
            (self.real.hsa_executable_iterate_symbols)(executable, gather_member, &mut symbols);
            let mut kernels: Vec<_> =
                symbols.into_iter().filter_map(|it| self.kernel(it)).collect();
            let describe = |object| {
                let word = |attribute| info::<u64>(get, object, attribute).unwrap_or(0);
                let mut uri = vec![0_u8; info::<u32>(get, object, URI_LENGTH)? as usize + 1];
                get(object, URI, uri.as_mut_ptr().cast());
                uri.retain(|&byte| byte != 0);
                let (hsa_agent, load_base, load_size) =
                    (word(AGENT), word(LOAD_BASE), word(LOAD_SIZE));
                let is_in_it =
                    |it: &mut KernelSymbol| it.object.wrapping_sub(load_base) < load_size;
                let is_file = info(get, object, STORAGE_TYPE) == Some(STORED_IN_FILE);
                Some(CodeObject {
                    device: self.agent(hsa_agent).and_then(|agent| agent.device),
                    hsa_agent,
                    uri: CString::new(uri).ok()?,
                    load_base,
                    load_size,
                    load_delta: word(LOAD_DELTA) as i64,
                    file: info(get, object, STORAGE_FILE).filter(|_| is_file),
                    memory_base: word(FILE_START),
                    memory_size: word(FILE_SIZE),
                    kernels: kernels.extract_if(.., is_in_it).collect(),
                })
            };
            Some(objects.into_iter().filter_map(describe).collect())
        }
    }

    /// # Safety
    /// `symbol` is of a frozen executable.
    unsafe fn kernel(&self, symbol: Handle) -> Option<KernelSymbol> {
        let get = self.real.hsa_executable_symbol_get_info;
        // SAFETY: as for this function. Each attribute has the size asked for.
        unsafe {
            info::<u32>(get, symbol, SYMBOL_TYPE).filter(|&kind| kind == TYPE_KERNEL)?;
            let object = info(get, symbol, SYMBOL_KERNEL_OBJECT)?;
            let known = self.symbols.of(object);
            Some(KernelSymbol {
                name: known.name.clone(),
                code_id: known.code_id,
                registers: known.registers,
                other_registers: known.other_registers,
                object,
                descriptor: self.symbols.descriptor(object).unwrap_or_default(),
                segments: SEGMENTS.map(|attribute| info(get, symbol, attribute).unwrap_or(0)),
            })
        }
    }
}
