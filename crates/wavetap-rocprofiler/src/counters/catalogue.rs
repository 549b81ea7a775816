//! The counters of each agent, and their handles.

use std::ffi::c_char;
use std::sync::{LazyLock, Mutex, OnceLock};

use foldhash::HashMap;
use wavetap_counters::amd::Definitions;
use wavetap_counters::{Catalogue, Metric};
use wavetap_engine::counting::counters_of;
use wavetap_engine::{CounterSource, as_tool, lock, warn};

use crate::abi::status::*;
use crate::abi::{self, CounterInfoV1};
use crate::agents::{Agent, Hardware};
use crate::handles::Handles;
use crate::status::{Status, given, reply, require};

type Visitor = extern "C" fn(u64, *mut u64, usize, usize) -> Status;

/// The agents of one make. They share their counters, as tools expect.
pub(super) struct Family {
    pub(super) source: &'static dyn CounterSource,
    known: Mutex<Known>,
}

struct Known {
    catalogue: Catalogue,
    /// In the order in which they are listed.
    counters: Vec<&'static Counter>,
}

pub(super) struct Counter {
    /// Also the top 16 bits of its instance ids, which name no agent.
    pub(super) id: u16,
    pub(super) family: &'static Family,
    pub(super) entry: wavetap_counters::Counter,
    pub(super) metric: Metric,
    pub(super) info: OnceLock<CounterInfoV1>,
}

pub(super) static COUNTERS: Handles<Counter> = Handles::new(ERROR_COUNTER_NOT_FOUND);

#[derive(Default)]
struct Families {
    /// By the addresses of the agent's name and product name, and its compute units.
    all: HashMap<(usize, usize, u32), &'static Family>,
    extra_definitions: Vec<Definitions>,
}

static FAMILIES: LazyLock<Mutex<Families>> = LazyLock::new(Mutex::default);

impl Family {
    pub(super) fn of(agent: &Agent) -> Result<&'static Self, Status> {
        let key = (agent.record.name, agent.record.product_name, agent.record.cu_count);
        let mut families = lock(&FAMILIES);
        if let Some(family) = families.all.get(&key) {
            return Ok(family);
        }
        let (source, catalogue) = match &agent.hardware {
            Hardware::Host => return Err(ERROR_AGENT_ARCH_NOT_SUPPORTED),
            Hardware::Amd(gpu) => {
                let source = wavetap_amd::counters_before_hsa(gpu);
                (source, as_tool(|| source.catalogue()))
            }
            Hardware::Other(device) => {
                let counters = counters_of(device).map_err(|_| ERROR_AGENT_ARCH_NOT_SUPPORTED)?;
                (
                    counters.source(),
                    counters.catalogue().cloned().map_err(|refusal| refusal.message),
                )
            }
        };
        let mut catalogue = catalogue.map_err(|reason| {
            warn(format_args!("a tool gets no counters, because {reason}"));
            ERROR_NO_HARDWARE_COUNTERS
        })?;
        for definitions in &families.extra_definitions {
            if let Err(cause) = definitions.add_to(&mut catalogue) {
                warn(format_args!("a tool's counter definitions do not apply: {cause}"));
            }
        }
        let names: Vec<_> = catalogue.counters().iter().map(|it| it.name.clone()).collect();
        as_tool(|| catalogue.complete(names.iter().map(String::as_str), |name| source.find(name)));
        let known = Mutex::new(Known { catalogue, counters: Vec::new() });
        let family: &Self = Box::leak(Box::new(Self { source, known }));
        // One whose definition is faulty is left out.
        names.iter().for_each(|name| _ = family.list(&mut lock(&family.known), name));
        families.all.insert(key, family);
        Ok(family)
    }

    fn list(&'static self, known: &mut Known, name: &str) -> Result<u16, Status> {
        let entry = known.catalogue.get(name).map_err(|_| ERROR_COUNTER_NOT_FOUND)?.clone();
        let formula = known.catalogue.formula(name).map_err(|_| ERROR_AST_GENERATION_FAILED)?;
        require(COUNTERS.get(u16::MAX.into()).is_err(), ERROR_OUT_OF_RESOURCES)?;
        let (metric, info) = (Metric { name: name.to_owned(), formula }, OnceLock::new());
        let counter =
            COUNTERS.add(|id| Counter { id: id as u16, family: self, entry, metric, info });
        known.counters.push(counter);
        Ok(counter.id)
    }
}

impl Counter {
    /// The counter with this handle, which must be one of `agent`'s.
    pub(super) fn on(agent: &Agent, handle: u64) -> Result<&'static Self, Status> {
        let counter = COUNTERS.get(handle)?;
        let is_its = Family::of(agent).is_ok_and(|family| std::ptr::eq(family, counter.family));
        is_its.then_some(counter).ok_or(ERROR_METRIC_NOT_VALID_FOR_AGENT)
    }
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_iterate_agent_supported_counters(
    agent: u64,
    visit: Option<Visitor>,
    data: usize,
) -> Status {
    reply(|| {
        let (visit, family) = (given(visit)?, Family::of(Agent::get(agent)?)?);
        let mut ids: Vec<_> = lock(&family.known).counters.iter().map(|it| it.id.into()).collect();
        let status = visit(agent, ids.as_mut_ptr(), ids.len(), data);
        require(status == SUCCESS, status)
    })
}

/// Some tools count the terminator in.
///
/// # Safety
/// `start` is null, or points to `length` bytes.
unsafe fn text(start: *const c_char, length: usize) -> String {
    // SAFETY: as for this function.
    let bytes = unsafe { abi::items(start.cast::<u8>(), length) };
    String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_create_counter(
    name: *const c_char,
    name_length: usize,
    expression: *const c_char,
    expression_length: usize,
    description: *const c_char,
    description_length: usize,
    agent: u64,
    id: Option<&mut u64>,
) -> Status {
    reply(|| {
        // SAFETY: the tool passes null or that many bytes.
        let (name, expression, description) = unsafe {
            let name = text(name, name_length);
            (name, text(expression, expression_length), text(description, description_length))
        };
        let (id, family) = (given(id)?, Family::of(Agent::get(agent)?)?);
        let known = &mut *lock(&family.known);
        require(
            !name.is_empty() && known.catalogue.index(&name).is_none(),
            ERROR_INVALID_ARGUMENT,
        )?;
        // A copy, so that a refused counter leaves its name free.
        let mut catalogue = known.catalogue.clone();
        catalogue.insert(
            wavetap_counters::Counter::derived(&name, expression).described(description, ""),
        );
        as_tool(|| catalogue.complete([name.as_str()], |name| family.source.find(name)));
        catalogue.formula(&name).map_err(|cause| {
            warn(format_args!("a tool's counter is refused: {cause}"));
            ERROR_AST_GENERATION_FAILED
        })?;
        known.catalogue = catalogue;
        *id = family.list(known, &name)?.into();
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_load_counter_definition(
    yaml: *const c_char,
    size: usize,
) -> Status {
    reply(|| {
        require(!yaml.is_null(), ERROR_INVALID_ARGUMENT)?;
        // SAFETY: the tool passes that many bytes.
        let definitions =
            Definitions::parse(unsafe { text(yaml, size) }.as_bytes()).map_err(|cause| {
                warn(format_args!("a tool's counter definitions are refused: {cause}"));
                ERROR_INVALID_ARGUMENT
            })?;
        let mut families = lock(&FAMILIES);
        require(families.all.is_empty(), ERROR_CONFIGURATION_LOCKED)?;
        families.extra_definitions.push(definitions);
        Ok(())
    })
}
