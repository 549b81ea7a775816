//! Each service, on AMD's real runtimes over the stand-in for their driver.

use std::ffi::OsStr;
use std::process::Command;

use wavetap_testbed::{Amd, AmdMachine, needs, repository, stdout_of};

use crate::profiled::text;
use crate::{Printed, Sdk};

struct Bed {
    sdk: Sdk,
    amd: Amd,
    machine: AmdMachine,
}

impl Bed {
    fn new() -> Option<Self> {
        let amd = needs::amd()?;
        Some(Self { sdk: Sdk::install()?, amd, machine: AmdMachine::new(amd, &["gfx942"]) })
    }

    fn record(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.sdk.run.record(&["--force"], program);
        self.machine.host(&mut command);
        command
    }

    /// The tour under a tool, by the two ways in: tables as AMD's own builds offer them, and
    /// callbacks.
    fn tours(&self, tool: &str) -> [Command; 2] {
        let tool = self.sdk.tool(tool);
        let [mut by_tables, by_callbacks] = [(); 2].map(|()| {
            let mut command = self.record(self.amd.hip_program("tour"));
            command.arg(self.amd.hip_module("module")).env("ROCP_TOOL_LIBRARIES", &tool);
            command
        });
        let register = self.amd.double("register", "libregister.so");
        let preload = format!("{}:{}", text(&self.amd.driver()), text(&register));
        by_tables.env("LD_PRELOAD", preload).env("HSA_TOOLS_LIB", register);
        [by_tables, by_callbacks]
    }

    /// For each work-group, the double of aqlprofile counts 1000 × E + S in sample S of event E.
    fn count(&self, program: &str, tool: &str) -> Option<Command> {
        let double = self.amd.double("aqlprofile", "libhsa-amd-aqlprofile64.so");
        let libraries = format!("{}:{}", text(&self.amd.libraries()), text(double.parent()?));
        let mut command = self.record(self.amd.hip_program(program));
        command.env("ROCPROFILER_METRICS_PATH", needs::shared_data()?.join("counters/definitions"));
        command.env("LD_LIBRARY_PATH", libraries).env("ROCP_TOOL_LIBRARIES", self.sdk.tool(tool));
        Some(command)
    }
}

/// `SQ_WAVES` is event 4 with 32 samples, and `TCC_HIT` event 17 with 128.
const WAVES: u64 = 32 * 4000 + 31 * 32 / 2;
const HITS: u64 = 128 * 17_000 + 127 * 128 / 2;

#[test]
fn callbacks_tell_of_calls_code_and_work() {
    let Some(bed) = Bed::new() else { return };
    for mut tour in bed.tours("rocprofiler/callbacks.c") {
        // An external id is the length of the name of the range around the event.
        Printed::by(&mut tour).has(&[
            "1 =RUNTIME_INITIALIZATION_HSA instance=0 #0",
            "1 =RUNTIME_INITIALIZATION_HIP instance=0 #0",
            "1 =RUNTIME_INITIALIZATION_MARKER instance=0 #0",
            "1 >hipGetDeviceCount count=int * #0",
            "1 <hipGetDeviceCount count=1 #0",
            "1 >roctxRangePushA message=tiles #7",
            "1 <roctxThreadRangeA message=tiles #7",
            "1 >CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER _Z5tiledPf.kd group=1024 #0",
            "1 <CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER from_module.kd group=0 #0",
            "3 >KERNEL_DISPATCH_ENQUEUE _Z5tiledPf.kd #5",
            "3 <KERNEL_DISPATCH_ENQUEUE _Z5tiledPf.kd #5",
            "3 =KERNEL_DISPATCH_COMPLETE _Z5tiledPf.kd #5",
            "5 =KERNEL_DISPATCH_COMPLETE from_module.kd #6",
            "1 <MEMORY_COPY_HOST_TO_DEVICE 4194304 #6",
            "1 <MEMORY_COPY_DEVICE_TO_HOST 4194304 #6",
            "2 <MEMORY_ALLOCATION_ALLOCATE 4194304 #6",
            "2 <MEMORY_ALLOCATION_FREE 4194304 #6",
            "1 =HIP_STREAM_CREATE 2 #0",
            "20 >HIP_STREAM_SET 2 #3",
        ]);
        assert_eq!(bed.sdk.run.rows("select count(end_ns) from kernels"), ["46"]);
    }
}

#[test]
fn callbacks_tell_of_scratch_memory_and_of_the_other_libraries() {
    let Some(bed) = Bed::new() else { return };
    let tool = bed.sdk.tool("rocprofiler/callbacks.c");
    let printed = |program, arguments: &[&str]| {
        let mut command = bed.record(bed.amd.program(program));
        Printed::by(command.args(arguments).env("ROCP_TOOL_LIBRARIES", &tool))
    };
    let code = bed.amd.code_object("module", "gfx942");
    let scratch = ["1 <SCRATCH_MEMORY_ALLOC #0", "1 <SCRATCH_MEMORY_FREE #0"];
    printed("bare", &[text(&code), "signals"]).has(&scratch);
    printed("tables", &["rccl", "0"]).has(&[
        "1 =RUNTIME_INITIALIZATION_RCCL instance=0 #0",
        "1 <ncclSend sendbuff=const void * count=5 datatype=4 peer=1 comm=ncclComm_t stream=hipStream_t #0",
    ]);
    printed("tables", &["video"]).has(&[
        "1 <rocDecCreateBitstreamReader bs_reader_handle=RocdecBitstreamReader * input_file_path=film.mp4 #0",
        "1 <rocJpegStreamParse data=const unsigned char * length=9 jpeg_stream_handle=RocJpegStreamHandle #0",
    ]);
}

