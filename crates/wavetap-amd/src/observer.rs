//! What only tools of ROCprofiler-SDK are told: the runtimes' own tables, and their code objects.
//! Neither fits the event model that all vendors share.

use std::ffi::c_void;
use std::sync::{Mutex, OnceLock};

use wavetap_engine::lock;

/// A table of a runtime, in the order of the bits of `rocprofiler_intercept_table_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Table {
    Hsa,
    Hip,
    HipCompiler,
    RoctxCore,
    RoctxControl,
    RoctxName,
    Rccl,
    RocDecode,
    RocJpeg,
}

/// A table that a runtime has handed over. Our own wrappers are in it.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    /// Which it is.
    pub table: Table,
    /// Of the runtime.
    pub version: u64,
    /// How many of its sort came before.
    pub instance: u64,
    /// Where it is.
    pub address: usize,
}

/// Each function is called on the thread of the program that causes it, with no lock held.
pub trait Observer: Sync {
    /// [`offers`] has grown.
    fn offered(&self);
    /// One more executable has been frozen, and none of its kernels has run.
    fn loaded(&self);
    /// The executable is about to be destroyed. Its finished kernels have been reported.
    fn unloading(&self, executable: u64);
}

static OBSERVER: OnceLock<&'static dyn Observer> = OnceLock::new();
static OFFERS: Mutex<Vec<Offer>> = Mutex::new(Vec::new());

/// Sets the one observer of the process.
pub fn set(observer: &'static dyn Observer) {
    let _ = OBSERVER.set(observer);
}

pub(crate) fn get() -> Option<&'static dyn Observer> {
    OBSERVER.get().copied()
}

/// The tables handed over so far, in order.
pub fn offers() -> Vec<Offer> {
    lock(&OFFERS).clone()
}

pub(crate) fn offer(table: Table, version: u64, address: *mut c_void) {
    if address.is_null() {
        return;
    }
    let mut offers = lock(&OFFERS);
    let instance = offers.iter().filter(|offer| offer.table == table).count() as u64;
    offers.push(Offer { table, version, instance, address: address as usize });
    drop(offers);
    get().into_iter().for_each(Observer::offered);
}
