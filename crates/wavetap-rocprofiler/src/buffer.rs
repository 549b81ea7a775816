//! Buffers, and the threads that deliver them.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::Pod;
use wavetap_engine::{Batch, BufferOptions, Courier, Hook, Tool};

use crate::abi::status::*;
use crate::abi::{RecordHeader, buffer_policy, runtime_library};
use crate::context::Context;
use crate::handles::Handles;
use crate::registration::Client;
use crate::status::{self, Status, given, reply, require};

/// The thread that buffers have until they are assigned another.
const SHARED_THREAD: u64 = 0;

type Callback = extern "C" fn(u64, u64, *mut *mut RecordHeader, usize, usize, u64);
type ThreadCallback = extern "C" fn(c_int, usize);

pub(crate) struct Buffer {
    handle: u64,
    context: &'static Context,
    /// Set before the tool learns the handle, which the engine's callback needs first.
    engine: OnceLock<&'static wavetap_engine::Buffer>,
    is_destroyed: AtomicBool,
}

static BUFFERS: Handles<Buffer> = Handles::new(ERROR_BUFFER_NOT_FOUND);
static THREADS: Handles<(u64, &Courier)> = Handles::new(ERROR_THREAD_NOT_FOUND);

impl Buffer {
    pub(crate) fn get(handle: u64) -> Result<&'static Self, Status> {
        BUFFERS.get(handle).and_then(|buffer| buffer.engine().map(|_| buffer))
    }

    fn engine(&self) -> Result<&'static wavetap_engine::Buffer, Status> {
        let engine = self.engine.get().filter(|_| !self.is_destroyed.load(Relaxed));
        engine.copied().ok_or(ERROR_BUFFER_NOT_FOUND)
    }

    /// `record` is of whole words, as all that begin with their size are.
    pub(crate) fn append(&self, category: i32, kind: i32, record: &impl Pod) {
        let record = bytemuck::cast_slice(std::slice::from_ref(record));
        if let Ok(engine) = self.engine() {
            engine.append_plain((kind as u64) << 32 | category as u64, record);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_create_buffer(
    context: u64,
    size: usize,
    watermark: usize,
    policy: i32,
    callback: Option<Callback>,
    data: usize,
    id: Option<&mut u64>,
) -> Status {
    reply(|| {
        let (context, callback, id) =
            (Context::configurable(context)?, given(callback)?, given(id)?);
        require((0..buffer_policy::LAST).contains(&policy), ERROR_INVALID_ARGUMENT)?;
        let (engine, is_destroyed) = Default::default();
        let buffer = BUFFERS.add(|handle| Buffer { handle, context, engine, is_destroyed });
        let deliver = Hook::new(move |batch: &Batch, ()| {
            let header = |(hash, record)| RecordHeader { hash, payload: record as usize };
            let mut headers: Vec<_> = batch.plain().map(header).collect();
            let mut list: Vec<_> = headers.iter_mut().map(std::ptr::from_mut).collect();
            let count = list.len();
            callback(context.handle, buffer.handle, list.as_mut_ptr(), count, data, batch.dropped);
        });
        let lossless = policy == buffer_policy::LOSSLESS;
        // Memory is taken as records come, so a size past the limit would only delay a delivery.
        let size = size.clamp(1, BufferOptions::MAX_BYTES);
        let options = BufferOptions { size, watermark, lossless };
        let engine = wavetap_engine::Buffer::new(context.engine, options, None, deliver);
        let _ = buffer.engine.set(engine.map_err(status::of)?);
        *id = buffer.handle;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_destroy_buffer(id: u64) -> Status {
    reply(|| {
        let buffer = BUFFERS.get(id)?;
        // Once its tool has ended, the buffer is gone anyway.
        require(buffer.engine()?.destroy() != Err(wavetap_engine::Error::Busy), ERROR_BUFFER_BUSY)?;
        buffer.is_destroyed.store(true, Relaxed);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_flush_buffer(id: u64) -> Status {
    reply(|| BUFFERS.get(id)?.engine()?.flush().map_err(status::of))
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_create_callback_thread(id: Option<&mut u64>) -> Status {
    reply(|| {
        let id = given(id)?;
        let courier = Courier::new(Client::starting()?.tool).map_err(status::of)?;
        *id = THREADS.add(|handle| (handle, courier)).0;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_assign_callback_thread(buffer: u64, thread: u64) -> Status {
    reply(|| {
        let buffer = BUFFERS.get(buffer)?;
        require(buffer.context.client.is_starting(), ERROR_CONFIGURATION_LOCKED)?;
        let courier = (thread != SHARED_THREAD).then(|| THREADS.get(thread)).transpose()?;
        buffer.engine()?.assign(courier.map(|&(_, courier)| courier)).map_err(status::of)
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_at_internal_thread_create(
    before: Option<ThreadCallback>,
    after: Option<ThreadCallback>,
    libraries: c_int,
    data: usize,
) -> Status {
    reply(|| {
        // The runtimes do not tell of their threads, to ROCprofiler-SDK either.
        if libraries & runtime_library::LIBRARY != 0 {
            let tool = Client::starting().map(|client| client.tool);
            let tool = tool.or_else(|_| Tool::lasting("watcher of threads").map_err(status::of))?;
            tool.around_spawn(Hook::new(move |&is_created, ()| {
                let callback = if is_created { after } else { before };
                callback.inspect(|callback| callback(runtime_library::LIBRARY, data));
            }));
        }
        Ok(())
    })
}