#[test]
fn the_agents_of_a_real_topology_are_listed_before_any_runtime() {
    let (Some(sdk), Some(data)) = (Sdk::install(), needs::shared_data()) else { return };
    let archive = data.join("kfd/sdk-test-topology.tar.gz");
    stdout_of(Command::new("tar").arg("xf").arg(archive).arg("-C").arg(sdk.run.path("")));
    let mut agents = Command::new(sdk.build("rocprofiler/agents.c", "agents", &[]));
    agents.env("ROCPROFILER_KFD_TOPOLOGY", sdk.run.path("sdk-test-topology"));
    let printed = Printed::by(agents.env("HIP_VISIBLE_DEVICES", "1"));
    printed.has(&[
        "1 cpu 0",
        "1 gpu 0 gfx906 units=60 wave=64 group=1024 hip=0",
        "1 gpu 1 gfx1102 units=28 wave=32 group=1024 hip=1",
    ]);
    assert_eq!(printed.starting("gpu").len(), 6);
}

#[test]
fn buffers_get_all_work_before_its_id_retires_even_at_exit() {
    let Some(bed) = Bed::new() else { return };
    for mut tour in bed.tours("rocprofiler/buffers.c") {
        Printed::by(tour.arg("leave")).has(&[
            "1 RUNTIME_INITIALIZATION_HIP",
            // Two of them are captured into the graph.
            "35 hipLaunchKernel",
            "46 KERNEL_DISPATCH_COMPLETE",
            "33 retired hipLaunchKernel with 1",
            "5 retired hipModuleLaunchKernel with 1",
            "4 retired hipGraphLaunch with 2",
            "1 hipModuleGetFunction function=hipFunction_t * module=hipModule_t kname=from_module",
            "1 MEMORY_COPY_HOST_TO_DEVICE 4194304",
            "2 MEMORY_ALLOCATION_FREE 4194304",
            "6 roctxRangePop",
            "6 retired roctxThreadRangeA with 1",
            "1 finalized",
        ]);
    }
}

#[test]
fn a_tool_wraps_functions_in_the_runtimes_own_tables() {
    let Some(bed) = Bed::new() else { return };
    let [mut tour, _] = bed.tours("rocprofiler/intercept.c");
    let printed = Printed::by(&mut tour);
    assert_eq!(printed.starting("table"), ["1 table HIP (runtime) 60303 0", "1 table HSA 60303 0"]);
    printed.has(&["1 1 devices", "3 freeze"]);
    assert_eq!(bed.sdk.run.rows("select count(*) from kernels where name = 'from_module'"), ["5"]);
}

#[test]
fn proton_profiles_kernels_under_a_recording_and_on_the_installation_alone() {
    let (Some(bed), Some(clients)) = (Bed::new(), needs::clients()) else { return };
    let mut alone = Command::new(clients.python());
    bed.machine.host(&mut alone);
    for mut command in [bed.record(clients.python()), alone] {
        clients
            .with_triton(&mut command)
            .env("TRITON_ROCPROFILER_SDK_LIB_PATH", bed.sdk.path("lib"));
        command.arg(repository().join("testbed/rocprofiler/proton.py"));
        command.arg(bed.amd.hip_module("module")).arg(bed.sdk.run.path("profile"));
        let expected =
            ["1 /ROOT/forward/attention/from_module 3 True", "1 /ROOT/forward/from_module 5 True"];
        assert_eq!(Printed::by(&mut command).starting(""), expected);
    }
    assert_eq!(bed.sdk.run.rows("select count(end_ns) from kernels"), ["9"]);
}

#[test]
fn kernels_are_counted_for_a_callback_and_for_a_buffer() {
    let Some(bed) = Bed::new() else { return };
    let Some(mut command) = bed.count("cases", "gpu/c_tool.c") else { return };
    let printed = Printed::by(command.arg("counted").env("C_TOOL_COUNTER", "SQ_WAVES"));
    let line = |n, groups| {
        format!("4 counted _Z8numberedILi{n}EEvv.kd {} {}", 64 * groups, groups * WAVES)
    };
    assert_eq!(printed.starting("counted"), [line(0, 10), line(1, 300)]);

    let Some(mut command) = bed.count("cases", "rocprofiler/counters.c") else { return };
    let printed = Printed::by(command.arg("counted").env("COUNTER", "TCC_HIT"));
    assert_eq!(
        printed.starting("axis"),
        ["1 axis 0 DIMENSION_XCC 8", "1 axis 1 DIMENSION_INSTANCE 16"]
    );
    let doubled = format!("4 10 doubled {}", 20 * HITS);
    printed.has(&["1 gfx942 with 304 units on node 1", "4 10 TCC_HIT[5][3] 170830", &doubled]);
    assert_eq!((printed.starting("10 ").len(), printed.starting("300 ").len()), (129, 0));
}

#[test]
fn samples_of_a_device_count_from_the_start_of_the_context() {
    let Some(bed) = Bed::new() else { return };
    let Some(mut command) = bed.count("sampled", "rocprofiler/counters.c") else { return };
    let printed = Printed::by(command.env("COUNTER", "OWN").env("SAMPLE", "1"));
    let [first, second] = [(1, 10), (2, 310)]
        .map(|(tag, groups)| format!("1 {tag} doubled {}", 2 * groups * (HITS + 128_000)));
    printed.has(&[&first, &second, "1 1 OWN[5][3] 180830"]);
}
