//! NVIDIA's counters: the catalogue from the real CUPTI, and counting on the stand-in, where a
//! kernel's value is the length of its name.

use std::process::Command;

use wavetap_testbed::{needs, stdout_of};

use crate::profiled::{Job, Run};
use crate::{KERNELS, prepared, record};

const VALUES: &str = "select k.name, c.value, count(*) from kernels k
    left join counters c using (process, dispatch_id) group by 1, 2 order by 1, 2";
const LOSSES: &str = "select kind, sum(count), reason from losses group by 1, 3";

fn count(run: &Run, options: &str, steps: &str) -> Command {
    let options: Vec<_> = ["--no-counter-check"].into_iter().chain(options.split(' ')).collect();
    record(run, &options, steps)
}

#[test]
fn a_chip_that_is_not_there_is_listed_by_each_cupti_that_can() {
    let Some([oldest, newer @ ..]) = needs::cuda_headers() else { return };
    let list = |release: &wavetap_testbed::Cuda, chip| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavetap"));
        command.args(["counters", "list", "--format", "csv", "--arch", chip, "dram", "read"]);
        command.env("WAVETAP_CUPTI", release.libcupti());
        command
    };
    for release in &newer {
        let rows = stdout_of(&mut list(release, "gh100"));
        assert!(
            rows.contains("GH100,dram__bytes_read.sum,hardware,# of bytes read from DRAM,byte")
        );
        assert!(rows.contains("GH100,dram_read_bytes,derived"));
    }
    for (release, chip, status, said) in
        [(&newer[0], "GH101", 2, "GH100"), (&oldest, "GH100", 1, "older than CUPTI 12.6")]
    {
        let output = list(release, chip).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(said), "{output:?}");
        assert_eq!(output.status.code(), Some(status));
    }
}

#[test]
fn a_memset_between_counted_kernels_keeps_its_times() {
    let Some(run) = prepared() else { return };
    stdout_of(&mut count(&run, "--counters sm__a.sum", "launch:a:2 set::64 launch:bc:3"));
    assert_eq!(run.rows(VALUES), ["a,1.0,2", "bc,2.0,3"]);
    assert_eq!(run.rows("select bytes, end_ns >= start_ns from copies"), ["64,1"]);
}

#[test]
fn each_kernel_has_one_row_and_its_own_values() {
    let Some(run) = prepared() else { return };
    let steps = "push:step threads:abcd graph:node:5 launch:after:2 capture::1 launch:captured:3 \
                 capture::0 fork launch:at_exit:1";
    stdout_of(&mut count(&run, "--counters sm__a.sum", steps));
    let expected = [
        "abcd,4.0,300",
        "after,5.0,2",
        "at_exit,7.0,1",
        "bcd,3.0,300",
        "cd,2.0,300",
        "d,1.0,300",
        "node,,5",
    ];
    assert_eq!(run.rows(VALUES), expected);
    let counted = "select count(*), count(marker), sum(abs(k.end_ns - k.start_ns - 500) < 20)
        from kernels k join api_calls c using (process, correlation_id, tid)
        where serialised and c.start_ns <= k.start_ns and grid_x = 4 and k.stream = 7";
    assert_eq!(run.rows(counted), ["1203,3,1203"]);
}

#[test]
fn kernels_that_are_passed_over_keep_their_records() {
    let Some(run) = prepared() else { return };
    stdout_of(&mut count(&run, "--counters sm__a.sum -k b", "threads:abcd"));
    assert_eq!(run.rows(VALUES), ["abcd,4.0,300", "bcd,3.0,300", "cd,,300", "d,,300"]);
}

#[test]
fn values_come_while_the_program_idles_and_the_hardware_is_freed_after_the_last() {
    let Some(run) = prepared() else { return };
    let steps = "launch:k:2 meet:idle launch:k:3 released launch:later:4";
    let mut job = Job::start(&mut count(&run, "--counters sm__a.sum --launch-count 3", steps));
    job.wait_at("idle");
    run.wait_for_rows(VALUES, &["k,1.0,2"]);
    assert_eq!(job.finish(), 0);
    assert_eq!(run.rows(VALUES), ["k,,2", "k,1.0,3", "later,,4"]);
}

#[test]
fn passes_take_turns_unless_a_metric_needs_replay() {
    let passes = "select counter, pass, count(value) from counters
        where counter like 'sm__%' group by 1, 2 order by 1";
    for (request, expected) in [
        ("sm__a.sum,sm__b.sum", ["sm__a.sum,0,2", "sm__b.sum,1,2"]),
        ("ratio=sm__a.sum/sm__b.sum", ["sm__a.sum,0,4", "sm__b.sum,0,4"]),
        ("sm__a.sum,sm__long.sum", ["sm__a.sum,0,4", "sm__long.sum,0,4"]),
    ] {
        let Some(run) = prepared() else { return };
        stdout_of(&mut count(&run, &format!("--counters {request}"), "launch:k:4"));
        assert_eq!(run.rows(passes), expected, "{request}");
    }
}

#[test]
fn without_permission_the_timeline_is_whole_and_the_setting_is_named() {
    for (variable, options) in [
        ("STANDIN_PROFILER", "--counters memory"),
        ("STANDIN_PROFILER", "--sample-counters sm__a.sum"),
        ("STANDIN_HARDWARE", "--counters sm__a.sum"),
        ("STANDIN_HARDWARE", "--sample-counters sm__a.sum"),
    ] {
        let Some(run) = prepared() else { return };
        let output = count(&run, options, "launch:k:3").env(variable, "35").output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains("NVreg_RestrictProfilingToAdminUsers=0"), "{options}: {stderr}");
        assert_eq!(output.status.code(), Some(3));
        assert_eq!(run.rows(KERNELS), ["k,3,3"]);
        assert!(run.rows("select value from counters union select value from samples").is_empty());
    }
}

#[test]
fn a_batch_with_a_stranger_in_it_gives_no_values() {
    let Some(run) = prepared() else { return };
    let steps = "stowaway launch:k:1 launch:other:1 launch:k:1";
    let output = count(&run, "--counters sm__a.sum -k k", steps).output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert_eq!(run.rows(VALUES), ["k,,1", "k,1.0,1", "other,,1"]);
    assert!(run.rows(LOSSES).iter().any(|it| it.starts_with("counter values,1,")));
}

#[test]
fn each_sample_comes_once_and_sampling_outlives_an_overflow() {
    let samples =
        "select count(*) >= 500, count(*) % 100, count(distinct time_ns) > 0.9 * count(*),
        min(value), max(value) from samples";
    for (overflow, status) in [("0", 0), ("2", 3)] {
        let Some(run) = prepared() else { return };
        let mut command = count(&run, "--sample-counters sm__a.sum", "decoded::5");
        let output = command.env("STANDIN_OVERFLOW", overflow).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{output:?}");
        assert_eq!(run.rows(samples), ["1,0,1,1.0,1.0"]);
        assert_eq!(run.rows(LOSSES).iter().any(|it| it.contains("less often")), status == 3);
    }
}
