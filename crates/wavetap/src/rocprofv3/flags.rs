//! Every option of rocprofv3. The command line, job files and variables all go by this table.

use clap::{Arg, ArgAction};

/// An option.
#[derive(Debug)]
pub(super) struct Flag {
    /// The long flag; with underscores, the key in a job file.
    pub(super) name: &'static str,
    short: Option<char>,
    alias: Option<&'static str>,
    /// What follows `ROCPROF_` in the variable that takes the same values.
    pub(super) variable: Option<&'static str>,
    pub(super) takes: Takes,
    /// For `--help`; empty to stay out of it.
    help: &'static str,
}

/// The values of an option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Takes {
    Switch,
    Number,
    Text,
    Texts,
    Choice(&'static [&'static str]),
    Choices(&'static [&'static str]),
    /// Names of counters. On the command line each use is a pass.
    Counters,
    /// Lists of counters, which only a job file or a variable can give.
    Groups,
    /// It belongs to something that wavetap lacks, and can only be switched off.
    Lacking(&'static Lack),
}

/// What wavetap cannot do, and the next step.
#[derive(Debug, PartialEq)]
pub(super) struct Lack {
    pub(super) what: &'static str,
    pub(super) instead: &'static str,
}

const REMOVE: &str = "Leave it out, or use AMD's rocprofv3 for this run.";
pub(super) const PC_SAMPLING: Lack = Lack {
    what: "PC sampling",
    instead: "Sample with AMD's rocprofv3; `wavetap import` reads its files.",
};
pub(super) const SPM: Lack = Lack {
    what: "streaming performance monitor",
    instead: "For counters over time, use `wavetap record --sample-counters`.",
};
const ATTACH: Lack = Lack {
    what: "way to attach to a running process",
    instead: "Start it with `wavetap record --start-paused`, and then use `wavetap start`.",
};
const THREAD_TRACE: Lack = Lack { what: "thread trace", instead: REMOVE };
const KFD: Lack = Lack { what: "trace of the kernel driver's events", instead: REMOVE };
const LIBRARY: Lack = Lack { what: "trace of that library", instead: REMOVE };
const HIP_OBJECTS: Lack = Lack {
    what: "separate trace of HIP's graphs and events",
    instead: "--hip-trace has their calls, and --kernel-trace the kernels of graphs.",
};
const BENCHMARK: Lack = Lack { what: "benchmark mode", instead: REMOVE };

const fn flag(name: &'static str, takes: Takes, help: &'static str) -> Flag {
    Flag { name, short: None, alias: None, variable: None, takes, help }
}

const fn switch(name: &'static str, help: &'static str) -> Flag {
    flag(name, Takes::Switch, help)
}

const fn lacking(name: &'static str, lack: &'static Lack) -> Flag {
    flag(name, Takes::Lacking(lack), "")
}

const FORMATS: &[&str] = &["csv", "json", "pftrace", "otf2", "rocpd"];
const LEVELS: &[&str] = &["fatal", "error", "warning", "info", "trace", "env", "config"];
const PERIOD_UNITS: &[&str] = &["hour", "min", "sec", "msec", "usec", "nsec"];
const SUMMARY_UNITS: &[&str] = &["sec", "msec", "usec", "nsec"];
const AGENT_INDICES: &[&str] = &["absolute", "relative", "type-relative"];

use Takes::{Choice, Choices, Counters, Groups, Number, Text, Texts};

