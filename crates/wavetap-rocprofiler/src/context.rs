//! Contexts.

use std::ffi::c_int;
use std::sync::Mutex;

use crate::abi::status::*;
use crate::counters::Sampled;
use crate::handles::Handles;
use crate::registration::Client;
use crate::status::{self, Status, given, reply, require};
use crate::tracing::{self, Service};

pub(crate) struct Context {
    pub(crate) handle: u64,
    pub(crate) engine: &'static wavetap_engine::Context,
    pub(crate) client: &'static Client,
    pub(crate) traced: Mutex<Vec<&'static Service>>,
    pub(crate) sampled: Mutex<Vec<&'static Sampled>>,
}

pub(crate) static CONTEXTS: Handles<Context> = Handles::new(ERROR_CONTEXT_NOT_FOUND);

impl Context {
    /// A context whose tool is still starting, and so may give it services.
    pub(crate) fn configurable(handle: u64) -> Result<&'static Self, Status> {
        let context = CONTEXTS.get(handle)?;
        require(context.client.is_starting(), ERROR_CONFIGURATION_LOCKED)?;
        Ok(context)
    }
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_create_context(id: Option<&mut u64>) -> Status {
    reply(|| {
        let id = given(id)?;
        require(*id == 0, ERROR_CONTEXT_ID_NOT_ZERO)?;
        let client = Client::starting()?;
        let engine = wavetap_engine::Context::new(client.tool).map_err(status::of)?;
        let (traced, sampled) = Default::default();
        *id = CONTEXTS.add(|handle| Context { handle, engine, client, traced, sampled }).handle;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_start_context(id: u64) -> Status {
    reply(|| {
        let context = CONTEXTS.get(id)?;
        require(!context.client.is_finalized(), ERROR_CONFIGURATION_LOCKED)?;
        context.engine.start().map_err(status::of)?;
        tracing::code::announce();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_stop_context(id: u64) -> Status {
    reply(|| require(CONTEXTS.get(id)?.engine.stop() == Ok(true), ERROR_CONTEXT_NOT_FOUND))
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_context_is_active(id: u64, answer: Option<&mut c_int>) -> Status {
    reply(|| {
        let context = CONTEXTS.get(id);
        *given(answer)? = context.is_ok_and(|context| context.engine.is_running()).into();
        context.map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_context_is_valid(id: u64, answer: Option<&mut c_int>) -> Status {
    reply(|| {
        let context = CONTEXTS.get(id);
        *given(answer)? = context.is_ok().into();
        context.map(drop)
    })
}
