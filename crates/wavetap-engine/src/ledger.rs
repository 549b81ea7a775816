//! Tells the recorder of kernels before they have run, so that it can say after a sudden death how
//! many it never saw. Tools hear nothing of this.
//!
//! A back end that takes part must announce every kernel that it reports to the recorder, at the
//! latest just before it does, and take back those that it will never report.

use std::sync::OnceLock;

use wavetap_model::{CorrelationId, RuntimeInfo};

use crate::Runtime;

/// The recorder's end.
pub struct Ledger {
    /// See [`Runtime::announce_kernels`].
    pub launched: fn(&'static RuntimeInfo, i32),
    /// See [`Launch::name_kernel`](crate::Launch::name_kernel).
    pub named: fn(CorrelationId, &[u8]),
    /// See [`Runtime::name_awaited_kernels`].
    pub awaited: fn(&[u8], bool),
}

pub(crate) static LEDGER: OnceLock<Ledger> = OnceLock::new();

impl Ledger {
    /// Makes this the ledger of the process.
    pub fn install(self) {
        let _ = LEDGER.set(self);
    }
}

impl Runtime {
    /// Announces kernels of a launch that [is recorded](crate::Launch::is_recorded). A negative
    /// count takes them back.
    #[inline]
    pub fn announce_kernels(&self, count: i32) {
        if let Some(ledger) = LEDGER.get() {
            (ledger.launched)(self.info, count);
        }
    }

    /// Names some of the announced kernels that have yet to be reported, one to a line, in place
    /// of those named before. They are `overdue` if they have been for long.
    pub fn name_awaited_kernels(&self, names: &[u8], overdue: bool) {
        if let Some(ledger) = LEDGER.get() {
            (ledger.awaited)(names, overdue);
        }
    }
}
