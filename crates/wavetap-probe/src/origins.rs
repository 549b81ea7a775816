//! Switches on what `--torch`, `--stacks` and `--cpu-sample` need inside the process.

use std::sync::OnceLock;

use wavetap_journal::Origins;

static WANTED: OnceLock<Origins> = OnceLock::new();

pub(crate) fn begin(wanted: Origins) {
    WANTED.get_or_init(|| wanted);
    if wanted.stacks {
        wavetap_stacks::prepare();
        wavetap_engine::record_stacks(wavetap_stacks::append_own);
    }
    if wanted.torch {
        wavetap_markers::python::watch();
    }
}

/// Finds a PyTorch that no interpreter has told us of, as in a C++ program.
pub(crate) fn first_runtime() {
    if WANTED.get().is_some_and(|wanted| wanted.torch) {
        wavetap_markers::torch::observe(0);
    }
}

/// A child that is sampled needs its place in the trace, even if it records nothing itself.
pub(crate) fn forked() {
    if WANTED.get().is_some_and(|wanted| wanted.cpu_sample_hz.is_some()) {
        crate::writers::process();
    }
}
