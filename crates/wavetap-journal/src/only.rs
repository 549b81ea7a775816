//! A choice of what to record, by rocprofv3's divisions.

use serde::{Deserialize, Serialize};

/// The kinds of event to record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are named after tables")]
pub struct Only {
    pub calls: Vec<Api>,
    pub markers: bool,
    pub kernels: bool,
    pub copies: bool,
    /// All but scratch memory.
    pub allocations: bool,
    pub scratch: bool,
}

/// A family of functions that rocprofv3 has a flag for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the variants are named after libraries")]
pub enum Api {
    HsaCore,
    HsaAmd,
    HsaImage,
    HsaFinalizer,
    /// Also every runtime that is not AMD's.
    HipRuntime,
    HipCompiler,
    Roctx,
    Rccl,
    Rocdecode,
    Rocjpeg,
}

impl Api {
    /// The family of a runtime's function.
    pub fn of(runtime: &[u8], function: &[u8]) -> Self {
        match runtime {
            b"hsa" if function.starts_with(b"hsa_ext_program_") => Self::HsaFinalizer,
            b"hsa" if function.starts_with(b"hsa_ext_") => Self::HsaImage,
            b"hsa" if function.starts_with(b"hsa_amd_") => Self::HsaAmd,
            b"hsa" => Self::HsaCore,
            b"hip" if function.starts_with(b"__hip") => Self::HipCompiler,
            b"roctx" => Self::Roctx,
            b"rccl" => Self::Rccl,
            b"rocdecode" => Self::Rocdecode,
            b"rocjpeg" => Self::Rocjpeg,
            _ => Self::HipRuntime,
        }
    }

    /// The short name of its runtime.
    pub fn runtime(self) -> &'static str {
        match self {
            Self::HsaCore | Self::HsaAmd | Self::HsaImage | Self::HsaFinalizer => "hsa",
            Self::HipRuntime | Self::HipCompiler => "hip",
            Self::Roctx => "roctx",
            Self::Rccl => "rccl",
            Self::Rocdecode => "rocdecode",
            Self::Rocjpeg => "rocjpeg",
        }
    }
}