/// By their heading in `--help`.
#[rustfmt::skip]
const SECTIONS: &[(&str, &[Flag])] = &[
    ("Input and output", &[
        flag("input", Text, "A job file: .txt, .yaml, .yml or .json").short('i'),
        flag("output-file", Text, "What file names begin with [default: %hostname%/%pid%]")
            .short('o').variable("OUTPUT_FILE_NAME"),
        flag("output-directory", Text, "The folder for the files [default: .]")
            .short('d').variable("OUTPUT_PATH"),
        flag("output-format", Choices(FORMATS), "Any of csv json pftrace otf2 rocpd [default: rocpd]")
            .short('f').variable("OUTPUT_FORMAT"),
        switch("output-config", "Also write the options to PREFIX_config.json")
            .variable("OUTPUT_CONFIG_FILE"),
        flag("minimum-output-data", Number, "Write nothing for a process with less data, in KB"),
        flag("agent-index", Choice(AGENT_INDICES), "absolute, relative (default) or type-relative")
            .short('A').variable("AGENT_INDEX"),
        switch("group-by-queue", "Give Perfetto a track for each queue, not each stream")
            .variable("GROUP_BY_QUEUE"),
        flag("log-level", Choice(LEVELS), "info or trace reports runtimes; env or config, options")
            .variable("LOG_LEVEL"),
    ]),
    ("Tracing", &[
        switch("sys-trace", "All below but Kokkos").short('s'),
        switch("runtime-trace", "The same without HSA and HIP's compiler calls").short('r'),
        switch("kernel-trace", "Kernels").variable("KERNEL_TRACE"),
        switch("memory-copy-trace", "Copies").variable("MEMORY_COPY_TRACE"),
        switch("memory-allocation-trace", "Allocations").variable("MEMORY_ALLOCATION_TRACE"),
        switch("scratch-memory-trace", "Scratch memory").variable("SCRATCH_MEMORY_TRACE"),
        switch("marker-trace", "ROCTx and NVTX").variable("MARKER_API_TRACE"),
        switch("hip-trace", "Both kinds of HIP call"),
        switch("hip-runtime-trace", "hip*, and the calls of CUDA and OpenCL")
            .variable("HIP_RUNTIME_API_TRACE"),
        switch("hip-compiler-trace", "__hip*").variable("HIP_COMPILER_API_TRACE"),
        switch("hsa-trace", "All four kinds of HSA call"),
        switch("hsa-core-trace", "hsa_*").variable("HSA_CORE_API_TRACE"),
        switch("hsa-amd-trace", "hsa_amd_*").variable("HSA_AMD_EXT_API_TRACE"),
        switch("hsa-image-trace", "hsa_ext_image_*").variable("HSA_IMAGE_EXT_API_TRACE"),
        switch("hsa-finalizer-trace", "hsa_ext_program_*").variable("HSA_FINALIZER_EXT_API_TRACE"),
        switch("rccl-trace", "RCCL's calls").variable("RCCL_API_TRACE"),
        switch("rocdecode-trace", "rocDecode's calls").variable("ROCDECODE_API_TRACE"),
        switch("rocjpeg-trace", "rocJPEG's calls").variable("ROCJPEG_API_TRACE"),
        switch("kokkos-trace", "Kokkos's labels, as markers and as names of kernels"),
    ]),
    ("Counters", &[
        flag("pmc", Counters, "Count these for each kernel; each use is one run of the program")
            .variable("COUNTERS"),
        flag("pmc-groups", Groups, "").variable("COUNTER_GROUPS"),
        flag("pmc-group-interval", Number, "").variable("COUNTER_GROUPS_INTERVAL"),
        flag("extra-counters", Text, "A file of further counters, in ROCm's YAML").short('E'),
        flag("kernel-include-regex", Text, "Count only kernels whose name has a match")
            .variable("KERNEL_FILTER_INCLUDE_REGEX"),
        flag("kernel-exclude-regex", Text, "Count no kernel whose name has a match")
            .variable("KERNEL_FILTER_EXCLUDE_REGEX"),
        flag("kernel-iteration-range", Texts, "Count these launches of each kernel, as in [1,3-5]")
            .variable("KERNEL_FILTER_RANGE"),
        switch("list-avail", "List the counters, and run nothing").short('L'),
    ]),
    ("Statistics", &[
        switch("stats", "Write statistics by name, with csv and json").variable("STATS"),
        switch("summary", "Print one table of all domains").short('S').variable("STATS_SUMMARY"),
        switch("summary-per-domain", "Print a table for each domain")
            .short('D').variable("STATS_SUMMARY_PER_DOMAIN"),
        flag("summary-groups", Texts, "Print a table of the domains that each pattern matches"),
        flag("summary-output-file", Text, "stderr (default), stdout, or NAME for PREFIX_NAME.txt")
            .variable("STATS_SUMMARY_OUTPUT"),
        flag("summary-units", Choice(SUMMARY_UNITS), "sec, msec, usec or nsec (default)")
            .short('u').variable("STATS_SUMMARY_UNITS"),
    ]),
    ("Names of kernels", &[
        switch("mangled-kernels", "Do not demangle").short('M'),
        switch("truncate-kernels", "Keep only the function's own name")
            .short('T').variable("TRUNCATE_KERNELS"),
        switch("kernel-rename", "Use the name of the range around the launch")
            .variable("KERNEL_RENAME"),
    ]),
    ("When and where to record", &[
        flag("collection-period", Texts, "DELAY:DURATION:REPEAT, in turn; 0 repeats for ever")
            .short('P'),
        flag("collection-period-unit", Choice(PERIOD_UNITS), "hour min sec (default) msec usec nsec"),
        switch("selected-regions", "Record nothing until roctxProfilerResume")
            .variable("SELECTED_REGIONS"),
        switch("selected-regions-ref-count", "Let resumes and pauses nest")
            .variable("SELECTED_REGIONS_REF_COUNT"),
        flag("profile-mpi-ranks", Texts, "Record only these ranks, as in 0-3,8").variable("MPI_RANKS"),
        flag("mpi-world-rank-variable", Text, "The variable that holds the rank"),
        flag("mpi-world-size-variable", Text, "The variable that holds the number of ranks"),
    ]),
    ("Environment", &[
        flag("preload", Texts, "Put these libraries first in LD_PRELOAD").variable("PRELOAD"),
        flag("rocm-root", Text, "The ROCm whose counter definitions to use"),
        switch("echo", "Print the command, and run nothing"),
    ]),
    // What these are for holds without them.
    ("", &[
        flag("perfetto-backend", Choice(&["inprocess", "system"]), "").variable("PERFETTO_BACKEND"),
        flag("perfetto-buffer-size", Number, "").variable("PERFETTO_BUFFER_SIZE_KB"),
        flag("perfetto-buffer-fill-policy", Choice(&["discard", "ring_buffer"]), "")
            .variable("PERFETTO_BUFFER_FILL_POLICY"),
        flag("perfetto-shmem-size-hint", Number, "").variable("PERFETTO_SHMEM_SIZE_HINT_KB"),
        switch("disable-signal-handlers", ""),
        switch("process-sync", "").variable("PROCESS_SYNC"),
        flag("sdk-version", Text, ""),
        flag("sdk-soversion", Number, ""),
        switch("readlink", ""),
        switch("realpath", ""),
        switch("suppress-marker-preload", ""),
    ]),
    ("", &[
        lacking("pc-sampling-beta-enabled", &PC_SAMPLING),
        lacking("pc-sampling-unit", &PC_SAMPLING).variable("PC_SAMPLING_UNIT"),
        lacking("pc-sampling-method", &PC_SAMPLING).variable("PC_SAMPLING_METHOD"),
        lacking("pc-sampling-interval", &PC_SAMPLING).variable("PC_SAMPLING_INTERVAL"),
        lacking("advanced-thread-trace", &THREAD_TRACE).alias("att").variable("ADVANCED_THREAD_TRACE"),
        lacking("att-library-path", &THREAD_TRACE),
        lacking("att-target-cu", &THREAD_TRACE),
        lacking("att-simd-select", &THREAD_TRACE),
        lacking("att-buffer-size", &THREAD_TRACE),
        lacking("att-shader-engine-mask", &THREAD_TRACE),
        lacking("att-gpu-index", &THREAD_TRACE),
        lacking("att-perfcounters", &THREAD_TRACE),
        lacking("att-perfcounter-ctrl", &THREAD_TRACE),
        lacking("att-perfcounter-target-only", &THREAD_TRACE),
        lacking("att-activity", &THREAD_TRACE),
        lacking("att-serialize-all", &THREAD_TRACE),
        lacking("att-consecutive-kernels", &THREAD_TRACE),
        lacking("spm", &SPM),
        lacking("spm-beta-enabled", &SPM),
        lacking("spm-sample-interval", &SPM),
        lacking("spm-sample-interval-unit", &SPM),
        lacking("attach", &ATTACH).short('p').alias("pid"),
        lacking("attach-duration-msec", &ATTACH),
        lacking("attach-children", &ATTACH),
        lacking("attach-sync-output", &ATTACH),
        lacking("kfd-trace", &KFD),
        lacking("kfd-page-migration-trace", &KFD).variable("KFD_PAGE_MIGRATION_TRACE"),
        lacking("kfd-page-mapping-trace", &KFD).variable("KFD_PAGE_MAPPING_TRACE"),
        lacking("kfd-queue-trace", &KFD).variable("KFD_QUEUE_TRACE"),
        lacking("kfd-dropped-events-trace", &KFD).variable("KFD_DROPPED_EVENTS_TRACE"),
        lacking("ompt-trace", &LIBRARY).variable("OMPT_TRACE"),
        lacking("hipfile-trace", &LIBRARY),
        lacking("rocshmem-trace", &LIBRARY),
        lacking("hip-graph-trace", &HIP_OBJECTS),
        lacking("hip-event-trace", &HIP_OBJECTS),
        lacking("benchmark-mode", &BENCHMARK).variable("BENCHMARK_MODE"),
    ]),
];

