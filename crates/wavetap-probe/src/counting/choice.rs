//! Which launches to count.

use std::cell::Cell;
use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use regex_lite::Regex;
use wavetap_engine::{Context, Error, Filter, ForkLock, Hook, Sink, warn};
use wavetap_journal::{Counting, Naming};
use wavetap_model::{Event, Kernel, Kind, MarkerOperation, Phase};

/// Parts of the names of kernels that wait for those of other devices, and so would hang.
const COLLECTIVES: [&str; 6] = [
    "ncclDevKernel",
    "ncclKernel",
    "ncclSym",
    "rccl_main_kernel",
    "rcclGenericKernel",
    "mscclKernel",
];
/// Past this many names or variants, they are forgotten and begin again.
const MAX_REMEMBERED: usize = 1 << 20;

/// What the process has launched.
#[derive(Default)]
pub(crate) struct History {
    /// By the hash of a name: whether kernels of that name are counted.
    names: HashMap<u64, bool>,
    /// By variant: how many were counted.
    turns: HashMap<u64, u64>,
    /// By name and device: how many were launched, if only some iterations are counted.
    iterations: HashMap<u64, u64>,
    /// How many launches have passed the filters.
    matched: u64,
    has_skipped_collective: bool,
}

pub(crate) static HISTORY: ForkLock<Option<History>> = ForkLock::new(None);

/// A forked child counts its launches from zero.
pub(crate) fn forked() {
    *HISTORY.lock() = None;
}

/// The same in every process, so that the runs of a program can be matched up.
pub(super) fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

pub(super) enum Verdict {
    /// Count it. `turn` launches of this name, code and geometry were counted before.
    Count {
        variant: u64,
        turn: u64,
    },
    Skip,
    /// Skip it and all that follow.
    Done,
}

pub(super) struct Chooser {
    settings: &'static Counting,
    naming: Naming,
    name: Option<Regex>,
    not_name: Option<Regex>,
}

thread_local! {
    /// How many push/pop ranges that match `--marker` are open on the thread.
    static PUSHED: Cell<usize> = const { Cell::new(0) };
}
/// The same for start/end ranges, which belong to no thread.
static STARTED: AtomicUsize = AtomicUsize::new(0);

impl Chooser {
    pub(super) fn new(
        recorder: &'static Context,
        settings: &'static Counting,
        naming: Naming,
    ) -> Result<Self, Error> {
        let compile = |pattern: &Option<String>| {
            pattern.as_deref().map(Regex::new).transpose().map_err(|_| Error::InvalidArgument)
        };
        if let Some(marker) = compile(&settings.marker)? {
            // It runs during pauses too, since a range may open in one.
            let context = recorder.sibling()?;
            let hook = Hook::new(move |event, matches| follow_range(&marker, event, matches));
            context.subscribe(Filter::new(Kind::MARKER), Sink::Callback(hook))?;
            context.start()?;
        }
        let (name, not_name) =
            (compile(&settings.kernel_name)?, compile(&settings.not_kernel_name)?);
        Ok(Self { settings, naming, name, not_name })
    }

    pub(super) fn judge(&self, name: &[u8], kernel: &Kernel) -> Verdict {
        if self.settings.marker.is_some() && PUSHED.get() == 0 && STARTED.load(Relaxed) == 0 {
            return Verdict::Skip;
        }
        let mut history = HISTORY.lock();
        let History { names, turns, iterations, matched, has_skipped_collective } =
            history.get_or_insert_default();
        if names.len().max(turns.len()).max(iterations.len()) >= MAX_REMEMBERED {
            names.clear();
            turns.clear();
            iterations.clear();
        }
        let key = hash(name);
        let admit = || self.admits(&String::from_utf8_lossy(name), has_skipped_collective);
        if !*names.entry(key).or_insert_with(admit) {
            return Verdict::Skip;
        }
        let device = kernel.device.map(|device| device.index);
        if !self.settings.iterations.is_empty() {
            let iteration = iterations.entry(hash((key, device, kernel.code_id))).or_default();
            *iteration += 1;
            if !self.settings.iterations.iter().any(|range| range.contains(iteration)) {
                return Verdict::Skip;
            }
        }
        *matched += 1;
        let Some(before) = (*matched - 1).checked_sub(self.settings.launch_skip) else {
            return Verdict::Skip;
        };
        if self.settings.launch_count.is_some_and(|count| before >= count) {
            return Verdict::Done;
        }
        let Kernel { code_id, grid, block, shared_bytes, .. } = *kernel;
        let variant = hash((key, device, code_id, grid, block, shared_bytes));
        let turn = turns.entry(variant).or_default();
        *turn += 1;
        Verdict::Count { variant, turn: *turn - 1 }
    }

    /// This is the one place where the probe demangles: the filter is about the name in the trace,
    /// and must answer before the kernel runs. It happens once for each name.
    fn admits(&self, name: &str, has_skipped_collective: &mut bool) -> bool {
        let is_in_name = |pattern: &Regex| pattern.is_match(&self.naming.spell(name));
        let is_named = self.name.as_ref().is_none_or(is_in_name)
            && !self.not_name.as_ref().is_some_and(is_in_name);
        let is_collective = is_named && COLLECTIVES.iter().any(|part| name.contains(part));
        if is_collective && !std::mem::replace(has_skipped_collective, true) {
            warn(format_args!(
                "collective kernels such as {} are timed but not counted: they wait for each \
                 other, and would hang if run one at a time",
                name.escape_debug()
            ));
        }
        is_named && !is_collective
    }
}

fn follow_range(pattern: &Regex, event: &Event, matches: &mut u64) {
    if event.phase == Phase::Enter {
        *matches = pattern.is_match(&String::from_utf8_lossy(event.name())).into();
    }
    if *matches != 0 {
        let step = if event.phase == Phase::Enter { 1 } else { usize::MAX };
        match MarkerOperation(event.operation) {
            MarkerOperation::PUSH_POP => PUSHED.set(PUSHED.get().wrapping_add(step)),
            _ => _ = STARTED.fetch_add(step, Relaxed),
        }
    }
}
