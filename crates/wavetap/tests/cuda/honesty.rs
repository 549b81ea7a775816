//! Kernels that are never seen to finish, and a second profiler in the program.

use wavetap_testbed::stdout_of;

use crate::profiled::{Job, Run, wait_until, wavetap};
use crate::{KERNELS, prepared, record};

/// The words of `wavetap check`, on one line.
fn check(run: &Run) -> String {
    let output = wavetap().arg("check").arg(run.trace()).output().unwrap();
    String::from_utf8(output.stdout).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn after_both_are_killed_each_kernel_is_there_or_counted() {
    let Some(run) = prepared() else { return };
    let steps = "launch:early:700 graph:early:20 meet:a spin:_Z4hungv meet:b fail:refused \
                 launch:late:3000 graph:late:25 capture::1 launch:captured:9 beside:late:5 kill";
    let mut job = Job::start(&mut record(&run, &[], steps));
    job.wait_at("a");
    run.wait_for_rows(KERNELS, &["early,720,720"]);
    job.go_on();
    job.wait_at("b");
    wait_until("its name", || check(&run).contains("still running, or wait with one that is"));
    assert!(check(&run).contains("last awaited: hung()"));
    job.go_on();
    assert_eq!(job.line(), "", "the program has closed its output");

    let total = "select (select count(*) from kernels) + sum(count) from losses
        where kind = 'kernels' and reason like '%before the process ended; last awaited: hung()%'";
    run.wait_for_rows(total, &["3751"]);
    run.wavetap("finish");
    assert_eq!(run.rows(total), ["3751"]);
}

#[test]
fn a_death_with_the_device_idle_leaves_no_kernel_unseen() {
    let Some(run) = prepared() else { return };
    let mut job = Job::start(&mut record(&run, &[], "launch:k:700 graph:k:20 fail:k meet:a _exit"));
    job.wait_at("a");
    run.wait_for_rows(KERNELS, &["k,720,720"]);
    assert_eq!(job.finish(), 3);
    assert_eq!(run.rows("select kind from losses"), ["device work"]);
}

#[test]
fn stop_names_a_kernel_that_goes_on_and_brings_those_before_it() {
    let Some(run) = prepared() else { return };
    let steps = "launch:done:1000 spin:endless meet:a synchronize launch:again:2";
    let mut job = Job::start(&mut record(&run, &[], steps));
    job.wait_at("a");
    run.wavetap("stop");
    run.wait_for_rows(KERNELS, &["done,1000,1000", "endless,1,0"]);
    let words = check(&run);
    assert!(words.contains("still running") && words.contains("endless"), "{words}");
    run.wavetap("start");
    assert_eq!(job.finish(), 3);
    assert_eq!(run.rows(KERNELS), ["again,2,2", "done,1000,1000", "endless,1,0"]);
    assert_eq!(run.rows("select kind, count from losses"), ["kernel times,1"]);
}

#[test]
fn a_kernel_that_never_ends_costs_its_own_end_and_none_of_the_work_behind_it() {
    let Some(run) = prepared() else { return };
    let steps = "spin:endless trickle:k:800 flushes::3 trickle:k:400 synchronize";
    assert_eq!(record(&run, &[], steps).output().unwrap().status.code(), Some(3));
    assert_eq!(run.rows(KERNELS), ["endless,1,0", "k,1200,1200"]);
    assert_eq!(run.rows("select kind, count from losses"), ["kernel times,1"]);
}

#[test]
fn a_profiler_in_the_program_and_the_trace_both_get_every_kernel() {
    let steps = "launch:before:5 guest:cycles launch:shared:300 graph:shared:20 guest_stop \
                 launch:between:7 guest:unix launch:shared:4 guest_stop launch:after:3 \
                 guest:unix launch:at_exit:2";
    let profiles = "300 calls, 320 kernels, 0 untimely, 1 buffers\n4 calls, 4 kernels, 0 untimely, 1 buffers\n";
    for options in [&[][..], &["--no-tsc"], &["--start-paused"]] {
        let Some(run) = prepared() else { return };
        assert_eq!(stdout_of(&mut record(&run, options, steps)), profiles, "{options:?}");
        let all = ["after,3,3", "at_exit,2,2", "before,5,5", "between,7,7", "shared,324,324"];
        assert_eq!(run.rows(KERNELS), if options == ["--start-paused"] { &[][..] } else { &all });
        let stray = "select count(*) from kernels k left join api_calls c using (correlation_id)
            where k.start_ns - c.start_ns not between 0 and 60e9 or c.name is null";
        assert_eq!(run.rows(stray), ["0"]);
    }
}

#[test]
fn a_profiler_that_came_before_cuda_keeps_cupti() {
    let Some(run) = prepared() else { return };
    let mut record = record(&run, &[], "launch:k:3 guest_stop");
    let output = record.env("GUEST_FIRST", "1").output().unwrap();
    assert_eq!(output.stdout, b"3 calls, 3 kernels, 0 untimely, 1 buffers\n");
    assert_eq!(output.status.code(), Some(3));
    assert!(check(&run).contains("another profiler"));
}
