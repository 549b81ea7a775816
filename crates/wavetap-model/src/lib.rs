//! Ids, records, devices and clocks: the one event model that every back end speaks.
//!
//! Internal to wavetap: nothing here is a stable Rust interface. The `#[repr(C)]` types do cross
//! between separately built libraries, so their fields never move and new ones go at the end.

pub mod clock;
mod detail;
mod device;
mod event;
mod ids;
mod prefetch;
pub mod ranks;
mod runtime;
mod secrets;
mod text;
mod timeline;
mod value;

pub use clock::Ticks;
pub use detail::{
    Allocation, AllocationOperation, CallDetail, Collective, CollectiveOperation, Direction,
    Kernel, Loss, MarkerOperation, Memory, RuntimeInit, Transfer,
};
pub use device::{Device, DeviceDescription};
pub use event::{Detail, Event, Kind, Phase};
pub use ids::{CorrelationId, ExternalId, ThreadId};
pub use prefetch::prefetch_for_write;
pub use runtime::{RuntimeId, RuntimeInfo};
pub use secrets::mask_secrets;
pub use text::Text;
pub use timeline::Timeline;
pub use value::{Argument, Arguments, RawValue, Value};