impl Flag {
    const fn short(self, short: char) -> Self {
        Self { short: Some(short), ..self }
    }

    const fn alias(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    const fn variable(self, variable: &'static str) -> Self {
        Self { variable: Some(variable), ..self }
    }

    pub(super) fn all() -> impl Iterator<Item = &'static Self> {
        SECTIONS.iter().flat_map(|(_, flags)| *flags)
    }

    pub(super) fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|flag| flag.name == name || flag.alias == Some(name))
    }

    /// How messages call it.
    pub(super) fn spelled(&self) -> String {
        let alias = self.alias.map(|alias| format!(" (--{alias})")).unwrap_or_default();
        format!("--{}{alias}", self.name)
    }

    /// Those of the command line. Their values are checked later, with all the others.
    pub(super) fn arguments() -> impl Iterator<Item = Arg> {
        let of_section = |&(heading, flags): &(&'static str, &'static [Self])| {
            let flags = flags.iter().filter(|flag| !flag.name.starts_with("pmc-group"));
            flags.map(move |flag| flag.argument().help_heading(heading))
        };
        SECTIONS.iter().flat_map(of_section)
    }

    fn argument(&self) -> Arg {
        let argument = Arg::new(self.name).long(self.name).short(self.short).alias(self.alias);
        let argument = argument.help(self.help).hide(self.help.is_empty()).value_name("VALUE");
        match self.takes {
            Takes::Switch => {
                argument.num_args(0..=1).default_missing_value("on").value_name("BOOL")
            }
            Takes::Lacking(_) => argument.num_args(0..).default_missing_value("on"),
            Number | Text | Choice(_) => argument,
            Texts | Choices(_) => argument.num_args(1..),
            Counters | Groups => {
                argument.num_args(1..).action(ArgAction::Append).value_name("NAME")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_each_flag_and_says_which_are_missing() {
        let manual = include_str!("../../../../docs/migration.md");
        for flag in Flag::all() {
            let spellings =
                [format!("`--{}`", flag.name), format!("`{}`", flag.name.replace('-', "_"))];
            let has_it = |cells: &Vec<&str>| spellings.iter().any(|it| cells[1].contains(it));
            let rows = manual.lines().map(|line| line.split('|').collect::<Vec<_>>());
            let cells = rows.filter(|cells| cells.len() == 5).find(has_it).expect(flag.name);
            let is_lacking = matches!(flag.takes, Takes::Lacking(_));
            assert_eq!(cells[3].starts_with(" Missing"), is_lacking, "{}", flag.name);
        }
    }
}
