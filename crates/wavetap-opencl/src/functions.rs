//! The functions of the ICD dispatch table, in the notation of [`functions!`].
//!
//! The slots that are left out belong to Direct3D, and are empty on Linux.

#![allow(non_snake_case, clippy::too_many_arguments, clippy::unused_unit)]

use crate::api::{Api, Function, Role, function, functions, hook};
use crate::copy::End::{Address, Host, Object, Pattern};
use crate::copy::Extent::{Bytes, Pixels, Rect};
use crate::layer::{self, NEXT};
use crate::query::Answer;
use crate::sys::{AsValue, Handle, Name, Outcome, Ptr, Sizes, Status};
use crate::{command, copy, disguise, extension, kernel, map, memory, queue, svm};

functions! {
    0 Entry clGetPlatformIDs(num_entries: u32, platforms: Ptr, num_platforms: Ptr) -> Status;
    1 Entry clGetPlatformInfo(platform: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status;
    2 Entry clGetDeviceIDs(platform: Handle, device_type: u64, num_entries: u32, devices: Ptr,
        num_devices: Ptr) -> Status;
    3 Plain clGetDeviceInfo(device: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status;
    4 Plain clCreateContext(properties: Ptr, num_devices: u32, devices: Ptr, pfn_notify: Ptr,
        user_data: Ptr) -> Handle, errcode_ret;
    5 Entry clCreateContextFromType(properties: Ptr, device_type: u64, pfn_notify: Ptr,
        user_data: Ptr) -> Handle, errcode_ret;
    6 Plain clRetainContext(context: Handle) -> Status;
    7 Plain clReleaseContext(context: Handle) -> Status;
    8 Plain clGetContextInfo(context: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status
        => disguise::context_info(param_name);
    9 Plain clCreateCommandQueue(context: Handle, device: Handle, properties: u64)
        -> Handle, errcode_ret
        => queue::create(properties) for properties;
    10 Plain clRetainCommandQueue(command_queue: Handle) -> Status
        => queue::retain(command_queue);
    11 Plain clReleaseCommandQueue(command_queue: Handle) -> Status
        => queue::release(command_queue);
    12 Plain clGetCommandQueueInfo(command_queue: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status
        => disguise::queue_info(command_queue, param_name, Answer(param_value_size, param_value,
            param_value_size_ret));
    13 Plain clSetCommandQueueProperty(command_queue: Handle, properties: u64, enable: u32,
        old_properties: *mut u64) -> Status
        => disguise::set_queue_property(command_queue, properties, old_properties);
    14 Work clCreateBuffer(context: Handle, flags: u64, size: usize, host_ptr: Ptr)
        -> Handle, errcode_ret
        => memory::create_buffer(context, flags, size);
    15 Work clCreateImage2D(context: Handle, flags: u64, image_format: Ptr, image_width: usize,
        image_height: usize, image_row_pitch: usize, host_ptr: Ptr) -> Handle, errcode_ret
        => memory::create();
    16 Work clCreateImage3D(context: Handle, flags: u64, image_format: Ptr, image_width: usize,
        image_height: usize, image_depth: usize, image_row_pitch: usize, image_slice_pitch: usize,
        host_ptr: Ptr) -> Handle, errcode_ret
        => memory::create();
    17 Plain clRetainMemObject(memobj: Handle) -> Status;
    18 Work clReleaseMemObject(memobj: Handle) -> Status
        => memory::release(memobj);
    19 Plain clGetSupportedImageFormats(context: Handle, flags: u64, image_type: u32,
        num_entries: u32, image_formats: Ptr, num_image_formats: Ptr) -> Status;
    20 Plain clGetMemObjectInfo(memobj: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status;
    21 Plain clGetImageInfo(image: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status;
    22 Plain clCreateSampler(context: Handle, normalized_coords: u32, addressing_mode: u32,
        filter_mode: u32) -> Handle, errcode_ret;
    23 Plain clRetainSampler(sampler: Handle) -> Status;
    24 Plain clReleaseSampler(sampler: Handle) -> Status;
    25 Plain clGetSamplerInfo(sampler: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status;
    26 Plain clCreateProgramWithSource(context: Handle, count: u32, strings: Ptr, lengths: Ptr)
        -> Handle, errcode_ret;
    27 Plain clCreateProgramWithBinary(context: Handle, num_devices: u32, device_list: Ptr,
        lengths: Ptr, binaries: Ptr, binary_status: Ptr) -> Handle, errcode_ret;
    28 Plain clRetainProgram(program: Handle) -> Status;
    29 Plain clReleaseProgram(program: Handle) -> Status;
    30 Plain clBuildProgram(program: Handle, num_devices: u32, device_list: Ptr, options: Name,
        pfn_notify: Ptr, user_data: Ptr) -> Status;
    31 Plain clUnloadCompiler() -> Status;
    32 Plain clGetProgramInfo(program: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status;
    33 Plain clGetProgramBuildInfo(program: Handle, device: Handle, param_name: u32,
        param_value_size: usize, param_value: Ptr, param_value_size_ret: *mut usize) -> Status;
    34 Plain clCreateKernel(program: Handle, kernel_name: Name) -> Handle, errcode_ret;
    35 Plain clCreateKernelsInProgram(program: Handle, num_kernels: u32, kernels: Ptr,
        num_kernels_ret: Ptr) -> Status;
    36 Plain clRetainKernel(kernel: Handle) -> Status;
    37 Plain clReleaseKernel(kernel: Handle) -> Status;
    38 Plain clSetKernelArg(kernel: Handle, arg_index: u32, arg_size: usize, arg_value: Ptr)
        -> Status;
    39 Plain clGetKernelInfo(kernel: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status;
    40 Plain clGetKernelWorkGroupInfo(kernel: Handle, device: Handle, param_name: u32,
        param_value_size: usize, param_value: Ptr, param_value_size_ret: *mut usize) -> Status;
    41 Work clWaitForEvents(num_events: u32, event_list: *const Handle) -> Status
        => command::wait_for_events(num_events, event_list);
    42 Plain clGetEventInfo(event: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status
        => disguise::event_info(event, param_name, param_value);
    43 Plain clRetainEvent(event: Handle) -> Status;
    44 Plain clReleaseEvent(event: Handle) -> Status;
    45 Plain clGetEventProfilingInfo(event: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status
        => disguise::event_profiling_info(event);
    46 Plain clFlush(command_queue: Handle) -> Status;
    47 Work clFinish(command_queue: Handle) -> Status
        => command::finish(command_queue);
    48 Work clEnqueueReadBuffer(command_queue: Handle, buffer: Handle, blocking_read: u32,
        offset: usize, size: usize, ptr: Ptr; event) -> Status
        => copy::enqueue(command_queue, event, blocking_read, Object(buffer), Host, Bytes(size))
            for event;
    49 Work clEnqueueWriteBuffer(command_queue: Handle, buffer: Handle, blocking_write: u32,
        offset: usize, size: usize, ptr: Ptr; event) -> Status
        => copy::enqueue(command_queue, event, blocking_write, Host, Object(buffer), Bytes(size))
            for event;
    50 Work clEnqueueCopyBuffer(command_queue: Handle, src_buffer: Handle, dst_buffer: Handle,
        src_offset: usize, dst_offset: usize, size: usize; event) -> Status
        => copy::enqueue(command_queue, event, 0, Object(src_buffer), Object(dst_buffer),
            Bytes(size)) for event;
    51 Work clEnqueueReadImage(command_queue: Handle, image: Handle, blocking_read: u32,
        origin: Ptr, region: Sizes, row_pitch: usize, slice_pitch: usize, ptr: Ptr; event) -> Status
        => copy::enqueue(command_queue, event, blocking_read, Object(image), Host,
            Pixels(image, region)) for event;
    52 Work clEnqueueWriteImage(command_queue: Handle, image: Handle, blocking_write: u32,
        origin: Ptr, region: Sizes, input_row_pitch: usize, input_slice_pitch: usize,
        ptr: Ptr; event) -> Status
        => copy::enqueue(command_queue, event, blocking_write, Host, Object(image),
            Pixels(image, region)) for event;
    53 Work clEnqueueCopyImage(command_queue: Handle, src_image: Handle, dst_image: Handle,
        src_origin: Ptr, dst_origin: Ptr, region: Sizes; event) -> Status
        => copy::enqueue(command_queue, event, 0, Object(src_image), Object(dst_image),
            Pixels(src_image, region)) for event;
    54 Work clEnqueueCopyImageToBuffer(command_queue: Handle, src_image: Handle, dst_buffer: Handle,
        src_origin: Ptr, region: Sizes, dst_offset: usize; event) -> Status
        => copy::enqueue(command_queue, event, 0, Object(src_image), Object(dst_buffer),
            Pixels(src_image, region)) for event;
    55 Work clEnqueueCopyBufferToImage(command_queue: Handle, src_buffer: Handle, dst_image: Handle,
        src_offset: usize, dst_origin: Ptr, region: Sizes; event) -> Status
        => copy::enqueue(command_queue, event, 0, Object(src_buffer), Object(dst_image),
            Pixels(dst_image, region)) for event;
    56 Work clEnqueueMapBuffer(command_queue: Handle, buffer: Handle, blocking_map: u32,
        map_flags: u64, offset: usize, size: usize; event) -> Ptr, errcode_ret
        => map::object(command_queue, event, blocking_map, map_flags, buffer, Bytes(size))
            for event;
    57 Work clEnqueueMapImage(command_queue: Handle, image: Handle, blocking_map: u32,
        map_flags: u64, origin: Ptr, region: Sizes, image_row_pitch: Ptr,
        image_slice_pitch: Ptr; event) -> Ptr, errcode_ret
        => map::object(command_queue, event, blocking_map, map_flags, image, Pixels(image, region))
            for event;
    58 Work clEnqueueUnmapMemObject(command_queue: Handle, memobj: Handle, mapped_ptr: Ptr; event)
        -> Status
        => map::unmap(command_queue, event, memobj, mapped_ptr) for event;
    59 Work clEnqueueNDRangeKernel(command_queue: Handle, kernel: Handle, work_dim: u32,
        global_work_offset: Ptr, global_work_size: Sizes, local_work_size: Sizes; event) -> Status
        => kernel::range(command_queue, event, kernel, work_dim, global_work_size, local_work_size)
            for event;
    60 Work clEnqueueTask(command_queue: Handle, kernel: Handle; event) -> Status
        => kernel::task(command_queue, event, kernel) for event;
    61 Work clEnqueueNativeKernel(command_queue: Handle, user_func: Ptr, args: Ptr, cb_args: usize,
        num_mem_objects: u32, mem_list: Ptr, args_mem_loc: Ptr; event) -> Status
        => kernel::native(command_queue, event) for event;
    62 Plain clEnqueueMarker(command_queue: Handle, event: Ptr) -> Status;
    63 Plain clEnqueueWaitForEvents(command_queue: Handle, num_events: u32, event_list: Ptr)
        -> Status;
    64 Plain clEnqueueBarrier(command_queue: Handle) -> Status;
    65 Entry clGetExtensionFunctionAddress(func_name: Name) -> Ptr;
    66 Work clCreateFromGLBuffer(context: Handle, flags: u64, bufobj: u32) -> Handle, errcode_ret
        => memory::create();
    67 Work clCreateFromGLTexture2D(context: Handle, flags: u64, target: u32, miplevel: i32,
        texture: u32) -> Handle, errcode_ret
        => memory::create();
    68 Work clCreateFromGLTexture3D(context: Handle, flags: u64, target: u32, miplevel: i32,
        texture: u32) -> Handle, errcode_ret
        => memory::create();
    69 Work clCreateFromGLRenderbuffer(context: Handle, flags: u64, renderbuffer: u32)
        -> Handle, errcode_ret
        => memory::create();
    70 Plain clGetGLObjectInfo(memobj: Handle, gl_object_type: Ptr, gl_object_name: Ptr) -> Status;
    71 Plain clGetGLTextureInfo(memobj: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status;
    72 Plain clEnqueueAcquireGLObjects(command_queue: Handle, num_objects: u32,
        mem_objects: Ptr; event) -> Status;
    73 Plain clEnqueueReleaseGLObjects(command_queue: Handle, num_objects: u32,
        mem_objects: Ptr; event) -> Status;
    74 Entry clGetGLContextInfoKHR(properties: Ptr, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status;
    81 Plain clSetEventCallback(event: Handle, command_exec_callback_type: i32, pfn_notify: Ptr,
        user_data: Ptr) -> Status;
    82 Plain clCreateSubBuffer(buffer: Handle, flags: u64, buffer_create_type: u32,
        buffer_create_info: Ptr) -> Handle, errcode_ret;
    83 Plain clSetMemObjectDestructorCallback(memobj: Handle, pfn_notify: Ptr, user_data: Ptr)
        -> Status;
    84 Plain clCreateUserEvent(context: Handle) -> Handle, errcode_ret;
    85 Plain clSetUserEventStatus(event: Handle, execution_status: i32) -> Status;
    86 Work clEnqueueReadBufferRect(command_queue: Handle, buffer: Handle, blocking_read: u32,
        buffer_origin: Ptr, host_origin: Ptr, region: Sizes, buffer_row_pitch: usize,
        buffer_slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize, ptr: Ptr; event)
        -> Status
        => copy::enqueue(command_queue, event, blocking_read, Object(buffer), Host, Rect(region))
            for event;
    87 Work clEnqueueWriteBufferRect(command_queue: Handle, buffer: Handle, blocking_write: u32,
        buffer_origin: Ptr, host_origin: Ptr, region: Sizes, buffer_row_pitch: usize,
        buffer_slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize, ptr: Ptr; event)
        -> Status
        => copy::enqueue(command_queue, event, blocking_write, Host, Object(buffer), Rect(region))
            for event;
    88 Work clEnqueueCopyBufferRect(command_queue: Handle, src_buffer: Handle, dst_buffer: Handle,
        src_origin: Ptr, dst_origin: Ptr, region: Sizes, src_row_pitch: usize,
        src_slice_pitch: usize, dst_row_pitch: usize, dst_slice_pitch: usize; event) -> Status
        => copy::enqueue(command_queue, event, 0, Object(src_buffer), Object(dst_buffer),
            Rect(region)) for event;
    89 Plain clCreateSubDevicesEXT(in_device: Handle, properties: Ptr, num_entries: u32,
        out_devices: Ptr, num_devices: Ptr) -> Status;
    90 Plain clRetainDeviceEXT(device: Handle) -> Status;
    91 Plain clReleaseDeviceEXT(device: Handle) -> Status;
    92 Plain clCreateEventFromGLsyncKHR(context: Handle, sync: Ptr) -> Handle, errcode_ret;
    93 Plain clCreateSubDevices(in_device: Handle, properties: Ptr, num_devices: u32,
        out_devices: Ptr, num_devices_ret: Ptr) -> Status;
    94 Plain clRetainDevice(device: Handle) -> Status;
    95 Plain clReleaseDevice(device: Handle) -> Status;
    96 Work clCreateImage(context: Handle, flags: u64, image_format: Ptr, image_desc: Ptr,
        host_ptr: Ptr) -> Handle, errcode_ret
        => memory::create();
    97 Plain clCreateProgramWithBuiltInKernels(context: Handle, num_devices: u32, device_list: Ptr,
        kernel_names: Name) -> Handle, errcode_ret;
    98 Plain clCompileProgram(program: Handle, num_devices: u32, device_list: Ptr, options: Name,
        num_input_headers: u32, input_headers: Ptr, header_include_names: Ptr, pfn_notify: Ptr,
        user_data: Ptr) -> Status;
    99 Plain clLinkProgram(context: Handle, num_devices: u32, device_list: Ptr, options: Name,
        num_input_programs: u32, input_programs: Ptr, pfn_notify: Ptr, user_data: Ptr)
        -> Handle, errcode_ret;
    100 Plain clUnloadPlatformCompiler(platform: Handle) -> Status;
    101 Plain clGetKernelArgInfo(kernel: Handle, arg_indx: u32, param_name: u32,
        param_value_size: usize, param_value: Ptr, param_value_size_ret: *mut usize) -> Status;
    102 Work clEnqueueFillBuffer(command_queue: Handle, buffer: Handle, pattern: Ptr,
        pattern_size: usize, offset: usize, size: usize; event) -> Status
        => copy::enqueue(command_queue, event, 0, Pattern, Object(buffer), Bytes(size)) for event;
    103 Work clEnqueueFillImage(command_queue: Handle, image: Handle, fill_color: Ptr, origin: Ptr,
        region: Sizes; event) -> Status
        => copy::enqueue(command_queue, event, 0, Pattern, Object(image), Pixels(image, region))
            for event;
    104 Work clEnqueueMigrateMemObjects(command_queue: Handle, num_mem_objects: u32,
        mem_objects: Ptr, flags: u64; event) -> Status;
    105 Plain clEnqueueMarkerWithWaitList(command_queue: Handle; event) -> Status;
    106 Plain clEnqueueBarrierWithWaitList(command_queue: Handle; event) -> Status;
    107 Plain clGetExtensionFunctionAddressForPlatform(platform: Handle, func_name: Name) -> Ptr
        => extension::address(func_name);
    108 Work clCreateFromGLTexture(context: Handle, flags: u64, target: u32, miplevel: i32,
        texture: u32) -> Handle, errcode_ret
        => memory::create();
    119 Work clCreateFromEGLImageKHR(context: Handle, egldisplay: Ptr, eglimage: Ptr, flags: u64,
        properties: Ptr) -> Handle, errcode_ret
        => memory::create();
    120 Plain clEnqueueAcquireEGLObjectsKHR(command_queue: Handle, num_objects: u32,
        mem_objects: Ptr; event) -> Status;
    121 Plain clEnqueueReleaseEGLObjectsKHR(command_queue: Handle, num_objects: u32,
        mem_objects: Ptr; event) -> Status;
    122 Plain clCreateEventFromEGLSyncKHR(context: Handle, sync: Ptr, display: Ptr)
        -> Handle, errcode_ret;
    123 Plain clCreateCommandQueueWithProperties(context: Handle, device: Handle,
        properties: *const u64) -> Handle, errcode_ret
        => queue::create_with_list(properties) for properties;
    124 Work clCreatePipe(context: Handle, flags: u64, pipe_packet_size: u32, pipe_max_packets: u32,
        properties: Ptr) -> Handle, errcode_ret
        => memory::create();
    125 Plain clGetPipeInfo(pipe: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr, param_value_size_ret: *mut usize) -> Status;
    126 Work clSVMAlloc(context: Handle, flags: u64, size: usize, alignment: u32) -> Ptr
        => svm::allocate(context, flags, size);
    127 Work clSVMFree(context: Handle, svm_pointer: Ptr) -> ()
        => svm::free(svm_pointer);
    128 Work clEnqueueSVMFree(command_queue: Handle, num_svm_pointers: u32,
        svm_pointers: *const Ptr, pfn_free_func: Ptr, user_data: Ptr; event) -> Status
        => svm::enqueue_free(command_queue, event, num_svm_pointers, svm_pointers, pfn_free_func)
            for event;
    129 Work clEnqueueSVMMemcpy(command_queue: Handle, blocking_copy: u32, dst_ptr: Ptr,
        src_ptr: Ptr, size: usize; event) -> Status
        => copy::enqueue(command_queue, event, blocking_copy, Address(src_ptr), Address(dst_ptr),
            Bytes(size)) for event;
    130 Work clEnqueueSVMMemFill(command_queue: Handle, svm_ptr: Ptr, pattern: Ptr,
        pattern_size: usize, size: usize; event) -> Status
        => copy::enqueue(command_queue, event, 0, Pattern, Address(svm_ptr), Bytes(size)) for event;
    131 Work clEnqueueSVMMap(command_queue: Handle, blocking_map: u32, flags: u64, svm_ptr: Ptr,
        size: usize; event) -> Status
        => map::svm(command_queue, event, blocking_map, flags, svm_ptr, size) for event;
    132 Work clEnqueueSVMUnmap(command_queue: Handle, svm_ptr: Ptr; event) -> Status
        => map::unmap(command_queue, event, Handle::NULL, svm_ptr) for event;
    133 Plain clCreateSamplerWithProperties(context: Handle, sampler_properties: Ptr)
        -> Handle, errcode_ret;
    134 Plain clSetKernelArgSVMPointer(kernel: Handle, arg_index: u32, arg_value: Ptr) -> Status;
    135 Plain clSetKernelExecInfo(kernel: Handle, param_name: u32, param_value_size: usize,
        param_value: Ptr) -> Status;
    136 Plain clGetKernelSubGroupInfoKHR(in_kernel: Handle, in_device: Handle, param_name: u32,
        input_value_size: usize, input_value: Ptr, param_value_size: usize, param_value: Ptr,
        param_value_size_ret: *mut usize) -> Status;
    137 Plain clCloneKernel(source_kernel: Handle) -> Handle, errcode_ret;
    138 Plain clCreateProgramWithIL(context: Handle, il: Ptr, length: usize) -> Handle, errcode_ret;
    139 Work clEnqueueSVMMigrateMem(command_queue: Handle, num_svm_pointers: u32, svm_pointers: Ptr,
        sizes: Ptr, flags: u64; event) -> Status;
    140 Plain clGetDeviceAndHostTimer(device: Handle, device_timestamp: Ptr, host_timestamp: Ptr)
        -> Status;
    141 Plain clGetHostTimer(device: Handle, host_timestamp: Ptr) -> Status;
    142 Plain clGetKernelSubGroupInfo(kernel: Handle, device: Handle, param_name: u32,
        input_value_size: usize, input_value: Ptr, param_value_size: usize, param_value: Ptr,
        param_value_size_ret: *mut usize) -> Status;
    143 Plain clSetDefaultDeviceCommandQueue(context: Handle, device: Handle, command_queue: Handle)
        -> Status;
    144 Plain clSetProgramReleaseCallback(program: Handle, pfn_notify: Ptr, user_data: Ptr)
        -> Status;
    145 Plain clSetProgramSpecializationConstant(program: Handle, spec_id: u32, spec_size: usize,
        spec_value: Ptr) -> Status;
    146 Work clCreateBufferWithProperties(context: Handle, properties: Ptr, flags: u64, size: usize,
        host_ptr: Ptr) -> Handle, errcode_ret
        => memory::create_buffer(context, flags, size);
    147 Work clCreateImageWithProperties(context: Handle, properties: Ptr, flags: u64,
        image_format: Ptr, image_desc: Ptr, host_ptr: Ptr) -> Handle, errcode_ret
        => memory::create();
    148 Plain clSetContextDestructorCallback(context: Handle, pfn_notify: Ptr, user_data: Ptr)
        -> Status;
}
