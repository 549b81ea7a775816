//! What we read of CUPTI's structures and constants.
//!
//! From 12.0 to 13.5 each new version of these records has only added fields at the end, so one
//! prefix serves them all. A test holds every offset and value here against NVIDIA's headers.

use std::ffi::{c_char, c_void};

/// Defines constants and structures, and lists them under their C names for that test.
macro_rules! mirror {
    (
        $(const $constant:ident = $value:literal as $c_constant:ident;)*
        $(struct $name:ident as $c_name:ident { $($field:ident: $type:ty $(= $c_field:expr)?,)* })*
    ) => {
        $(pub(crate) const $constant: u32 = $value;)*
        $(#[repr(C)] pub(crate) struct $name { $(pub(crate) $field: $type,)* })*

        /// C expressions, and the values that they must have.
        #[cfg(test)]
        fn claims() -> Vec<(String, usize)> {
            let mut claims = vec![$((stringify!($c_constant).to_owned(), $value)),*];
            $($($(
                let (of, field) = (stringify!($c_name), stringify!($c_field));
                claims.push((format!("offsetof({of}, {field})"), std::mem::offset_of!($name, $field)));
                claims.push((format!("sizeof((({of} *)0)->{field})"), size_of::<$type>()));
            )?)*)*
            claims
        }
    };
}

mirror! {
    const DRIVER_API = 1 as CUPTI_CB_DOMAIN_DRIVER_API;
    const RUNTIME_API = 2 as CUPTI_CB_DOMAIN_RUNTIME_API;
    const RESOURCE = 3 as CUPTI_CB_DOMAIN_RESOURCE;
    const INIT_FINISHED = 5 as CUPTI_CBID_RESOURCE_CU_INIT_FINISHED;
    const CONTEXT_ENDS = 2 as CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING;
    const NODE_CREATED = 13 as CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED;
    const NODE_CLONED = 20 as CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED;
    const OUT_OF_MEMORY = 2 as CUDA_ERROR_OUT_OF_MEMORY;
    const ENTER = 0 as CUPTI_API_ENTER;
    const MEMCPY = 1 as CUPTI_ACTIVITY_KIND_MEMCPY;
    const MEMSET = 2 as CUPTI_ACTIVITY_KIND_MEMSET;
    const KERNEL = 10 as CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    const PEER_MEMCPY = 22 as CUPTI_ACTIVITY_KIND_MEMCPY2;
    const MEMORY = 49 as CUPTI_ACTIVITY_KIND_MEMORY2;
    const SERIAL_KERNEL = 3 as CUPTI_ACTIVITY_KIND_KERNEL;
    const DRIVER_CALL = 4 as CUPTI_ACTIVITY_KIND_DRIVER;
    const RUNTIME_CALL = 5 as CUPTI_ACTIVITY_KIND_RUNTIME;
    const OVERHEAD = 17 as CUPTI_ACTIVITY_KIND_OVERHEAD;
    const WAIT = 38 as CUPTI_ACTIVITY_KIND_SYNCHRONIZATION;
    const INVALID_PARAMETER = 1 as CUPTI_ERROR_INVALID_PARAMETER;
    const NOT_INITIALIZED = 15 as CUPTI_ERROR_NOT_INITIALIZED;
    const KERNEL_NODE = 0 as CU_GRAPH_NODE_TYPE_KERNEL;
    const GRAPH_NODE = 4 as CU_GRAPH_NODE_TYPE_GRAPH;
    const NOT_CAPTURED = 0 as CU_STREAM_CAPTURE_STATUS_NONE;
    const CAPTURE_INVALIDATED = 901 as CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    const CAPTURE_UNJOINED = 904 as CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    const STREAM_PER_THREAD = 2 as PER_THREAD_NUMBER;
    const ZEROED_BUFFERS = 5 as CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER;
    const BUFFERS_BY_THREAD = 9 as BUFFERS_BY_THREAD;
    const FLUSH_FORCED = 1 as CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
    const MULTIPLE_SUBSCRIBERS = 39 as CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    const ALLOCATION = 1 as CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
    const NO_POOL = 0 as CUPTI_ACTIVITY_MEMORY_POOL_TYPE_INVALID;
    const PAGEABLE = 1 as CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    const PINNED = 2 as CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
    const DEVICE = 3 as CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    const ARRAY = 4 as CUPTI_ACTIVITY_MEMORY_KIND_ARRAY;
    const MANAGED = 5 as CUPTI_ACTIVITY_MEMORY_KIND_MANAGED;
    const DEVICE_STATIC = 6 as CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC;
    const MANAGED_STATIC = 7 as CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC;
    const HOST_TO_DEVICE = 1 as CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
    const DEVICE_TO_HOST = 2 as CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
    const HOST_TO_ARRAY = 3 as CUPTI_ACTIVITY_MEMCPY_KIND_HTOA;
    const ARRAY_TO_HOST = 4 as CUPTI_ACTIVITY_MEMCPY_KIND_ATOH;
    const ARRAY_TO_ARRAY = 5 as CUPTI_ACTIVITY_MEMCPY_KIND_ATOA;
    const DEVICE_TO_DEVICE = 8 as CUPTI_ACTIVITY_MEMCPY_KIND_DTOD;
    const HOST_TO_HOST = 9 as CUPTI_ACTIVITY_MEMCPY_KIND_HTOH;
    const PEER_TO_PEER = 10 as CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
    const ON_DEVICE = 1 as CU_MEM_LOCATION_TYPE_DEVICE;
    const WARP_SIZE = 10 as CU_DEVICE_ATTRIBUTE_WARP_SIZE;
    const CLOCK_KHZ = 13 as CU_DEVICE_ATTRIBUTE_CLOCK_RATE;
    const MULTIPROCESSORS = 16 as CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
    const PCI_BUS = 33 as CU_DEVICE_ATTRIBUTE_PCI_BUS_ID;
    const PCI_DEVICE = 34 as CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID;
    const PCI_DOMAIN = 50 as CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID;
    const CAPABILITY_MAJOR = 75 as CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    const CAPABILITY_MINOR = 76 as CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR;
    const STATIC_SHARED_BYTES = 1 as CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES;
    const LOCAL_BYTES = 3 as CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
    const REGISTERS = 4 as CU_FUNC_ATTRIBUTE_NUM_REGS;

    struct CallbackData as CUpti_CallbackData {
        site: u32 = callbackSite,
        _name: *const c_char,
        parameters: *const u8 = functionParams,
        result: *const i32 = functionReturnValue,
        symbol: *const c_char = symbolName,
        context: *mut c_void = context,
        _context_id: u32,
        _carried: *mut u64,
        correlation: u32 = correlationId,
    }

    struct ResourceData as CUpti_ResourceData {
        context: *mut c_void = context,
        _stream: *mut c_void,
        descriptor: *const c_void = resourceDescriptor,
    }

    struct GraphData as CUpti_GraphData {
        _graphs: [*mut c_void; 2],
        node: *mut c_void = node,
        original: *mut c_void = originalNode,
    }

    struct LaunchConfig as CUlaunchConfig {
        grid_x: u32 = gridDimX,
        grid_y: u32 = gridDimY,
        grid_z: u32 = gridDimZ,
        block_x: u32 = blockDimX,
        block_y: u32 = blockDimY,
        block_z: u32 = blockDimZ,
        dynamic_shared_bytes: u32 = sharedMemBytes,
        stream: *mut c_void = hStream,
    }

    struct LaunchParameters as cuLaunchKernel_params {
        function: *mut c_void = f,
        config: LaunchConfig,
        _arguments: *mut c_void = kernelParams,
    }

    struct LaunchExParameters as cuLaunchKernelEx_params {
        config: *const LaunchConfig = config,
        function: *mut c_void = f,
    }

    struct GraphLaunchParameters as cuGraphLaunch_params {
        executable: *mut c_void = hGraph,
        stream: *mut c_void = hStream,
    }

    struct InstantiateParameters as cuGraphInstantiateWithFlags_params {
        executable: *const *mut c_void = phGraphExec,
        graph: *mut c_void = hGraph,
    }

    struct EnableNodeParameters as cuGraphNodeSetEnabled_params {
        executable: *mut c_void = hGraphExec,
        node: *mut c_void = hNode,
        is_enabled: u32 = isEnabled,
    }

    struct CallRecord as CUpti_ActivityAPI {
        _kind: [u32; 2],
        start: u64 = start,
        end: u64 = end,
    }

    struct WaitRecord as CUpti_ActivitySynchronization {
        _kind: [u32; 2],
        start: u64 = start,
        end: u64 = end,
    }

    struct OverheadRecord as CUpti_ActivityOverhead {
        _kind_and_object: [u32; 6],
        start: u64 = start,
        end: u64 = end,
    }

    struct KernelRecord as KERNEL_RECORD {
        _kind: u32,
        _configuration: [u8; 2],
        registers: u16 = registersPerThread,
        _caching: [u32; 2],
        start: u64 = start,
        end: u64 = end,
        _completed: u64,
        device: u32 = deviceId,
        _context: u32,
        stream: u32 = streamId,
        grid_x: u32 = gridX,
        grid_y: u32 = gridY,
        grid_z: u32 = gridZ,
        block_x: u32 = blockX,
        block_y: u32 = blockY,
        block_z: u32 = blockZ,
        static_shared_bytes: u32 = staticSharedMemory,
        dynamic_shared_bytes: u32 = dynamicSharedMemory,
        local_bytes: u32 = localMemoryPerThread,
        _local_total: u32,
        correlation: u32 = correlationId,
        _grid_id: i64,
        name: *const c_char = name,
        _queueing: [u64; 4],
        graph_node: u64 = graphNodeId,
        _shared_limit: u32,
        graph: u32 = graphId,
    }

    struct CopyRecord as COPY_RECORD {
        _kind: u32,
        direction: u8 = copyKind,
        source: u8 = srcKind,
        destination: u8 = dstKind,
        bytes: u64 = bytes,
        start: u64 = start,
        end: u64 = end,
        device: u32 = deviceId,
        _context: u32,
        stream: u32 = streamId,
        correlation: u32 = correlationId,
        _reserved: [u64; 2],
        graph_node: u64 = graphNodeId,
        graph: u32 = graphId,
    }

    struct PeerCopyRecord as CUpti_ActivityMemcpyPtoP4 {
        _kind: u32,
        _direction: u8,
        source: u8 = srcKind,
        destination: u8 = dstKind,
        bytes: u64 = bytes,
        start: u64 = start,
        end: u64 = end,
        device: u32 = deviceId,
        _context: u32,
        stream: u32 = streamId,
        _peers: [u32; 4],
        correlation: u32 = correlationId,
        _reserved: u64,
        graph_node: u64 = graphNodeId,
        graph: u32 = graphId,
    }

    struct MemsetRecord as CUpti_ActivityMemset4 {
        _kind: u32,
        bytes: u64 = bytes,
        start: u64 = start,
        end: u64 = end,
        device: u32 = deviceId,
        _context: u32,
        stream: u32 = streamId,
        correlation: u32 = correlationId,
        _flags: u16,
        memory: u16 = memoryKind,
        _reserved: u64,
        graph_node: u64 = graphNodeId,
        graph: u32 = graphId,
    }

    struct MemoryRecord as MEMORY_RECORD {
        _kind: u32,
        operation: u32 = memoryOperationType,
        memory: u32 = memoryKind,
        correlation: u32 = correlationId,
        address: u64 = address,
        bytes: u64 = bytes,
        time: u64 = timestamp,
        _program_counter: u64,
        _pid: u32,
        device: u32 = deviceId,
        _whereabouts: [u64; 3],
        pool: u32 = memoryPoolConfig.memoryPoolType,
    }

    struct MapParameters as cuMemMap_params {
        address: u64 = ptr,
        bytes: u64 = size,
        _offset: u64,
        handle: u64 = handle,
    }

    struct UnmapParameters as cuMemUnmap_params {
        address: u64 = ptr,
        bytes: u64 = size,
    }

    struct AllocationProperties as CUmemAllocationProp {
        _type: u32,
        _handle_types: u32,
        location: u32 = location.r#type,
        device: u32 = location.id,
        _metadata: u64,
        _flags: u64 = allocFlags,
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use wavetap_testbed::{needs, stdout_of};

    /// The records that each release delivers.
    const PREAMBLE: &str = "
        #include <cupti.h>
        #include <stddef.h>
        #define PER_THREAD_NUMBER ((size_t)CU_STREAM_PER_THREAD)
        #if CUPTI_API_VERSION >= 130000
        #define KERNEL_RECORD CUpti_ActivityKernel10
        #else
        #define KERNEL_RECORD CUpti_ActivityKernel9
        #endif
        #if CUPTI_API_VERSION >= 21
        #define BUFFERS_BY_THREAD CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER
        #else
        #define BUFFERS_BY_THREAD (CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED + 1)
        #endif
        #if CUPTI_API_VERSION >= 26
        #define COPY_RECORD CUpti_ActivityMemcpy6
        #define MEMORY_RECORD CUpti_ActivityMemory4
        #else
        #define COPY_RECORD CUpti_ActivityMemcpy5
        #define MEMORY_RECORD CUpti_ActivityMemory3
        #endif
    ";

    #[test]
    fn offsets_and_values_are_those_of_every_release() {
        let (Some(_), Some(releases)) = (needs::cc(), needs::cuda_headers()) else { return };
        let assertion = |(c, value): (String, usize)| {
            format!("_Static_assert({} == {value}, \"\");\n", c.replace("r#", ""))
        };
        let source = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
        let assertions: String = super::claims().into_iter().map(assertion).collect();
        std::fs::write(&source, format!("{PREAMBLE}{assertions}")).unwrap();
        for release in releases {
            let mut gcc = Command::new("gcc");
            stdout_of(gcc.args(["-fsyntax-only", "-I"]).arg(release.include).arg(source.path()));
        }
    }
}
