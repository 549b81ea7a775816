//! Names and sorts CUDA's calls. It goes by the names that the loaded CUPTI lists, so calls that a
//! later release adds fall into place.

use wavetap_model::Kind;

use crate::Cupti;

/// CUPTI numbers callbacks from 1, and has fewer than 900 in a domain so far.
pub(crate) const MAX_CALLBACKS: u32 = 2048;

/// What a call does, as far as tracing cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// Launches one kernel, unless its stream is being captured.
    Kernel,
    Graph,
    Copy,
    /// Allocates or frees.
    Memory,
    /// CUPTI has no records of these two, so they are reported from their arguments.
    Map,
    Unmap,
    /// Waits, or does other work that leaves no record.
    Wait,
    BeginCapture,
    EndCapture,
    /// These three decide how many kernels an executable graph runs.
    Instantiate,
    EnableNode,
    DestroyExecutable,
    Other,
}

impl Class {
    /// `name` has no suffixes.
    fn of(name: &str) -> Self {
        let in_runtime = name.strip_prefix("cuda");
        let verb = in_runtime.or(name.strip_prefix("cu")).unwrap_or(name);
        let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| verb.starts_with(prefix));
        match verb {
            "GraphLaunch" => Self::Graph,
            "GraphNodeSetEnabled" => Self::EnableNode,
            "GraphExecDestroy" => Self::DestroyExecutable,
            _ if begins(&["GraphInstantiate"]) => Self::Instantiate,
            "MemMap" => Self::Map,
            "MemUnmap" => Self::Unmap,
            "LaunchHostFunc" | "MemCreate" | "MemRelease" => Self::Wait,
            // The runtime's calls lead to the driver's.
            "StreamEndCapture" if in_runtime.is_none() => Self::EndCapture,
            _ if begins(&["StreamBeginCapture"]) && in_runtime.is_none() => Self::BeginCapture,
            _ if begins(&["Launch"]) => Self::Kernel,
            _ if begins(&["Memcpy", "Memset"]) => Self::Copy,
            _ if begins(&[
                "Malloc",
                "MemAlloc",
                "HostAlloc",
                "MemHostAlloc",
                "Free",
                "MemFree",
            ]) || verb.ends_with("ArrayCreate")
                || verb.ends_with("ArrayDestroy")
                || verb == "Array3DCreate" =>
            {
                Self::Memory
            }
            _ if verb.ends_with("Synchronize") || begins(&["StreamWait", "MemPrefetch"]) => {
                Self::Wait
            }
            _ => Self::Other,
        }
    }

    /// Whether it launches, copies, allocates or waits.
    pub(crate) fn is_work(self) -> bool {
        matches!(self, Self::Map | Self::Unmap | Self::Wait) || self.leaves_records()
    }

    /// Whether later launches cannot be understood without it, so that it is always hooked.
    pub(crate) fn shapes_graphs(self) -> bool {
        !self.is_work() && self != Self::Other
    }

    /// Whether CUPTI makes activity records of what it does.
    pub(crate) fn leaves_records(self) -> bool {
        matches!(self, Self::Kernel | Self::Graph | Self::Copy | Self::Memory)
    }

    /// The kinds of event that it can lead to.
    pub(crate) fn kinds(self) -> &'static [Kind] {
        match self {
            Self::Kernel => &[Kind::KERNEL],
            Self::Graph => &[Kind::KERNEL, Kind::COPY, Kind::ALLOCATION],
            Self::Copy => &[Kind::COPY],
            Self::Memory | Self::Map | Self::Unmap => &[Kind::ALLOCATION],
            _ => &[],
        }
    }
}

/// One of CUPTI's callbacks. Several may be versions of one call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Callback {
    pub(crate) domain: u32,
    pub(crate) id: u32,
    /// As CUPTI spells it.
    pub(crate) full_name: &'static str,
    /// As the program's source spells it.
    pub(crate) name: &'static str,
    pub(crate) class: Class,
}

