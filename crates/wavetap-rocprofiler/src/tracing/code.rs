//! Code objects and kernel symbols, by which tools learn the name behind a kernel's id.
//!
//! AMD's come from HSA's loader. Other runtimes show no code objects: each of their devices gets an
//! empty one, and a kernel joins that just before it is first reported.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::sync::{LazyLock, Mutex, MutexGuard};

use foldhash::{HashMap, HashSet};
use wavetap_amd::{CodeObject, KernelSymbol};
use wavetap_engine::{as_tool, lock};
use wavetap_model::{Device, Kernel};

use super::{Origin, Service, Source, running};
use crate::abi::CallbackTracingCodeObjectKernelSymbolRegisterData as SymbolData;
use crate::abi::CallbackTracingCodeObjectLoadData as LoadData;
use crate::abi::code_object_operation::{DEVICE_KERNEL_SYMBOL_REGISTER, LOAD};
use crate::abi::{self, callback_phase, code_object_storage_type};
use crate::agents;
use crate::names::address_of;

/// Stands for the executable of what does not come from HSA.
const NO_EXECUTABLE: u64 = 0;

#[derive(Clone, Copy)]
enum Payload {
    Object(LoadData),
    /// With its key in [`Loaded::kernels`].
    Symbol(SymbolData, u64),
}

#[derive(Default)]
struct Loaded {
    /// Each with its executable, by a serial number that counts from 1.
    items: BTreeMap<u64, (u64, Payload)>,
    executables: HashSet<u64>,
    /// The ids of a kernel, oldest first: the same code may be loaded twice. The last one stays
    /// after its unloading, for dispatches that are yet to be reported.
    kernels: HashMap<u64, Vec<u64>>,
    /// The empty code objects, by agent.
    stand_ins: HashMap<u64, u64>,
    object_count: u64,
    kernel_count: u64,
}

/// What a service has been told.
#[derive(Default)]
pub(super) struct Progress {
    /// The serial number of the last item.
    told: AtomicU64,
    /// The tool's own value of each item, which comes back at its unloading.
    own: Mutex<HashMap<u64, u64>>,
}

fn loaded() -> MutexGuard<'static, Loaded> {
    static LOADED: LazyLock<Mutex<Loaded>> = LazyLock::new(Mutex::default);
    lock(&LOADED)
}

fn key(device: Option<&Device>, code_id: u64, name: &[u8]) -> u64 {
    foldhash::quality::FixedState::default().hash_one((device.map(|it| it.index), code_id, name))
}

impl Loaded {
    fn add_object(&mut self, executable: u64, mut object: LoadData) -> u64 {
        self.object_count += 1;
        object.code_object_id = self.object_count;
        self.add(executable, Payload::Object(object));
        object.code_object_id
    }

    fn add_kernel(&mut self, executable: u64, key: u64, mut symbol: SymbolData) -> u64 {
        self.kernel_count += 1;
        symbol.kernel_id = self.kernel_count;
        self.kernels.entry(key).or_default().push(symbol.kernel_id);
        self.add(executable, Payload::Symbol(symbol, key));
        symbol.kernel_id
    }

    fn add(&mut self, executable: u64, payload: Payload) {
        self.items.insert(self.object_count + self.kernel_count, (executable, payload));
    }

    fn add_executable(&mut self, executable: u64) {
        for object in wavetap_amd::code_objects(executable) {
            let code_object_id = self.add_object(executable, describe_object(&object));
            for kernel in &object.kernels {
                let symbol = SymbolData { code_object_id, ..describe_kernel(kernel) };
                self.add_kernel(
                    executable,
                    key(object.device, kernel.code_id, &kernel.name),
                    symbol,
                );
            }
        }
    }

    fn add_stand_in(&mut self, key: u64, name: &[u8], kernel: &Kernel) -> u64 {
        let agent = agents::handle(kernel.device);
        let code_object_id = self.stand_ins.get(&agent).copied().unwrap_or_else(|| {
            let object = LoadData { rocp_agent: agent, uri: address_of(""), ..abi::sized() };
            self.add_object(NO_EXECUTABLE, object)
        });
        self.stand_ins.insert(agent, code_object_id);
        let known = |value| if value == Kernel::UNKNOWN { 0 } else { value };
        let symbol = SymbolData {
            code_object_id,
            kernel_name: address_of(name),
            private_segment_size: known(kernel.scratch_bytes),
            arch_vgpr_count: known(kernel.registers),
            ..abi::sized()
        };
        self.add_kernel(NO_EXECUTABLE, key, symbol)
    }
}

fn describe_object(object: &CodeObject) -> LoadData {
    let (storage_type, memory_base) = match object.file {
        // The descriptor shares its place with the address.
        Some(descriptor) => (code_object_storage_type::FILE, descriptor as u64),
        None => (code_object_storage_type::MEMORY, object.memory_base),
    };
    LoadData {
        rocp_agent: agents::handle(object.device),
        hsa_agent: object.hsa_agent,
        uri: address_of(object.uri.as_bytes()),
        load_base: object.load_base,
        load_size: object.load_size,
        load_delta: object.load_delta,
        storage_type,
        memory_base,
        memory_size: object.memory_size,
        ..abi::sized()
    }
}

