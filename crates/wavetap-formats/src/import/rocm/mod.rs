//! What AMD's tools write. The formats differ, and the records in them are the same.

mod agent;
pub(super) mod csv;
pub(super) mod json;
pub(super) mod rocpd;

use wavetap_journal::demangle;
use wavetap_trace::schema::{AllocationRow, ApiCallRow, CopyRow, DeviceRow, MarkerRow};

use self::agent::Agents;
use super::output::Output;
use super::run::{Role, Run};
use super::{Result, Text};

/// A kernel's demangled name, and its symbol if `text` is mangled.
pub(super) fn kernel_name(out: &mut Output, text: &str) -> Result<(Text, Text)> {
    /// Longer names can take the demangler too long.
    const MAX_MANGLED_BYTES: usize = 16 << 10;
    let text = text.trim();
    let text = text.strip_suffix(" [clone .kd]").or(text.strip_suffix(".kd")).unwrap_or(text);
    let Some(name) = out.name(text)? else { return Ok((None, None)) };
    if !text.starts_with("_Z") || text.len() > MAX_MANGLED_BYTES {
        return Ok((Some(name), None));
    }
    if !out.demangled.contains_key(&name) {
        let plain = demangle(text).map_or(Ok(name), |plain| out.intern(&plain))?;
        out.demangled.insert(name, plain);
    }
    Ok((Some(out.demangled[&name]), Some(name)))
}

/// A kernel's name and symbol. The name that was `shown` may be cut to a word, or a range's.
fn symbol_names(out: &mut Output, shown: &str, symbol: &str) -> Result<(Text, Text)> {
    let (plain, mangled) = kernel_name(out, symbol)?;
    let name = kernel_name(out, shown)?.0;
    let is_full = shown.contains('(') || plain.is_none() || plain == mangled;
    Ok((if is_full { name.or(plain) } else { plain }, mangled))
}

fn command_line(words: &[String]) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    let words = wavetap_model::mask_secrets(words.iter().map(String::as_str));
    quoter.join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// An id, of which 0 means none.
fn id(value: Option<i64>) -> Option<i64> {
    value.filter(|&value| value != 0)
}

/// Adds a call or a marker. `domain` is like `HIP_RUNTIME_API_EXT`, or in rocprof-sys's files like
/// `rocm_hip_api`. A marker has its message as `row.name`, and `function` is empty if unknown.
fn region(run: &mut Run, domain: &str, function: &str, row: ApiCallRow) -> Result<()> {
    let domain = domain.to_ascii_lowercase();
    let domain = domain.strip_prefix("rocm_").unwrap_or(&domain);
    let library = match domain.split_once('_') {
        Some((it @ ("hip" | "hsa" | "marker" | "rocdecode"), rest)) if rest.contains("api") => it,
        _ => domain.strip_suffix("_api").unwrap_or(domain),
    };
    let runtime = run.out.name(if library == "marker" { "roctx" } else { library })?;
    let is_marker = match library {
        "marker" => !domain.contains("_control") && !domain.contains("_name"),
        _ => matches!(domain, "host" | "user" | "python" | "kokkos"),
    };
    if !is_marker {
        return run.call(&ApiCallRow { runtime, ..row });
    }

    let ApiCallRow { process, tid, name, start_ns, end_ns, correlation_id, external_id, .. } = row;
    let is_any = |words: &[&str]| words.iter().any(|word| function.starts_with(word));
    let (role, kind) = if tid.is_none() || is_any(&["roctxProcessRange", "roctxRangeStart"]) {
        (Role::Loose, "start_end")
    } else if end_ns == Some(start_ns) && !is_any(&["roctxThreadRange", "roctxRangePush"]) {
        (Role::Loose, "mark")
    } else {
        (Role::Range, "push_pop")
    };
    let kind = run.out.name(kind)?;
    let row =
        MarkerRow { process, tid, runtime, kind, name, start_ns, end_ns, ..Default::default() };
    run.marker(role, correlation_id, &MarkerRow { correlation_id, external_id, ..row })
}

/// Adds a copy whose ends are known. `operation` is like `MEMORY_COPY_HOST_TO_DEVICE`.
fn copy(run: &mut Run, agents: &mut Agents, operation: &str, row: CopyRow) -> Result<()> {
    let operation = operation.to_ascii_lowercase();
    let operation = operation.strip_prefix("memory_copy_").unwrap_or(&operation);
    let ends = [row.source_device, row.destination_device];
    let on_gpu = match operation {
        "host_to_host" => Some([false, false]),
        "host_to_device" => Some([false, true]),
        "device_to_host" => Some([true, false]),
        "device_to_device" | "peer_to_peer" => Some([true, true]),
        _ => None,
    };
    let direction = match on_gpu {
        Some([true, true]) if ends[0] != ends[1] => "peer_to_peer",
        None if operation != "memset" => "",
        _ => operation,
    };
    let mut memories = [None; 2];
    for (end, is_gpu) in on_gpu.into_iter().flatten().enumerate() {
        agents.mention(run, row.process, ends[end], is_gpu)?;
        memories[end] = run.out.name(if is_gpu { "device" } else { "" })?;
    }
    let device = match on_gpu {
        Some([true, _]) => ends[0],
        Some([false, false]) => None,
        _ => ends[1],
    };
    let (direction, [source_memory, destination_memory]) = (run.out.name(direction)?, memories);
    run.copy(CopyRow { device, direction, source_memory, destination_memory, ..row })
}

/// Adds an allocation. `operation` is like `MEMORY_ALLOCATION_VMEM_FREE` or `SCRATCH_MEMORY_ALLOC`.
fn allocation(run: &mut Run, agents: &Agents, operation: &str, row: AllocationRow) -> Result<()> {
    let operation = operation.to_ascii_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| operation.contains(word));
    let gives_back = has(&["free", "reclaim"]);
    let is_gpu = agents.is_gpu(run, row.process, row.device);
    if let (None, Some(device)) = (is_gpu, row.device) {
        // No file says what the agent is, but only GPUs have scratch memory.
        let host = run.processes[row.process as usize].host;
        let vendor = run.out.name(if has(&["scratch"]) { "amd" } else { "" })?;
        run.device(DeviceRow { host, device, vendor, node: row.device, ..Default::default() })?;
    }
    let memory = match is_gpu {
        _ if has(&["scratch"]) => "scratch",
        Some(true) => "device",
        Some(false) => "pinned",
        None => "",
    };
    let operation = match (has(&["vmem", "virtual"]), gives_back) {
        (false, false) => "allocate",
        (false, true) => "free",
        (true, false) => "map",
        (true, true) => "unmap",
    };
    let (operation, memory) = (run.out.name(operation)?, run.out.name(memory)?);
    // The size of what is given back is not known, and written as 0.
    let bytes = if gives_back { id(row.bytes) } else { row.bytes };
    run.allocation(&AllocationRow { operation, memory, bytes, ..row })
}
