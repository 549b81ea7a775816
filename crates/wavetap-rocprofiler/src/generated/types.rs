// Made by `cargo xtask codegen rocprofiler`.
constants! {
    status "ROCPROFILER_STATUS_" {
        SUCCESS = 0,
        ERROR = 1,
        ERROR_CONTEXT_NOT_FOUND = 2,
        ERROR_BUFFER_NOT_FOUND = 3,
        ERROR_KIND_NOT_FOUND = 4,
        ERROR_OPERATION_NOT_FOUND = 5,
        ERROR_THREAD_NOT_FOUND = 6,
        ERROR_AGENT_NOT_FOUND = 7,
        ERROR_COUNTER_NOT_FOUND = 8,
        ERROR_CONTEXT_ERROR = 9,
        ERROR_CONTEXT_INVALID = 10,
        ERROR_CONTEXT_NOT_STARTED = 11,
        ERROR_CONTEXT_CONFLICT = 12,
        ERROR_CONTEXT_ID_NOT_ZERO = 13,
        ERROR_BUFFER_BUSY = 14,
        ERROR_SERVICE_ALREADY_CONFIGURED = 15,
        ERROR_CONFIGURATION_LOCKED = 16,
        ERROR_NOT_IMPLEMENTED = 17,
        ERROR_INCOMPATIBLE_ABI = 18,
        ERROR_INVALID_ARGUMENT = 19,
        ERROR_METRIC_NOT_VALID_FOR_AGENT = 20,
        ERROR_FINALIZED = 21,
        ERROR_HSA_NOT_LOADED = 22,
        ERROR_DIM_NOT_FOUND = 23,
        ERROR_PROFILE_COUNTER_NOT_FOUND = 24,
        ERROR_AST_GENERATION_FAILED = 25,
        ERROR_AST_NOT_FOUND = 26,
        ERROR_AQL_NO_EVENT_COORD = 27,
        ERROR_INCOMPATIBLE_KERNEL = 28,
        ERROR_OUT_OF_RESOURCES = 29,
        ERROR_CONFIG_NOT_FOUND = 30,
        ERROR_AGENT_DISPATCH_CONFLICT = 31,
        INTERNAL_NO_AGENT_CONTEXT = 32,
        ERROR_SAMPLE_RATE_EXCEEDED = 33,
        ERROR_NO_PROFILE_QUEUE = 34,
        ERROR_NO_HARDWARE_COUNTERS = 35,
        ERROR_AGENT_MISMATCH = 36,
        ERROR_NOT_AVAILABLE = 37,
        ERROR_EXCEEDS_HW_LIMIT = 38,
        ERROR_AGENT_ARCH_NOT_SUPPORTED = 39,
        ERROR_PERMISSION_DENIED = 40,
        ERROR_INCOMPATIBLE_REGISTER_VERSION = 41,
        LAST = 42,
        ERROR_PROFILE_NOT_FOUND = 30,
    }
    buffer_category "ROCPROFILER_BUFFER_CATEGORY_" {
        NONE = 0,
        TRACING = 1,
        PC_SAMPLING = 2,
        COUNTERS = 3,
        LAST = 4,
    }
    agent_type "ROCPROFILER_AGENT_TYPE_" {
        NONE = 0,
        CPU = 1,
        GPU = 2,
        LAST = 3,
    }
    agent_version "ROCPROFILER_AGENT_INFO_VERSION_" {
        NONE = 0,
        _0 = 1,
        LAST = 2,
    }
    callback_phase "ROCPROFILER_CALLBACK_PHASE_" {
        NONE = 0,
        ENTER = 1,
        LOAD = 1,
        EXIT = 2,
        UNLOAD = 2,
        LAST = 3,
    }
    buffer_policy "ROCPROFILER_BUFFER_POLICY_" {
        NONE = 0,
        DISCARD = 1,
        LOSSLESS = 2,
        LAST = 3,
    }
    code_object_operation "ROCPROFILER_CODE_OBJECT_" {
        NONE = 0,
        LOAD = 1,
        DEVICE_KERNEL_SYMBOL_REGISTER = 2,
        HOST_KERNEL_SYMBOL_REGISTER = 3,
        LAST = 4,
    }
    code_object_storage_type "ROCPROFILER_CODE_OBJECT_STORAGE_TYPE_" {
        NONE = 0,
        FILE = 1,
        MEMORY = 2,
        LAST = 3,
    }
    hip_stream_operation "ROCPROFILER_HIP_STREAM_" {
        NONE = 0,
        CREATE = 1,
        DESTROY = 2,
        SET = 3,
        LAST = 4,
    }
    memory_copy_operation "ROCPROFILER_MEMORY_COPY_" {
        NONE = 0,
        HOST_TO_HOST = 1,
        HOST_TO_DEVICE = 2,
        DEVICE_TO_HOST = 3,
        DEVICE_TO_DEVICE = 4,
        LAST = 5,
    }
    memory_allocation_operation "ROCPROFILER_MEMORY_ALLOCATION_" {
        NONE = 0,
        ALLOCATE = 1,
        VMEM_ALLOCATE = 2,
        FREE = 3,
        VMEM_FREE = 4,
        LAST = 5,
    }
    kernel_dispatch_operation "ROCPROFILER_KERNEL_DISPATCH_" {
        NONE = 0,
        ENQUEUE = 1,
        COMPLETE = 2,
        LAST = 3,
    }
    scratch_memory_operation "ROCPROFILER_SCRATCH_MEMORY_" {
        NONE = 0,
        ALLOC = 1,
        FREE = 2,
        ASYNC_RECLAIM = 3,
        LAST = 4,
    }
    runtime_initialization_operation "ROCPROFILER_RUNTIME_INITIALIZATION_" {
        NONE = 0,
        HSA = 1,
        HIP = 2,
        MARKER = 3,
        RCCL = 4,
        ROCDECODE = 5,
        ROCJPEG = 6,
        OMPT = 7,
        LAST = 8,
    }
    counter_info_version_id "ROCPROFILER_COUNTER_INFO_VERSION_" {
        NONE = 0,
        _0 = 1,
        _1 = 2,
        LAST = 3,
    }
    counter_record_kind "ROCPROFILER_COUNTER_RECORD_" {
        NONE = 0,
        PROFILE_COUNTING_DISPATCH_HEADER = 1,
        VALUE = 2,
        LAST = 3,
    }
    counter_flag "ROCPROFILER_COUNTER_FLAG_" {
        NONE = 0,
        ASYNC = 1,
        APPEND_DEFINITION = 2,
        LAST = 3,
    }
    marker_core_range_api_id "ROCPROFILER_MARKER_CORE_RANGE_API_ID_" {
        NONE = -1,
        roctxMarkA = 0,
        roctxThreadRangeA = 1,
        roctxProcessRangeA = 2,
        roctxGetThreadId = 3,
        LAST = 4,
    }
    callback_tracing_kind "ROCPROFILER_CALLBACK_TRACING_" {
        NONE = 0,
        HSA_CORE_API = 1,
        HSA_AMD_EXT_API = 2,
        HSA_IMAGE_EXT_API = 3,
        HSA_FINALIZE_EXT_API = 4,
        HIP_RUNTIME_API = 5,
        HIP_COMPILER_API = 6,
        MARKER_CORE_API = 7,
        MARKER_CONTROL_API = 8,
        MARKER_NAME_API = 9,
        CODE_OBJECT = 10,
        SCRATCH_MEMORY = 11,
        KERNEL_DISPATCH = 12,
        MEMORY_COPY = 13,
        RCCL_API = 14,
        OMPT = 15,
        MEMORY_ALLOCATION = 16,
        RUNTIME_INITIALIZATION = 17,
        ROCDECODE_API = 18,
        ROCJPEG_API = 19,
        HIP_STREAM = 20,
        MARKER_CORE_RANGE_API = 21,
        LAST = 22,
    }
    buffer_tracing_kind "ROCPROFILER_BUFFER_TRACING_" {
        NONE = 0,
        HSA_CORE_API = 1,
        HSA_AMD_EXT_API = 2,
        HSA_IMAGE_EXT_API = 3,
        HSA_FINALIZE_EXT_API = 4,
        HIP_RUNTIME_API = 5,
        HIP_COMPILER_API = 6,
        MARKER_CORE_API = 7,
        MARKER_CONTROL_API = 8,
        MARKER_NAME_API = 9,
        MEMORY_COPY = 10,
        KERNEL_DISPATCH = 11,
        SCRATCH_MEMORY = 12,
        CORRELATION_ID_RETIREMENT = 13,
        RCCL_API = 14,
        OMPT = 15,
        MEMORY_ALLOCATION = 16,
        RUNTIME_INITIALIZATION = 17,
        ROCDECODE_API = 18,
        ROCJPEG_API = 19,
        HIP_STREAM = 20,
        HIP_RUNTIME_API_EXT = 21,
        HIP_COMPILER_API_EXT = 22,
        ROCDECODE_API_EXT = 23,
        KFD_EVENT_PAGE_MIGRATE = 24,
        KFD_EVENT_PAGE_FAULT = 25,
        KFD_EVENT_QUEUE = 26,
        KFD_EVENT_UNMAP_FROM_GPU = 27,
        KFD_EVENT_DROPPED_EVENTS = 28,
        KFD_PAGE_MIGRATE = 29,
        KFD_PAGE_FAULT = 30,
        KFD_QUEUE = 31,
        MARKER_CORE_RANGE_API = 32,
        LAST = 33,
    }
    runtime_library "ROCPROFILER_" {
        LIBRARY = 1,
        HSA_LIBRARY = 2,
        HIP_LIBRARY = 4,
        MARKER_LIBRARY = 8,
        RCCL_LIBRARY = 16,
        ROCDECODE_LIBRARY = 32,
        ROCJPEG_LIBRARY = 64,
        OMPT_LIBRARY = 128,
        LIBRARY_LAST = 128,
    }
}
records! {
    VersionTriplet "rocprofiler_version_triplet_t" {
        major: u32,
        minor: u32,
        patch: u32,
    }
    CorrelationId "rocprofiler_correlation_id_t" {
        internal: u64,
        external: u64,
        ancestor: u64,
    }
    AsyncCorrelationId "rocprofiler_async_correlation_id_t" {
        internal: u64,
        external: u64,
    }
    Dim3 "rocprofiler_dim3_t" {
        x: u32,
        y: u32,
        z: u32,
    }
    RecordHeader "rocprofiler_record_header_t" {
        hash: u64,
        payload: usize,
    }
    CallbackTracingRecord "rocprofiler_callback_tracing_record_t" {
        context_id: u64,
        thread_id: u64,
        correlation_id: CorrelationId,
        kind: i32,
        operation: i32,
        phase: i32,
        padding_52: [u8; 4],
        payload: usize,
    }
    KernelDispatchInfo "rocprofiler_kernel_dispatch_info_t" {
        size: u64,
        agent_id: u64,
        queue_id: u64,
        kernel_id: u64,
        dispatch_id: u64,
        private_segment_size: u32,
        group_segment_size: u32,
        workgroup_size: Dim3,
        grid_size: Dim3,
        reserved_padding: [u8; 56],
    }
    CounterRecordDimensionInfo "rocprofiler_counter_record_dimension_info_t" {
        name: usize,
        instance_size: u64,
        id: u64,
    }
    CounterRecord "rocprofiler_counter_record_t" {
        id: u64,
        counter_value: f64,
        dispatch_id: u64,
        user_data: u64,
        agent_id: u64,
    }
    AgentCache "rocprofiler_agent_cache_t" {
        processor_id_low: u64,
        size: u64,
        level: u32,
        cache_line_size: u32,
        cache_lines_per_tag: u32,
        association: u32,
        latency: u32,
        r#type: u32,
    }
    AgentIoLink "rocprofiler_agent_io_link_t" {
        r#type: u32,
        version_major: u32,
        version_minor: u32,
        node_from: u32,
        node_to: u32,
        weight: u32,
        min_latency: u32,
        max_latency: u32,
        min_bandwidth: u32,
        max_bandwidth: u32,
        recommended_transfer_size: u32,
        flags: u32,
    }
    AgentMemBank "rocprofiler_agent_mem_bank_t" {
        heap_type: u32,
        flags: u32,
        width: u32,
        mem_clk_max: u32,
        size_in_bytes: u64,
    }
    AgentV0 "rocprofiler_agent_v0_t" {
        size: u64,
        id: u64,
        r#type: i32,
        cpu_cores_count: u32,
        simd_count: u32,
        mem_banks_count: u32,
        caches_count: u32,
        io_links_count: u32,
        cpu_core_id_base: u32,
        simd_id_base: u32,
        max_waves_per_simd: u32,
        lds_size_in_kb: u32,
        gds_size_in_kb: u32,
        num_gws: u32,
        wave_front_size: u32,
        num_xcc: u32,
        cu_count: u32,
        array_count: u32,
        num_shader_banks: u32,
        simd_arrays_per_engine: u32,
        cu_per_simd_array: u32,
        simd_per_cu: u32,
        max_slots_scratch_cu: u32,
        gfx_target_version: u32,
        vendor_id: u16,
        device_id: u16,
        location_id: u32,
        domain: u32,
        drm_render_minor: u32,
        num_sdma_engines: u32,
        num_sdma_xgmi_engines: u32,
        num_sdma_queues_per_engine: u32,
        num_cp_queues: u32,
        max_engine_clk_ccompute: u32,
        max_engine_clk_fcompute: u32,
        sdma_fw_version: u32,
        fw_version: u32,
        capability: u32,
        cu_per_engine: u32,
        max_waves_per_cu: u32,
        family_id: u32,
        workgroup_max_size: u32,
        grid_max_size: u32,
        local_mem_size: u64,
        hive_id: u64,
        gpu_id: u64,
        workgroup_max_dim: Dim3,
        grid_max_dim: Dim3,
        mem_banks: usize,
        caches: usize,
        io_links: usize,
        name: usize,
        vendor_name: usize,
        product_name: usize,
        model_name: usize,
        node_id: u32,
        logical_node_id: u32,
        logical_node_type_id: u32,
        runtime_visibility: u32,
        uuid: [u64; 2],
    }
    BufferTracingHipApiRecord "rocprofiler_buffer_tracing_hip_api_record_t" {
        size: u64,
        kind: i32,
        operation: i32,
        correlation_id: CorrelationId,
        start_timestamp: u64,
        end_timestamp: u64,
        thread_id: u64,
    }
    BufferTracingHipApiExtRecord "rocprofiler_buffer_tracing_hip_api_ext_record_t" {
        size: u64,
        kind: i32,
        operation: i32,
        correlation_id: CorrelationId,
        start_timestamp: u64,
        end_timestamp: u64,
        thread_id: u64,
        args: [u64; 11],
        retval: [u64; 3],
    }
    BufferTracingRocdecodeApiExtRecord "rocprofiler_buffer_tracing_rocdecode_api_ext_record_t" {
        size: u64,
        kind: i32,
        operation: i32,
        correlation_id: CorrelationId,
        start_timestamp: u64,
        end_timestamp: u64,
        thread_id: u64,
        args: [u64; 5],
        retval: u64,
    }
    BufferTracingMemoryCopyRecord "rocprofiler_buffer_tracing_memory_copy_record_t" {
        size: u64,
        kind: i32,
        operation: i32,
        correlation_id: AsyncCorrelationId,
        thread_id: u64,
        start_timestamp: u64,
        end_timestamp: u64,
        dst_agent_id: u64,
        src_agent_id: u64,
        bytes: u64,
        dst_address: u64,
        src_address: u64,
    }
    BufferTracingMemoryAllocationRecord "rocprofiler_buffer_tracing_memory_allocation_record_t" {
        size: u64,
        kind: i32,
        operation: i32,
        correlation_id: CorrelationId,
        thread_id: u64,
        start_timestamp: u64,
        end_timestamp: u64,
        agent_id: u64,
        address: u64,
        allocation_size: u64,
    }
    BufferTracingKernelDispatchRecord "rocprofiler_buffer_tracing_kernel_dispatch_record_t" {
        size: u64,
        kind: i32,
        operation: i32,
        correlation_id: AsyncCorrelationId,
        thread_id: u64,
        start_timestamp: u64,
        end_timestamp: u64,
        dispatch_info: KernelDispatchInfo,
    }
    BufferTracingScratchMemoryRecord "rocprofiler_buffer_tracing_scratch_memory_record_t" {
        size: u64,
        kind: i32,
        operation: i32,
        correlation_id: CorrelationId,
        agent_id: u64,
        queue_id: u64,
        thread_id: u64,
        start_timestamp: u64,
        end_timestamp: u64,
        flags: i32,
        padding_84: [u8; 4],
        allocation_size: u64,
    }
    BufferTracingCorrelationIdRetirementRecord "rocprofiler_buffer_tracing_correlation_id_retirement_record_t" {
        size: u64,
        kind: i32,
        padding_12: [u8; 4],
        timestamp: u64,
        internal_correlation_id: u64,
    }
    BufferTracingRuntimeInitializationRecord "rocprofiler_buffer_tracing_runtime_initialization_record_t" {
        size: u64,
        kind: i32,
        operation: i32,
        correlation_id: CorrelationId,
        thread_id: u64,
        timestamp: u64,
        version: u64,
        instance: u64,
    }
    CallbackTracingHsaApiData "rocprofiler_callback_tracing_hsa_api_data_t" {
        size: u64,
        args: [u64; 24],
        retval: u64,
    }
    CallbackTracingHipApiData "rocprofiler_callback_tracing_hip_api_data_t" {
        size: u64,
        args: [u64; 11],
        retval: [u64; 3],
    }
    CallbackTracingMarkerApiData "rocprofiler_callback_tracing_marker_api_data_t" {
        size: u64,
        args: [u64; 2],
        retval: u64,
    }
    CallbackTracingRcclApiData "rocprofiler_callback_tracing_rccl_api_data_t" {
        size: u64,
        args: [u64; 19],
        retval: u64,
    }
    CallbackTracingRocdecodeApiData "rocprofiler_callback_tracing_rocdecode_api_data_t" {
        size: u64,
        args: [u64; 5],
        retval: u64,
    }
    CallbackTracingRocjpegApiData "rocprofiler_callback_tracing_rocjpeg_api_data_t" {
        size: u64,
        args: [u64; 6],
        retval: u64,
    }
    CallbackTracingCodeObjectLoadData "rocprofiler_callback_tracing_code_object_load_data_t" {
        size: u64,
        code_object_id: u64,
        rocp_agent: u64,
        hsa_agent: u64,
        uri: usize,
        load_base: u64,
        load_size: u64,
        load_delta: i64,
        storage_type: i32,
        padding_68: [u8; 4],
        memory_base: u64,
        memory_size: u64,
    }
    CallbackTracingCodeObjectKernelSymbolRegisterData "rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t" {
        size: u64,
        kernel_id: u64,
        code_object_id: u64,
        kernel_name: usize,
        kernel_object: u64,
        kernarg_segment_size: u32,
        kernarg_segment_alignment: u32,
        group_segment_size: u32,
        private_segment_size: u32,
        sgpr_count: u32,
        arch_vgpr_count: u32,
        accum_vgpr_count: u32,
        padding_68: [u8; 4],
        kernel_code_entry_byte_offset: i64,
        kernel_address: u64,
    }
    CallbackTracingKernelDispatchData "rocprofiler_callback_tracing_kernel_dispatch_data_t" {
        size: u64,
        start_timestamp: u64,
        end_timestamp: u64,
        dispatch_info: KernelDispatchInfo,
    }
    CallbackTracingMemoryCopyData "rocprofiler_callback_tracing_memory_copy_data_t" {
        size: u64,
        start_timestamp: u64,
        end_timestamp: u64,
        dst_agent_id: u64,
        src_agent_id: u64,
        bytes: u64,
        dst_address: u64,
        src_address: u64,
    }
    CallbackTracingMemoryAllocationData "rocprofiler_callback_tracing_memory_allocation_data_t" {
        size: u64,
        start_timestamp: u64,
        end_timestamp: u64,
        agent_id: u64,
        address: u64,
        allocation_size: u64,
    }
    CallbackTracingScratchMemoryData "rocprofiler_callback_tracing_scratch_memory_data_t" {
        size: u64,
        agent_id: u64,
        queue_id: u64,
        flags: i32,
        args_kind: u32,
        args: [u64; 3],
    }
    CallbackTracingRuntimeInitializationData "rocprofiler_callback_tracing_runtime_initialization_data_t" {
        size: u64,
        version: u64,
        instance: u64,
    }
    CallbackTracingHipStreamData "rocprofiler_callback_tracing_hip_stream_data_t" {
        size: u64,
        stream_id: u64,
        stream_value: u64,
    }
    CounterInfoV0 "rocprofiler_counter_info_v0_t" {
        id: u64,
        name: usize,
        description: usize,
        block: usize,
        expression: usize,
        is_constant: u8,
        padding_41: [u8; 7],
    }
    CounterInfoV1 "rocprofiler_counter_info_v1_t" {
        size: u64,
        id: u64,
        name: usize,
        description: usize,
        block: usize,
        expression: usize,
        is_constant: u8,
        padding_49: [u8; 7],
        dimensions_count: u64,
        dimensions: usize,
        dimensions_instances_count: u64,
        dimensions_instances: usize,
        spm_support: u8,
        reserved_padding: [u8; 7],
    }
    CounterDimensionInfo "rocprofiler_counter_dimension_info_t" {
        size: u64,
        dimension_name: usize,
        index: u64,
    }
    CounterRecordDimensionInstanceInfo "rocprofiler_counter_record_dimension_instance_info_t" {
        size: u64,
        instance_id: u64,
        counter_id: u64,
        dimensions_count: u64,
        dimensions: usize,
    }
    DispatchCountingServiceData "rocprofiler_dispatch_counting_service_data_t" {
        size: u64,
        correlation_id: AsyncCorrelationId,
        start_timestamp: u64,
        end_timestamp: u64,
        dispatch_info: KernelDispatchInfo,
    }
    DispatchCountingServiceRecord "rocprofiler_dispatch_counting_service_record_t" {
        size: u64,
        num_records: u64,
        correlation_id: AsyncCorrelationId,
        start_timestamp: u64,
        end_timestamp: u64,
        dispatch_info: KernelDispatchInfo,
    }
    ClientId "rocprofiler_client_id_t" {
        size: u64,
        name: usize,
        handle: u32,
        padding_20: [u8; 4],
    }
    ToolConfigureResult "rocprofiler_tool_configure_result_t" {
        size: u64,
        initialize: u64,
        finalize: u64,
        tool_data: usize,
    }
}
