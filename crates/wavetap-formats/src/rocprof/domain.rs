//! The kinds of record, and their names in rocprofv3's files.

/// A kind of record that can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "named after rocprofv3's tracing options")]
pub enum Domain {
    HsaCore,
    HsaAmd,
    HsaImage,
    HsaFinalizer,
    HipRuntime,
    HipCompiler,
    /// Ranges and marks of any runtime, and ROCTx's other calls.
    Marker,
    Kernel,
    MemoryCopy,
    MemoryAllocation,
    ScratchMemory,
    Rccl,
    RocDecode,
    RocJpeg,
    Cuda,
    OpenCl,
    /// Calls into any other library.
    OtherApi,
    Counters,
    PcHostTrap,
    PcStochastic,
}

use Domain::*;

impl Domain {
    /// Every domain.
    #[rustfmt::skip]
    pub const ALL: [Self; 20] = [
        HsaCore, HsaAmd, HsaImage, HsaFinalizer, HipRuntime, HipCompiler, Marker, Kernel,
        MemoryCopy, MemoryAllocation, ScratchMemory, Rccl, RocDecode, RocJpeg, Cuda, OpenCl,
        OtherApi, Counters, PcHostTrap, PcStochastic,
    ];

    pub(super) fn of_call(runtime: &str, function: &str) -> Self {
        let is = |prefix| function.starts_with(prefix);
        match runtime {
            "hip" if is("__hip") => HipCompiler,
            "hip" => HipRuntime,
            "hsa" if is("hsa_amd_") || is("hsa_ven_amd_") => HsaAmd,
            "hsa" if is("hsa_ext_image_") || is("hsa_ext_sampler_") => HsaImage,
            "hsa" if is("hsa_ext_program_") => HsaFinalizer,
            "hsa" => HsaCore,
            "roctx" => Marker,
            "rccl" => Rccl,
            "rocdecode" => RocDecode,
            "rocjpeg" => RocJpeg,
            "cuda" => Cuda,
            "opencl" => OpenCl,
            _ => OtherApi,
        }
    }

    /// The domain that stands for all that share a file.
    pub(super) fn file(self) -> Self {
        match self {
            HsaAmd | HsaImage | HsaFinalizer => HsaCore,
            HipCompiler => HipRuntime,
            other => other,
        }
    }

    /// The `Domain` or `Kind` of a record.
    pub(super) fn kind(self) -> &'static str {
        match self {
            HsaCore => "HSA_CORE_API",
            HsaAmd => "HSA_AMD_EXT_API",
            HsaImage => "HSA_IMAGE_EXT_API",
            HsaFinalizer => "HSA_FINALIZE_EXT_API",
            HipRuntime => "HIP_RUNTIME_API_EXT",
            HipCompiler => "HIP_COMPILER_API_EXT",
            Marker => "MARKER_CORE_API",
            other => other.title(),
        }
    }

    /// Its name in statistics. In lower case, that is its key in the JSON.
    pub(super) fn title(self) -> &'static str {
        match self {
            HsaCore | HsaAmd | HsaImage | HsaFinalizer => "HSA_API",
            HipRuntime | HipCompiler => "HIP_API",
            Marker => "MARKER_API",
            Kernel => "KERNEL_DISPATCH",
            MemoryCopy => "MEMORY_COPY",
            MemoryAllocation => "MEMORY_ALLOCATION",
            ScratchMemory => "SCRATCH_MEMORY",
            Rccl => "RCCL_API",
            RocDecode => "ROCDECODE_API",
            RocJpeg => "ROCJPEG_API",
            Cuda => "CUDA_API",
            OpenCl => "OPENCL_API",
            OtherApi => "OTHER_API",
            Counters => "COUNTER_COLLECTION",
            PcHostTrap => "PC_SAMPLE_HOST_TRAP",
            PcStochastic => "PC_SAMPLE_STOCHASTIC",
        }
    }

    /// The name of its CSV file. `suffix` is `trace` or `stats`.
    pub(super) fn file_name(self, suffix: &str) -> String {
        match self {
            Kernel => format!("kernel_{suffix}"),
            Counters => "counter_collection".into(),
            PcHostTrap => "pc_sampling_host_trap".into(),
            PcStochastic => "pc_sampling_stochastic".into(),
            other => format!("{}_{suffix}", other.title().to_lowercase()),
        }
    }
}