/// Words 4 and 5 of the descriptor are the offset of the code.
fn describe_kernel(kernel: &KernelSymbol) -> SymbolData {
    let (words, [arguments, alignment, group, private]) = (&kernel.descriptor, kernel.segments);
    let all = if kernel.registers == Kernel::UNKNOWN { 0 } else { kernel.registers };
    let [scalar, accumulating] = kernel.other_registers.map(u32::from);
    let entry_offset = (u64::from(words[5]) << 32 | u64::from(words[4])) as i64;
    SymbolData {
        kernel_name: address_of([&kernel.name[..], b".kd"].concat()),
        kernel_object: kernel.object,
        kernarg_segment_size: arguments,
        kernarg_segment_alignment: alignment,
        group_segment_size: group,
        private_segment_size: private,
        sgpr_count: scalar,
        arch_vgpr_count: all - accumulating,
        accum_vgpr_count: accumulating,
        kernel_code_entry_byte_offset: entry_offset,
        kernel_address: kernel.object.wrapping_add_signed(entry_offset),
        ..abi::sized()
    }
}

/// Learns of HSA's new executables, and tells the tools.
pub(crate) fn catch_up() {
    let mut loaded = loaded();
    for executable in wavetap_amd::executables() {
        if loaded.executables.insert(executable) {
            loaded.add_executable(executable);
        }
    }
    drop(loaded);
    announce();
}

/// The id of a dispatch's kernel. The running contexts have been told of it.
pub(super) fn kernel_id(name: &[u8], kernel: &Kernel) -> u64 {
    /// Every service that was running had been told of the kernels up to this id.
    static ANNOUNCED: AtomicU64 = AtomicU64::new(0);
    let (key, mut loaded) = (key(kernel.device, kernel.code_id, name), loaded());
    let known = loaded.kernels.get(&key).and_then(|ids| ids.last().copied());
    let id = known.unwrap_or_else(|| loaded.add_stand_in(key, name, kernel));
    drop(loaded);
    if id > ANNOUNCED.load(Acquire) {
        announce();
        ANNOUNCED.fetch_max(id, AcqRel);
    }
    id
}

/// Tells each running service of what is loaded and it has not had. When this returns it has had
/// that, be it from another thread.
pub(crate) fn announce() {
    static ANNOUNCING: Mutex<()> = Mutex::new(());
    thread_local! {
        /// A callback may load code. The loop below then gets to that.
        static IS_ANNOUNCING: Cell<bool> = const { Cell::new(false) };
    }
    if IS_ANNOUNCING.replace(true) {
        return;
    }
    for service in running().filter(|service| service.domain.source == Source::Code) {
        let Progress { told, own } = &service.progress;
        let next = || {
            let loaded = loaded();
            let (&serial, &(_, payload)) = loaded.items.range(told.load(Acquire) + 1..).next()?;
            Some((serial, payload))
        };
        let turn = next().map(|_| lock(&ANNOUNCING));
        while let Some((serial, payload)) = turn.as_ref().and_then(|_| next()) {
            let mut value = 0;
            as_tool(|| deliver(service, payload, callback_phase::LOAD, &mut value));
            lock(own).insert(serial, value);
            told.store(serial, Release);
        }
    }
    IS_ANNOUNCING.set(false);
}

/// Tells those who heard of the executable's code that it goes: of kernels before their objects.
pub(crate) fn unload(executable: u64) {
    let mut loaded = loaded();
    loaded.executables.remove(&executable);
    let gone: Vec<_> = loaded.items.extract_if(.., |_, (of, _)| *of == executable).collect();
    for (_, (_, payload)) in &gone {
        if let Payload::Symbol(symbol, key) = payload
            && let Some(ids) = loaded.kernels.get_mut(key).filter(|ids| ids.len() > 1)
        {
            ids.retain(|&id| id != symbol.kernel_id);
        }
    }
    drop(loaded);
    for service in running().filter(|service| service.domain.source == Source::Code) {
        for &(serial, (_, payload)) in gone.iter().rev() {
            let own = lock(&service.progress.own).remove(&serial);
            if let Some(mut own) = own {
                deliver(service, payload, callback_phase::UNLOAD, &mut own);
            }
        }
    }
}

fn deliver(service: &Service, payload: Payload, phase: i32, own: &mut u64) {
    match payload {
        Payload::Object(object) if service.wants(LOAD) => {
            service.call(Origin::here(), LOAD, phase, object, own);
        }
        Payload::Symbol(symbol, _) if service.wants(DEVICE_KERNEL_SYMBOL_REGISTER) => {
            service.call(Origin::here(), DEVICE_KERNEL_SYMBOL_REGISTER, phase, symbol, own);
        }
        _ => {}
    }
}
