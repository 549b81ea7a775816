//! `--stacks`.

use std::fs::{self, File};
use std::process::Command;
use std::time::SystemTime;

use wavetap_testbed::{AmdMachine, needs, stdout_of};

use crate::Scenes;
use crate::profiled::{Job, Run, workload};

/// The distinct stacks of the rows, each as its frames.
fn stacks(run: &Run, rows: &str) -> Vec<Vec<String>> {
    let sql =
        format!("select distinct replace(replace(stack, char(10), '|'), ',', '') from {rows}");
    run.rows(&sql).iter().map(|row| row.split('|').map(str::to_owned).collect()).collect()
}

/// `FUNCTION (FILE:LINE)` for the one line of a workload that holds `code`.
fn frame(function: &str, file: &str, code: &str) -> String {
    let source = fs::read_to_string(workload("origins").join(file)).unwrap();
    let line = source.lines().position(|line| line.contains(code)).unwrap() + 1;
    format!("{function} ({file}:{line})")
}

fn from_main(stack: &[String]) -> Vec<&str> {
    let is_ours = |frame: &&String| frame.contains("(scenes.c:") || frame.contains("(setup.h:");
    stack.iter().filter(is_ours).map(String::as_str).collect()
}

fn check_calls(run: &Run) {
    let at = |function, code| frame(function, "scenes.c", code);
    let [kernel] = &stacks(run, "kernels")[..] else { panic!() };
    let expected = [
        at("main", "caller(), meet"),
        at("caller", "    inlined();"),
        at("inlined", "void inlined(void)"),
        at("launch_number", "clEnqueueNDRangeKernel"),
    ];
    assert_eq!(from_main(kernel), expected);
    assert!(kernel[0].starts_with("_start (scenes)"), "{kernel:?}");
    assert!(kernel.iter().all(|frame| !frame.contains("wavetap")), "{kernel:?}");
    let [allocation] = &stacks(run, "allocations where bytes = 77")[..] else { panic!() };
    assert_eq!(from_main(allocation)[1], at("caller", "    buffer_of(77);"));
}

#[test]
fn native_stacks_have_lines_and_inlined_functions() {
    let Some(scenes) = Scenes::new(&[]) else { return };
    stdout_of(&mut scenes.record(&["--stacks"], "calls"));
    check_calls(&scenes.run);
}

#[test]
fn stacks_get_their_symbols_after_a_kill_but_not_from_a_rebuilt_file() {
    let Some(scenes) = Scenes::new(&[]) else { return };
    let (run, mut job) = (&scenes.run, Job::start(&mut scenes.record(&["--stacks"], "calls")));
    job.wait_at("called");
    run.wait_for_rows("select count(*) from kernels", &["1"]);
    job.recorder.kill().unwrap();
    stdout_of(Command::new("kill").arg("-9").args(run.rows("select distinct pid from kernels")));
    job.recorder.wait().unwrap();
    check_calls(run);

    File::open(&scenes.built).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let [kernel] = &stacks(run, "kernels")[..] else { panic!() };
    let ours: Vec<_> = kernel.iter().filter(|frame| frame.contains("(scenes")).collect();
    assert!(ours.len() >= 3 && ours.iter().all(|frame| frame.starts_with("0x")), "{kernel:?}");
}

#[test]
fn python_frames_come_before_the_native_ones_inside_them() {
    let (Some(python), Some(torch)) = (needs::python(), needs::torch()) else { return };
    let Some(scenes) = Scenes::new(&["-shared"]) else { return };
    // Two releases, as a rule. The variable adds others.
    let more = std::env::var_os("WAVETAP_TEST_PYTHONS").unwrap_or_default();
    let more = std::env::split_paths(&more).filter(|path| path.is_absolute());
    for interpreter in [python.path(), torch.path()].into_iter().chain(more) {
        let (run, script) = (Run::new(), workload("origins/frames.py"));
        let mut command = run.record(&["--stacks", "--torch"], &interpreter);
        stdout_of(command.arg(&script).arg(&scenes.built).envs(scenes.opencl.environment()));

        let folder = format!("{}/", script.parent().unwrap().display());
        let of = |number: u32| {
            let all = stacks(&run, &format!("kernels where grid_x = {number}"));
            let [stack] = &all[..] else { panic!("{interpreter:?}: {all:?}") };
            // Names have their class from Python 3.11 on.
            let plain = |frame: &String| frame.replace(&folder, "").replace("Layer.", "");
            stack.iter().map(plain).collect::<Vec<_>>()
        };
        let at = |function, code| frame(function, "frames.py", code);
        let launch = at("launch", "scenes.launch_number");
        for (number, code) in [(1, "launch(1)"), (2, "launch(2)")] {
            let (outer, stack) =
                ([at("<module>", "    Layer()"), at("__init__", "list(")], of(number));
            assert_eq!(stack[..2], outer, "{interpreter:?}");
            assert_eq!(stack[2..4], [at("générateur", code), launch.clone()], "{interpreter:?}");
            assert!(from_main(&stack[4..])[0].starts_with("launch_number"), "{stack:?}");
            assert!(stack.iter().all(|frame| !frame.contains("PyEval")), "{stack:?}");
        }
        assert!(of(3)[0].contains("threading.py") && of(3).contains(&launch), "{:?}", of(3));
        assert_eq!(of(4)[..2], ["…".into(), at("recurse", "recurse(depth - 1)")]);
        assert_eq!(of(4)[128], launch);
        assert_eq!(run.rows("select runtime from runtime_inits where runtime = 'python'").len(), 1);
    }
}

#[test]
fn a_hip_kernel_has_the_stack_of_its_launch_or_its_capture() {
    let Some(amd) = needs::amd() else { return };
    let (machine, run) = (AmdMachine::new(amd, &AmdMachine::ARCHITECTURES[..1]), Run::new());
    let mut command = run.record(&["--stacks"], amd.hip_program("origins"));
    machine.host(&mut command);
    stdout_of(&mut command);
    for (name, caller) in [("attend", "attention ("), ("forked", "main (")] {
        let [stack] = &stacks(&run, &format!("kernels where name like '{name}%'"))[..] else {
            panic!()
        };
        assert!(stack.iter().any(|frame| frame.starts_with(caller)), "{stack:?}");
        assert!(stack.last().unwrap().ends_with("(origins)"), "{stack:?}");
    }
}
