//! Where recorded work came from: marker paths, operators, stacks and CPU samples.

mod faults;
#[path = "../profiled/mod.rs"]
mod profiled;
mod python;
mod samples;
mod stacks;

use std::path::PathBuf;
use std::process::Command;

use profiled::Run;
use wavetap_testbed::{AmdMachine, OpenCl, needs, stdout_of};

const PATH: &str = "replace(marker_path, char(10), '/')";

/// A run with `scenes.c` built.
struct Scenes {
    run: Run,
    opencl: OpenCl,
    built: PathBuf,
}

impl Scenes {
    fn new(flags: &[&str]) -> Option<Self> {
        let (cc, opencl, run) = (needs::cc()?, needs::opencl()?, Run::new());
        let flags = [flags, &["-g", "-fPIC", "-Wno-unused-value", "-lOpenCL"]].concat();
        Some(Self { built: run.compile(cc, "origins/scenes.c", "scenes", &flags), run, opencl })
    }

    fn record(&self, options: &[&str], scene: &str) -> Command {
        let mut command = self.run.record(options, &self.built);
        command.arg(scene).envs(self.opencl.environment());
        command
    }
}

#[test]
fn work_has_the_path_of_its_thread_or_else_that_of_the_main_one() {
    let Some(scenes) = Scenes::new(&[]) else { return };
    stdout_of(&mut scenes.record(&[], "paths"));
    let kernels = format!(
        "select grid_x, {PATH}, replace(marker, char(10), '|'), attribution from kernels order by 1"
    );
    let expected = [
        "1,,,",
        "2,step,step,",
        "3,step/request/two lines,two|lines,",
        "4,step/two lines,two|lines,",
        "10,step/request/two lines,,inferred",
        "11,step/backward,,inferred",
        "12,own,own,",
        "13,step,,inferred",
        "14,,,",
    ];
    assert_eq!(scenes.run.rows(&kernels), expected);
    for (table, bytes) in [("copies", 4), ("allocations", 77)] {
        let sql = format!("select {PATH}, operator, stack from {table} where bytes = {bytes}");
        assert_eq!(scenes.run.rows(&sql), ["step/backward,,"]);
    }
}

#[test]
fn an_inferred_path_is_one_that_the_main_thread_really_had() {
    let Some(scenes) = Scenes::new(&[]) else { return };
    stdout_of(&mut scenes.record(&[], "race"));
    let real = ["a", "a/aaaaaaaaaaaaaaaaaaaaaaaa", "bbbbbbbbbbbb", "bbbbbbbbbbbb/b"];
    let seen = scenes.run.rows(&format!("select distinct {PATH} from kernels where {PATH} > ''"));
    assert!(seen.len() > 1 && seen.iter().all(|path| real.contains(&&**path)), "{seen:?}");
}

#[test]
fn opencl_allocations_that_fail_have_rows() {
    let Some(scenes) = Scenes::new(&[]) else { return };
    stdout_of(&mut scenes.record(&[], "refusals"));
    let refused = scenes.run.rows(
        "select c.name, memory, bytes >> 50, address, device is not null, marker_path
         from allocations join api_calls c using (correlation_id)
         where operation = 'fail' order by bytes",
    );
    assert_eq!(
        refused,
        ["clCreateBuffer,device,1,,1,too much", "clSVMAlloc,managed,2,,1,too much"]
    );
}

#[test]
fn hip_graphs_keep_a_capture_from_before_the_recording_and_refusals_have_rows() {
    let Some(amd) = needs::amd() else { return };
    let (machine, run) = (AmdMachine::new(amd, &AmdMachine::ARCHITECTURES[..1]), Run::new());
    let mut command = run.record(&["--capture-range", "roctx"], amd.hip_program("origins"));
    machine.host(&mut command);
    stdout_of(&mut command);

    let kernels = format!(
        "select substr(name, 1, 6), {PATH}, marker, attribution, count(*) from kernels
         group by 1, 2, 3, 4 order by 1"
    );
    let expected = [
        "__amd_,step/clear,clear,capture,3",
        "attend,step/attention,attention,capture,3",
        "forked,step,step,,2",
        "projec,step/mlp,mlp,capture,3",
    ];
    assert_eq!(run.rows(&kernels), expected);
    let refused = run.rows(
        "select c.name, memory, bytes >> 50, device is not null, marker_path
         from allocations left join api_calls c using (correlation_id) where operation = 'fail'",
    );
    assert_eq!(refused, ["hipMalloc,device,1,1,step"]);
}
