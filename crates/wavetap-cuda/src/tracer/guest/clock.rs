//! Puts records on the guest's clock. CUPTI keeps ours, since it drops records when its clock is
//! changed.

use wavetap_model::Ticks;

use crate::sys::{
    self, CallRecord, CopyRecord, KernelRecord, MemoryRecord, MemsetRecord, OverheadRecord,
    PeerCopyRecord, WaitRecord,
};

#[derive(Clone, Copy)]
pub(super) struct Clock {
    read: extern "C" fn() -> u64,
    /// Ours and the guest's at one instant; `None` if they are the same clock, as Kineto's is.
    origin: Option<(u64, u64)>,
}

impl Clock {
    pub(super) fn new(read: extern "C" fn() -> u64) -> Self {
        let (before, theirs, after) = (Ticks::now().0, read(), Ticks::now().0);
        Self { read, origin: (!(before..=after).contains(&theirs)).then(|| both(read)) }
    }

    /// What CUPTI uses unless it is told otherwise.
    pub(super) fn unix() -> Self {
        extern "C" fn unix_ns() -> u64 {
            std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64)
        }
        Self::new(unix_ns)
    }

    /// # Safety
    /// Each must point at one of CUPTI's records, which nobody else is using.
    pub(super) unsafe fn convert(self, records: impl Iterator<Item = *mut u8>) {
        let Some((ours, theirs)) = self.origin else { return };
        let (ours_now, theirs_now) = both(self.read);
        let since = |now: u64, then| now.wrapping_sub(then).cast_signed() as f64;
        let rate = since(theirs_now, theirs) / since(ours_now, ours).max(1.0);
        let convert = |time: &mut u64| {
            if *time != 0 {
                *time = theirs.wrapping_add_signed((since(*time, ours) * rate) as i64);
            }
        };
        for record in records {
            macro_rules! convert {
                ($type:ty: $($field:ident),*) => {{ $(convert(&mut (*record.cast::<$type>()).$field);)* }};
            }
            // SAFETY: each record begins with its kind, which tells its type.
            unsafe {
                match *record.cast::<u32>() {
                    sys::KERNEL | sys::SERIAL_KERNEL => convert!(KernelRecord: start, end),
                    sys::MEMCPY => convert!(CopyRecord: start, end),
                    sys::PEER_MEMCPY => convert!(PeerCopyRecord: start, end),
                    sys::MEMSET => convert!(MemsetRecord: start, end),
                    sys::MEMORY => convert!(MemoryRecord: time),
                    sys::DRIVER_CALL | sys::RUNTIME_CALL => convert!(CallRecord: start, end),
                    sys::WAIT => convert!(WaitRecord: start, end),
                    sys::OVERHEAD => convert!(OverheadRecord: start, end),
                    _ => {}
                }
            }
        }
    }
}

/// The closest of a few tries, since the thread may be interrupted between the readings.
fn both(read: extern "C" fn() -> u64) -> (u64, u64) {
    let tries = [(); 5].map(|()| (Ticks::now().0, read(), Ticks::now().0));
    let closest = tries.into_iter().min_by_key(|(before, _, after)| after.wrapping_sub(*before));
    closest.map_or((0, 0), |(before, theirs, after)| (before.midpoint(after), theirs))
}
