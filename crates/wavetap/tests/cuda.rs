//! The CUDA back end's logic, on a stand-in for the driver and CUPTI. The GPU kit checks it on
//! hardware.

#[path = "cuda/counters.rs"]
mod counters;
#[path = "cuda/honesty.rs"]
mod honesty;
mod profiled;

use profiled::Job;
use profiled::cuda::{prepared, record};
use wavetap_testbed::stdout_of;

const KERNELS: &str = "select name, count(*), count(end_ns) from kernels group by 1 order by 1";

#[test]
fn each_kernel_has_one_call_and_the_marker_around_it() {
    let Some(run) = prepared() else { return };
    let steps = "allocate::64 get push:step launch:_Z4tickv:30000 graph:node:25 graph:node:25 pop \
                 capture::1 launch:captured:25 capture::0 fork launch:last:1";
    stdout_of(&mut record(&run, &[], steps));

    let joined = "select k.name, k.marker, c.name, count(*), count(distinct k.graph_node)
        from kernels k join api_calls c using (process, correlation_id, tid)
        where c.start_ns <= k.start_ns group by 1, 2, 3 order by 1";
    let expected = [
        "last,,cudaLaunchKernel,1,0",
        "node,step,cudaGraphLaunch,50,25",
        "tick(),step,cudaLaunchKernel,30000,0",
    ];
    assert_eq!(run.rows(joined), expected);
    let calls = run.rows("select name, count(*) from api_calls group by 1 order by 1");
    assert_eq!(calls, ["cudaGraphLaunch,2", "cudaLaunchKernel,30026", "cudaMalloc,1"]);
    assert_eq!(
        run.rows("select runtime, version from runtime_inits order by 1"),
        ["cuda,130000", "roctx,40100"]
    );
    assert_eq!(
        run.rows("select operation, bytes, device is not null from allocations"),
        ["allocate,64,1"]
    );
}

#[test]
fn a_graph_keeps_a_capture_from_before_the_recording_and_a_refusal_has_a_row() {
    let Some(run) = prepared() else { return };
    let steps = "capture::1 launch:k:1 push:layer push:attention launch:k:2 pop launch:k:1 pop \
                 capture::0 push:instantiation instantiate pop \
                 profile::1 push:step graph:k:4 graph:k:4 refuse::999 pop";
    stdout_of(&mut record(&run, &["--capture-range", "cudaProfilerApi"], steps));
    let nodes = run.rows(
        "select graph_node, replace(marker_path, char(10), '/'), marker, attribution, count(*)
         from kernels group by 1, 2, 3, 4 order by 1",
    );
    let expected = [
        "0,step,step,,2",
        "1,step/layer/attention,attention,capture,2",
        "2,step/layer/attention,attention,capture,2",
        "3,step/layer,layer,capture,2",
    ];
    assert_eq!(nodes, expected);
    let refused = run.rows(
        "select operation, memory, bytes, device is not null, marker_path, name, result
         from allocations join api_calls using (correlation_id)",
    );
    assert_eq!(refused, ["fail,device,999,1,step,cudaMalloc,2"]);
}

#[test]
fn api_all_takes_the_getters() {
    let Some(run) = prepared() else { return };
    stdout_of(&mut record(&run, &["--api", "all"], "get launch:k:1"));
    assert_eq!(
        run.rows("select name from api_calls order by start_ns"),
        ["cudaGetDevice", "cudaLaunchKernel", "cuKernelGetName"]
    );
}

#[test]
fn a_long_kernel_and_the_work_behind_it_arrive_whole_when_it_ends() {
    let Some(run) = prepared() else { return };
    let steps = "spin:long flushed launch:short:3 flushes::3 synchronize meet:ended";
    let mut job = Job::start(&mut record(&run, &[], steps));
    job.wait_at("ended");
    run.wait_for_rows(KERNELS, &["long,1,1", "short,3,3"]);
    assert_eq!(job.finish(), 0);
    assert_eq!(run.rows("select count(correlation_id) from kernels"), ["4"]);
}