impl Callback {
    /// Every callback of a domain.
    pub(crate) fn all(cupti: &Cupti, domain: u32) -> impl Iterator<Item = Self> {
        (1..MAX_CALLBACKS).filter_map(move |id| {
            let full_name = cupti.callback_name(domain, id)?;
            let name = plain(full_name);
            name.starts_with("cu").then(|| Self {
                domain,
                id,
                full_name,
                name,
                class: Class::of(name),
            })
        })
    }

    pub(crate) fn is_memset(&self) -> bool {
        self.class == Class::Copy && self.name.contains("Memset")
    }

    /// A few return a string or a structure.
    pub(crate) fn returns_status(&self) -> bool {
        !matches!(self.name, "cudaGetErrorString" | "cudaGetErrorName" | "cudaCreateChannelDesc")
    }
}

/// Takes off the marks of versions and of the per-thread default stream. CUDA 13 compiles `<<<>>>`
/// to `__cudaLaunchKernel`.
fn plain(mut name: &str) -> &str {
    let is_version =
        |mark: &str| mark.strip_prefix('v').is_some_and(|it| it.parse::<u32>().is_ok());
    while let Some((rest, mark)) = name.rsplit_once('_')
        && (is_version(mark) || matches!(mark, "ptsz" | "ptds"))
    {
        name = rest;
    }
    name.trim_start_matches('_')
}

#[cfg(test)]
mod tests {
    use wavetap_testbed::needs;

    use super::*;
    use crate::{arguments, sys};

    #[test]
    fn sorts_the_calls_of_every_real_cupti() {
        for release in needs::cuda_headers().into_iter().flatten() {
            let cupti = Cupti::load(&release.libcupti()).unwrap();
            let domains = [sys::RUNTIME_API, sys::DRIVER_API];
            let all: Vec<_> =
                domains.into_iter().flat_map(|it| Callback::all(&cupti, it)).collect();
            assert!(all.iter().all(|call| !call.name.contains('_')), "{}", release.version);
            for (name, class) in [
                ("cudaLaunchKernel", Class::Kernel),
                ("cudaLaunchKernelExC", Class::Kernel),
                ("cuLaunchKernelEx", Class::Kernel),
                ("cuLaunchCooperativeKernel", Class::Kernel),
                ("cudaLaunchHostFunc", Class::Wait),
                ("cudaGraphLaunch", Class::Graph),
                ("cuGraphLaunch", Class::Graph),
                ("cudaMemcpyAsync", Class::Copy),
                ("cuMemsetD8Async", Class::Copy),
                ("cudaMallocFromPoolAsync", Class::Memory),
                ("cuMemFreeHost", Class::Memory),
                ("cuMemMap", Class::Map),
                ("cuMemUnmap", Class::Unmap),
                ("cudaStreamSynchronize", Class::Wait),
                ("cuStreamBeginCapture", Class::BeginCapture),
                ("cuStreamEndCapture", Class::EndCapture),
                ("cudaStreamEndCapture", Class::Other),
                ("cudaGraphInstantiateWithFlags", Class::Instantiate),
                ("cuGraphInstantiateWithParams", Class::Instantiate),
                ("cuGraphNodeSetEnabled", Class::EnableNode),
                ("cudaGraphExecDestroy", Class::DestroyExecutable),
                ("cudaGetDevice", Class::Other),
                ("cudaGraphAddMemcpyNode", Class::Other),
                ("cuMemGetInfo", Class::Other),
            ] {
                let mut versions = all.iter().filter(|call| call.name == name).peekable();
                assert!(versions.peek().is_some(), "{name} in {}", release.version);
                assert!(versions.all(|call| call.class == class), "{name}");
            }
            let malloc = all.iter().find(|call| call.name == "cudaMalloc").unwrap();
            assert!(arguments::signature(malloc.full_name).starts_with("devPtr:"));
        }
    }
}
