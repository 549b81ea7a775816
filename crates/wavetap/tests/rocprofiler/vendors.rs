//! The GPU kit's tool, on devices that are not AMD's.

use std::process::Command;

use wavetap_testbed::{needs, stdout_of};

use crate::profiled::cuda;
use crate::{Printed, Sdk};

fn printed(sdk: &Sdk, command: &mut Command, counter: &str) -> Printed {
    Printed::by(
        command.env("ROCP_TOOL_LIBRARIES", sdk.tool("gpu/c_tool.c")).env("C_TOOL_COUNTER", counter),
    )
}

#[test]
fn opencl_has_kernels_and_copies_and_says_that_it_has_no_counters() {
    let (Some(sdk), Some(opencl)) = (Sdk::install(), needs::opencl()) else { return };
    let program = sdk.run.compile(sdk.cc, "opencl/work.c", "work", &["-fPIE", "-pie", "-lOpenCL"]);
    let printed = printed(&sdk, sdk.run.record(&[], program).envs(opencl.environment()), "any");
    assert_eq!(printed.starting("agent"), ["1 agent cpu", "1 agent gpu"]);
    let kernels =
        ["1 kernel add 0/1", "1 kernel add 1/1", "100 kernel add 1024/64", "1 kernel tile 32/8"];
    assert_eq!(printed.starting("kernel"), kernels);
    printed.has(&["1 copy cpu>gpu 4096", "1 copy gpu>cpu 2048", "1 copy gpu>gpu 100"]);
    let copies = sdk.run.rows("select count(*) from copies where direction != 'memset'");
    assert_eq!([printed.starting("copy").len().to_string()], copies[..]);
    printed.has(&["1 uncounted ROCPROFILER_STATUS_ERROR_AGENT_ARCH_NOT_SUPPORTED"]);
}

#[test]
fn a_tool_that_a_marker_started_finds_a_later_agent() {
    let (Some(sdk), Some(opencl)) = (Sdk::install(), needs::opencl()) else { return };
    let program =
        sdk.run.compile(sdk.cc, "opencl/faults.c", "faults", &["-fPIE", "-pie", "-lOpenCL"]);
    let mut record = sdk.run.record(&[], program);
    let printed =
        printed(&sdk, record.args(["small_grid", "mended"]).envs(opencl.environment()), "any");
    assert_eq!(printed.starting("agent"), ["1 agent cpu", "1 agent gpu"]);
    assert!(!printed.starting("kernel").is_empty());
}

#[test]
fn cuda_has_kernels_copies_and_counters() {
    let (Some(sdk), Some(run)) = (Sdk::install(), cuda::prepared()) else { return };
    let steps = "upload::4096 launch:abc:3 graph:node:5 launch:at_exit:1";
    let printed = printed(&sdk, &mut cuda::record(&run, &[], steps), "sm__a.sum");
    // On the stand-in, a kernel's value is the length of its name.
    let expected = [
        "1 agent cpu",
        "1 agent gpu",
        "1 copy cpu>gpu 4096",
        "3 counted abc 128 3",
        "1 counted at_exit 128 7",
        "3 kernel abc 128/32",
        "1 kernel at_exit 128/32",
        "5 kernel node 128/32",
    ];
    assert_eq!(printed.starting(""), expected);
    assert_eq!(run.rows("select count(end_ns) from kernels"), ["9"]);
}

#[test]
fn the_samples_that_an_nvidia_device_takes_add_up() {
    let (Some(sdk), Some(run)) = (Sdk::install(), cuda::prepared()) else { return };
    let mut command = cuda::record(&run, &[], "sample::0 sample::1 sample::2");
    command.env("ROCP_TOOL_LIBRARIES", sdk.tool("rocprofiler/counters.c"));
    let printed = stdout_of(command.env("COUNTER", "sm__a.sum").env("SAMPLE", "1"));
    let [first, second] = ["1 sm__a.sum[0] ", "2 sm__a.sum[0] "].map(|start| {
        let value = printed.lines().find_map(|line| line.strip_prefix(start));
        value.expect(&printed).parse::<u64>().unwrap()
    });
    // Each reading of the stand-in brings samples of 1, and there may be readings in between.
    assert!(100 <= first && first < second, "{printed}");
    assert!(printed.contains(&format!("2 doubled {}\n", 2 * second)), "{printed}");
}