#[test]
fn work_that_never_finishes_or_is_never_reported_makes_the_trace_incomplete() {
    let losses = "select kind, count from losses";
    for (steps, kernels, lost) in [
        ("launch:done:2 spin:stuck", &["done,2,2", "stuck,1,0"][..], "kernel times,1"),
        ("launch:ours:2 take_over launch:theirs:5", &["ours,2,2"], "kernels,5"),
        ("launch:ours:2 lose_thread launch:lost:5 fail:refused", &["ours,2,2"], "kernels,5"),
        ("graph:ours:2 take_over graph:theirs:25 fail:refused", &["ours,2,2"], "kernels,25"),
        (
            "capture::1 beside:ours:2 take_over launch:captured:9 beside:theirs:3",
            &["ours,2,2"],
            "kernels,3",
        ),
        ("_exit", &[], "device work,"),
    ] {
        let Some(run) = prepared() else { return };
        assert_eq!(record(&run, &[], steps).output().unwrap().status.code(), Some(3), "{steps}");
        assert_eq!(run.rows(KERNELS), kernels);
        assert_eq!(run.rows(losses), [lost]);
    }
}

#[test]
fn a_pause_switches_the_records_of_kernels_off_and_keeps_allocations() {
    let Some(run) = prepared() else { return };
    let steps = "unhooked allocate::8 launch:paused:9 meet:a graph:first:4 meet:b \
                 unrecorded launch:paused:9 set::4 meet:c launch:second:2 meet:d launch:paused:9";
    let mut job = Job::start(&mut record(&run, &["--start-paused"], steps));
    for (place, verb) in [("a", "start"), ("b", "stop"), ("c", "start"), ("d", "stop")] {
        job.wait_at(place);
        run.wavetap(verb);
        job.go_on();
    }
    assert_eq!(job.finish(), 0);
    assert_eq!(run.rows(KERNELS), ["first,4,4", "second,2,2"]);
    assert_eq!(run.rows("select bytes from allocations"), ["8"]);
    assert_eq!(run.rows("select count(*) from copies"), ["0"]);
    assert_eq!(run.rows("select count(*), count(end_ns) from recording_spans"), ["2,2"]);
}

#[test]
fn a_pause_that_begins_during_a_launch_neither_crashes_nor_loses_its_thread() {
    // The second launch begins with the records off, and outlasts a whole span.
    for (before, meanwhile) in [("get", &[][..]), ("unrecorded", &["start", "stop"])] {
        let Some(run) = prepared() else { return };
        let steps = format!(
            "launch:first:2 meet:a {before} slowly:paused unrecorded meet:b launch:second:3"
        );
        let mut job = Job::start(&mut record(&run, &[], &steps));
        job.wait_at("a");
        run.wavetap("stop");
        job.go_on();
        job.wait_at("launching");
        for verb in meanwhile {
            run.wavetap(verb);
        }
        job.go_on();
        job.wait_at("b");
        run.wavetap("start");
        assert_eq!(job.finish(), 0);
        assert_eq!(run.rows(KERNELS), ["first,2,2", "second,3,3"]);
    }
}

#[test]
fn between_windows_even_allocations_are_left_out() {
    let Some(run) = prepared() else { return };
    let steps = "unhooked allocate::8 launch:paused:9 meet:a allocate::16 launch:on:2";
    let mut job = Job::start(&mut record(&run, &["--delay=1h", "--window=1s/60s"], steps));
    job.wait_at("a");
    run.wavetap("start");
    assert_eq!(job.finish(), 0);
    assert_eq!(run.rows(KERNELS), ["on,2,2"]);
    assert_eq!(run.rows("select bytes from allocations"), ["16"]);
}

#[test]
fn the_profiler_api_bounds_a_capture_range() {
    let Some(run) = prepared() else { return };
    let steps = "launch:before:5 profile::1 launch:inside:3 profile::0 launch:after:5";
    stdout_of(&mut record(&run, &["--capture-range", "cudaProfilerApi"], steps));
    assert_eq!(run.rows(KERNELS), ["inside,3,3"]);
}

#[test]
fn an_unusable_library_turns_off_cuda_alone() {
    for (variable, value, cause) in [
        ("WAVETAP_CUPTI", "/nonexistent/libcupti.so.13", "cannot be used"),
        ("STANDIN_CUPTI", "17", "is not CUPTI 12 or 13"),
        ("STANDIN_DRIVER", "11080", "update the driver"),
        ("STANDIN_SUBSCRIBE", "39", "another profiler"),
    ] {
        let Some(run) = prepared() else { return };
        let output =
            record(&run, &[], "push:range launch:k:1 pop").env(variable, value).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains("CUDA is not being traced") && stderr.contains(cause), "{stderr}");
        assert_eq!(output.status.code(), Some(3), "the program itself must succeed");
        assert_eq!(run.rows("select name from markers"), ["range"]);
    }
}
