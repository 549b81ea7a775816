//! Records programs that annotate themselves with ROCTx and NVTX.

mod profiled;

use std::process::Command;

use profiled::{Run, text, workload};
use wavetap_testbed::{needs, stdout_of};

const COUNTS: &str = "select domain, kind, name, depth, count(*), count(end_ns) from markers
    group by 1, 2, 3, 4 order by 1, 2, 3, 4";
const RUNTIMES: &str = "select runtime, version, instance from runtime_inits";

fn assert_all_of_roctx(run: &Run) {
    let expected = [
        ",mark,,0,1,1",
        ",mark,mark,2,16000,16000",
        ",push_pop,,0,1,1",
        ",push_pop,inner 0,1,8000,8000",
        ",push_pop,inner 1,1,8000,8000",
        ",push_pop,outer,0,16000,16000",
        ",start_end,,0,1,1",
        ",start_end,handed over,0,8,8",
    ];
    assert_eq!(run.rows(COUNTS), expected);
    assert_eq!(run.rows(RUNTIMES), ["roctx,40100,0"]);
    // A range that another thread stopped belongs to the thread that started it, and outlasts it.
    let inside = "select count(*) from markers free join markers outer_ using (process, tid)
        where free.name = 'handed over' and outer_.name = 'outer'
            and free.start_ns <= outer_.start_ns and outer_.end_ns <= free.end_ns group by tid";
    assert_eq!(run.rows(inside), ["2000"; 8]);
}

#[test]
fn roctx_works_without_a_library() {
    let Some(cc) = needs::cc() else { return };
    let run = Run::new();
    let program = run.compile(cc, "markers/roctx.c", "program", &["-DALONE", "-fPIE", "-pie"]);
    stdout_of(&mut run.record(&["--api", "all"], program));

    assert_all_of_roctx(&run);
    let calls = run.rows("select name from api_calls where result = 0 order by start_ns");
    let expected = [
        "roctxGetThreadId",
        "roctxProfilerPause",
        "roctxProfilerResume",
        "roctxNameOsThread",
        "roctxNameHsaAgent",
        "roctxNameHipDevice",
        "roctxNameHipStream",
    ];
    assert_eq!(calls, expected);
}

#[test]
fn roctx_takes_the_place_of_a_library_with_versioned_symbols() {
    let Some(cc) = needs::cc() else { return };
    let run = Run::new();
    std::fs::write(run.path("versions"), "ROCTX_4.1 { global: roctx*; local: *; };").unwrap();
    let versions = format!("-Wl,--version-script={}", text(&run.path("versions")));
    let flags = ["-shared", "-fPIC", &versions];
    let library = run.compile(cc, "markers/roctx_stand_in.c", "libroctx64.so", &flags);
    let program = run.compile(cc, "markers/roctx.c", "program", &[text(&library)]);
    assert!(!Command::new(&program).status().unwrap().success(), "the stand-in aborts");
    stdout_of(&mut run.record(&[], program));

    assert_all_of_roctx(&run);
    assert_eq!(run.rows("select count(*) from api_calls"), ["0"]);
}

#[test]
fn nvtx_gives_every_form_with_each_release_of_the_headers() {
    let (Some(cc), Some(releases)) = (needs::cc(), needs::cuda_headers()) else { return };
    for release in releases {
        let run = Run::new();
        let compile = |output, flags: &[&str]| {
            let flags = [flags, &["-isystem", text(&release.include), "-ldl"]].concat();
            run.compile(cc, "markers/nvtx.c", output, &flags)
        };
        let library = compile("library.so", &["-DLIBRARY", "-shared", "-fPIC"]);
        stdout_of(&mut run.record(&[], compile("program", &[text(&library)])));

        let expected = [
            ",mark,,0,1,1",
            ",mark,mark a,0,1,1",
            ",mark,mark ex,0,1,1",
            ",mark,mark w,0,1,1",
            ",push_pop,push a,0,1,1",
            ",push_pop,push ex,2,1,1",
            ",push_pop,push w é🌊,1,1,1",
            ",start_end,start a,0,1,1",
            ",start_end,start ex,0,1,1",
            ",start_end,start w,0,1,1",
            "io,push_pop,library,1,1000,1000",
            "io,push_pop,read,0,1000,1000",
            "net,mark,between,1,1000,1000",
            "net,push_pop,send,1,1000,1000",
            "net,start_end,send,0,1,1",
        ];
        assert_eq!(run.rows(COUNTS), expected, "{}", release.version);
        assert_eq!(run.rows(RUNTIMES), ["nvtx,30000,0"]);
        // Each pop closed the range of its own domain, not the innermost one.
        let ends = "select name from markers
            where name in ('read', 'between', 'send') and kind != 'start_end' order by end_ns";
        assert_eq!(run.rows(ends), ["read", "between", "send"].repeat(1000));
    }
}

#[test]
fn nvtx_gives_exact_counts_from_python() {
    let Some(python) = needs::python() else { return };
    let run = Run::new();
    stdout_of(run.record(&[], python.path()).arg(workload("markers/annotate.py")));

    let expected = [
        ",push_pop,prefill,1,1000,1000",
        ",push_pop,step,0,1000,1000",
        ",start_end,request,0,4,4",
        "model,mark,token é,2,1000,1000",
        "model,push_pop,decode,1,1000,1000",
    ];
    assert_eq!(run.rows(COUNTS), expected);
    assert_eq!(run.rows("select count(distinct tid), min(runtime) from markers"), ["4,nvtx"]);
}

#[test]
fn nccl_payloads_fill_collectives() {
    let (Some(cc), Some([.., newest])) = (needs::cc(), needs::cuda_headers()) else { return };
    let record = |release: &str| {
        let (run, flags) = (Run::new(), [release, "-isystem", text(&newest.include), "-ldl"]);
        stdout_of(&mut run.record(&[], run.compile(cc, "ranks/payloads.c", "program", &flags)));
        // A range that ends with a payload ends all the same.
        let ranges = ["NCCL,push_pop,ncclCall,0,7,7", "NCCL,push_pop,ncclCommInit,0,4,4"];
        assert_eq!(run.rows(COUNTS), ranges);
        run.rows(
            "select ltrim(communicator, '0'), ranks, sequence, operation, bytes
             from collectives c join markers m using (process, tid)
             where time_ns between m.start_ns and m.end_ns order by c.correlation_id",
        )
    };
    let expected = [
        "a,8,1,all_reduce,4000",
        "a,8,,send,40",
        "a,8,2,all_gather,0",
        "b,,1,broadcast,16",
        "c,,1,all_reduce,8",
        "d,2,,all_reduce,2",
        "d,2,,all_reduce,2",
    ];
    assert_eq!(record("-DNEWEST"), expected);
    let nameless = expected.map(|row| format!(",,,{}", row.splitn(4, ',').last().unwrap()));
    assert_eq!(record("-DBEFORE_2_25"), nameless);
}
