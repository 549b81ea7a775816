//! `--torch`, on real interpreters and PyTorch for CPUs.

use std::fs;

use wavetap_testbed::{needs, stdout_of};

use crate::profiled::{Run, workload};
use crate::{PATH, Scenes};

#[test]
fn pytorch_names_kernels_with_no_change_to_the_script() {
    let (Some(torch), Some(scenes)) = (needs::torch(), Scenes::new(&["-shared"])) else { return };
    let run = &scenes.run;
    // As a launcher would start it, with a path of its own.
    let mut command = run.record(&["--torch"], "sh");
    command.args(["-c", r#"PYTHONPATH=. "$@"; exit $?"#, "sh"]).arg(torch.path());
    command.arg(workload("origins/model.py")).arg(&scenes.built).envs(scenes.opencl.environment());
    stdout_of(&mut command);

    let kernels =
        format!("select grid_x, {PATH}, marker, operator, attribution from kernels order by 1");
    let expected = [
        "1,step/forward,forward,test::launch,",
        "2,step/backward,,LayerBackward,inferred",
        "3,step/backward/hook,hook,test::launch,inferred",
        "4,,,test::launch,",
        "5,step/second,second,,",
        "6,step,step,test::launch,",
    ];
    assert_eq!(run.rows(&kernels), expected);

    let ranges = run.rows(
        "select name, depth, end_ns is not null from markers
         where runtime = 'torch' and domain is null order by start_ns",
    );
    let expected = "step,0,1 forward,1,1 backward,1,1 hook,0,1 first,1,1 second,2,1";
    assert_eq!(ranges.join(" "), format!("{expected} in the child,0,1"));
    let inside = |range: &str, condition: &str| {
        run.rows(&format!(
            "select m.runtime, m.domain, m.name from markers m join markers r using (process, tid)
             where r.name = '{range}' and m.start_ns > r.start_ns and m.end_ns < r.end_ns
             and {condition} order by m.start_ns"
        ))
    };
    let operators = inside("forward", "m.domain = 'operator' and m.depth = 2");
    let expected = ["aten::linear", "Layer", "aten::sum"].map(|it| format!("torch,operator,{it}"));
    assert_eq!(operators, expected);
    assert_eq!(inside("in the child", "m.domain = 'operator'"), ["torch,operator,aten::neg"]);
    let collections = inside("step", "m.name like '%2)'");
    assert!(collections.contains(&"python,gc,Python GC (generation 2)".into()), "{collections:?}");
    let versions =
        run.rows("select runtime, version / 10000 from runtime_inits where runtime > 'p'");
    assert!(["python,3", "torch,2"].iter().all(|it| versions.contains(&it.to_string())));
}

#[test]
fn an_interpreter_starts_as_it_does_unrecorded() {
    let Some(python) = needs::python() else { return };
    let script = "import gc, os, sys; gc.collect()
print(sys.path, os.environ.get('PYTHONPATH'), getattr(sys.modules.get('sitecustomize'), 'mine', 0))";
    for (flags, own) in [
        (&[][..], "mine = __file__; print('customised')"),
        (&["-X", "dev"], "raise ValueError('mine is broken')"),
        (&["-I"], "print('not on the path')"),
    ] {
        let run = Run::new();
        fs::write(run.path("sitecustomize.py"), own).unwrap();
        let commands =
            [std::process::Command::new(python.path()), run.record(&["--torch"], python.path())];
        let [plain, recorded] = commands.map(|mut command| {
            command.args(flags).args(["-c", script]).env("PYTHONPATH", run.path(""));
            let output = command.output().unwrap();
            assert!(output.status.success(), "{output:?}");
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap())
        });
        assert_eq!(plain[0], recorded[0]);
        assert!(recorded[1].starts_with(&plain[1]), "{}", recorded[1]);
        assert!(recorded[1].contains("--torch observed no PyTorch"), "{}", recorded[1]);
        let full = "select count(*) > 0 from markers where domain = 'gc' and name like '%2)'";
        assert_eq!(run.rows(full), ["1"]);
    }
}

#[test]
fn a_pytorch_with_another_interface_gets_a_note_and_the_rest_is_recorded() {
    let (Some(cc), Some(scenes)) = (needs::cc(), Scenes::new(&[])) else { return };
    let flags = ["-shared", "-fPIC", "-Wl,-soname,libtorch_cpu.so"];
    let library = scenes.run.compile(cc, "origins/other_torch.c", "libtorch_cpu.so", &flags);
    let output = scenes.record(&["--torch"], "paths").env("LD_PRELOAD", library).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && stderr.contains("--torch cannot observe"), "{stderr}");
    assert_eq!(String::from_utf8_lossy(&output.stdout), "removed 1\nremoved 2\n");
    assert_eq!(scenes.run.rows("select count(*) from kernels"), ["9"]);
}
