//! The ways to make a process or a thread.

use std::fs;
use std::process::Command;

use wavetap_testbed::{needs, stdout_of};

use crate::profiled::{Run, text, workload};
use crate::{COUNTS, inside, tree};

#[test]
fn a_thousand_forks_among_eight_recording_threads_have_exact_counts() {
    let Some((run, tree)) = tree() else { return };
    let beside = stdout_of(run.record(&[], tree).args(["forks", "1000"]));
    assert_eq!(run.rows(COUNTS), [&format!("beside,{}", beside.trim()), "child,3000"]);
    let owners =
        "select count(distinct process), count(distinct process || ' ' || tid) from markers";
    assert_eq!(run.rows(owners), ["1001,1008"]);
}

#[test]
fn ten_thousand_short_threads_have_exact_counts() {
    let Some((run, tree)) = tree() else { return };
    stdout_of(run.record(&["--journal-size", "8"], tree).args(["threads", "10000"]));
    assert_eq!(run.rows(COUNTS), ["once,10000"]);
}

#[test]
fn every_way_to_start_a_program_is_followed() {
    let Some((run, tree)) = tree() else { return };
    // By a relative path, which means nothing once the program has moved.
    let mut record = crate::profiled::wavetap();
    record.args(["record", "--strict", "-o", "run.wavetap", "--"]).arg(tree).arg("spawns");
    stdout_of(record.current_dir(run.path("")));
    let expected = ["parent,1", "popen,1", "posix_spawn,1", "system,1", "uprooted,2", "vfork,1"];
    assert_eq!(run.rows(COUNTS), expected);
    assert_eq!(run.rows("select count(distinct process) from markers"), ["7"]);
}

#[test]
fn processes_of_one_pid_stay_apart() {
    let (Some((run, tree)), Some(())) = (tree(), needs::namespaces()) else { return };
    let mut record = run.record(&[], "unshare");
    stdout_of(record.args(["-rpf", "--mount-proc", text(&tree), "one_pid", "20"]));
    let each = "select count(distinct pid), count(distinct process), count(*) from markers";
    assert_eq!(run.rows(each), ["1,20,40"]);
}

#[test]
fn pythons_workers_are_recorded_with_each_start_method() {
    let Some(python) = needs::python() else { return };
    let run = Run::new();
    let mut record = run.record(&[], python.path());
    record.arg(workload("processes/workers.py")).args(["pool", "fork", "spawn", "forkserver"]);
    run.complete(&mut record);
    assert_eq!(run.rows(COUNTS), ["fork,50", "forkserver,50", "parent,1", "spawn,50"]);
}

#[test]
fn a_data_loader_with_persistent_workers_records_cleanly() {
    let Some(torch) = needs::torch() else { return };
    let run = Run::new();
    let mut record = run.record(&["--torch"], torch.path());
    run.complete(record.arg(workload("processes/workers.py")).args(["loader", "fork", "spawn"]));
    let each = "select name, count(end_ns), count(distinct process) from markers
                where runtime = 'roctx' group by 1 order by 1";
    assert_eq!(run.rows(each), ["fork,72,2", "parent,1,1", "spawn,72,2"]);
}

#[test]
fn a_child_that_is_forked_while_a_runtime_comes_up_can_use_it() {
    let (Some(cc), Some(opencl)) = (needs::cc(), needs::opencl()) else { return };
    let (run, source) = (Run::new(), "processes/slow_tool.c");
    let tool = run.compile(cc, source, "tool.so", &["-DTOOL", "-shared", "-fPIC"]);
    let program = run.compile(cc, source, "program", &["-rdynamic"]);
    for (scene, runtime) in [("opencl", "opencl"), ("amd", "rocjpeg")] {
        let mut record = run.record(&["--force", "--tool", text(&tool)], &program);
        stdout_of(record.arg(scene).envs(opencl.environment()));
        let inits = "select runtime, count(distinct pid) from runtime_inits group by 1";
        assert_eq!(run.rows(inits), [format!("{runtime},2")]);
    }
}

/// Streams, descriptors, the handling of each signal, and the number of threads.
#[test]
fn the_program_finds_its_surroundings_as_it_would_unrecorded() {
    let Some((run, tree)) = tree() else { return };
    for before in ["", "trap '' PIPE HUP INT CHLD; umask 27; exec <&- >&- 2>&- 7</dev/null;"] {
        let shell = ["bash", "-c", &format!(r#"{before} exec "$@""#), "bash"];
        let [plain, recorded] = [Command::new(&tree), run.record(&["--force"], &tree)].map(|it| {
            stdout_of(inside(&shell, &it).arg("surroundings").arg(run.path("found")));
            fs::read_to_string(run.path("found")).unwrap()
        });
        assert_eq!(plain, recorded);
        assert!(recorded.contains("Threads:\t1\n"), "{recorded}");
    }
}

#[test]
fn the_users_own_preload_stays_and_comes_first() {
    let Some((run, tree)) = tree() else { return };
    fs::write(run.path("own.c"), "long gethostid(void) { return 0x4242; }").unwrap();
    needs::cc().unwrap().compile(run.path("own.c"), run.path("own.so"), ["-shared", "-fPIC"]);
    let mut record = run.record(&[], "sh");
    record.args(["-c", r#"hostid; echo "${LD_PRELOAD%%:*}"; "$0" range child"#]).arg(tree);
    let printed = stdout_of(record.env("LD_PRELOAD", run.path("own.so")));
    assert_eq!(printed, format!("00004242\n{}\n", run.path("own.so").display()));
    assert_eq!(run.rows(COUNTS), ["child,1"]);
}

#[test]
fn a_descendant_with_address_sanitizer_is_recorded() {
    let Some(cc) = needs::cc() else { return };
    let run = Run::new();
    let program = run.compile(cc, "processes/tree.c", "tree", &["-fsanitize=address"]);
    stdout_of(run.record(&[], "sh").args(["-c", r#""$0" range checked; true"#]).arg(program));
    assert_eq!(run.rows(COUNTS), ["checked,1"]);
}

impl Run {
    /// Python's helpers may outlive it for a moment, so the verdict is asked for afterwards.
    fn complete(&self, record: &mut Command) {
        let (status, stderr) = crate::outcome(record);
        assert!([0, 3].contains(&status) && !stderr.contains("Traceback"), "{stderr}");
        crate::profiled::wait_until("the collector", || !self.trace().join("_journal").exists());
        self.wavetap("check");
        assert_eq!(self.rows("select exit_code from processes where exit_code is not null"), ["0"]);
    }
}
