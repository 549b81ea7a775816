//! The program's own annotations: NVTX, ROCTx, Kokkos's labels, NCCL's payloads, PyTorch's
//! operators and Python's garbage collections.
//!
//! Internal to wavetap. Linking the crate exports the C entry points.

mod intern;
mod kokkos;
mod library;
mod nccl;
mod nvtx;
mod payload;
pub mod python;
mod roctx;
mod text;
pub mod torch;

pub use roctx::function as roctx;
