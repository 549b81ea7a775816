//! `record` itself: process trees, deaths, pauses and the journal.

mod profiled;

use std::ffi::OsStr;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};

use profiled::{Job, Run, text, wait_until, wavetap};
use wavetap_testbed::{ChildGuard, needs, stdout_of};

const COUNTS: &str = "select name, count(*), count(end_ns) from markers group by 1 order by 1";

/// A run, and the command that records these steps of `testbed/workloads/processes/steps.c`.
fn steps(options: &[&str], steps: &str) -> Option<(Run, Command)> {
    let run = Run::new();
    let program = run.compile(needs::cc()?, "processes/steps.c", "steps", &[]);
    let mut record = run.record(options, program);
    record.args(steps.split(' ')).stderr(Stdio::null());
    Some((run, record))
}

fn signal(pid: impl ToString, name: &str) {
    stdout_of(Command::new("sh").args(["-c", "kill -s $0 $1", name, &pid.to_string()]));
}

/// The status and the words of `wavetap check`, on one line.
fn check(run: &Run) -> (i32, String) {
    let output = wavetap().arg("check").arg(run.trace()).output().unwrap();
    let words: Vec<_> = str::from_utf8(&output.stdout).unwrap().split_whitespace().collect();
    (output.status.code().unwrap(), words.join(" "))
}

#[test]
fn the_programs_status_is_passed_on() {
    let Some((run, mut record)) = steps(&[], "ranges:a:1 exit::7") else { return };
    assert_eq!(record.status().unwrap().code(), Some(7));
    assert_eq!(run.rows("select exit_code, signal, start_ns < end_ns from processes"), ["7,,1"]);
}

#[test]
fn forks_and_execs_are_new_processes_with_exact_counts() {
    let Some((run, mut record)) = steps(&[], "push:open forks:child:40 exec") else { return };
    let mut job = Job::start(&mut record);
    let beside = job.line();
    assert_eq!(job.finish(), 0);
    let expected =
        ["after exec,1,1", &format!("beside,{beside},{beside}"), "child,80,80", "open,1,0"];
    assert_eq!(run.rows(COUNTS), expected);
    let processes =
        "select count(distinct process), count(distinct pid), count(exit_code) from processes";
    assert_eq!(run.rows(processes), ["42,41,1"]);
}

#[test]
fn short_threads_share_chunks() {
    let Some((run, mut record)) = steps(&["--journal-size", "2"], "threads:once:2000") else {
        return;
    };
    stdout_of(&mut record);
    assert_eq!(run.rows(COUNTS), ["once,2000,2000"]);
    assert_eq!(run.rows("select count(*) from threads"), ["2001"]);
}

#[test]
fn the_journal_grows_in_a_program_that_closed_its_descriptors_and_moved() {
    let Some((run, mut record)) = steps(&[], "uproot ranges:a:30000") else { return };
    stdout_of(&mut record);
    assert_eq!(run.rows(COUNTS), ["a,30000,30000"]);
}

#[test]
fn a_main_thread_that_leaves_does_not_leave_ours_running() {
    let Some((run, mut record)) = steps(&[], "ranges:a:1 leave") else { return };
    stdout_of(&mut record);
    assert_eq!(run.rows(COUNTS), ["a,1,1"]);
}

#[test]
fn both_clocks_give_unix_time() {
    let now_ns = || std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64;
    for options in [&[][..], &["--no-tsc"]] {
        let Some((run, mut record)) = steps(options, "meet:a ranges:a:1 meet:b") else { return };
        let mut job = Job::start(&mut record);
        job.wait_at("a");
        let before_ns = now_ns();
        job.go_on();
        job.wait_at("b");
        let after_ns = now_ns();
        assert_eq!(job.finish(), 0);
        let inside = format!("select {before_ns} < start_ns and end_ns < {after_ns} from markers");
        assert_eq!(run.rows(&inside), ["1"], "{options:?}");
    }
}

#[test]
fn a_signal_for_the_recorder_reaches_the_program_and_its_death_is_stated() {
    let Some((run, mut record)) = steps(&[], "ranges:done:3 push:stuck meet:here") else { return };
    let mut job = Job::start(&mut record);
    job.wait_at("here");
    let _stdin = job.recorder.stdin.take();
    signal(job.recorder.id(), "TERM");
    assert_eq!(job.finish(), 128 + 15);
    assert_eq!(run.rows(COUNTS), ["done,3,3", "stuck,1,0"]);
    let (status, words) = check(&run);
    assert!(status == 3 && words.contains("killed by signal 15"), "{words}");
}

#[test]
fn killing_both_loses_nothing_that_was_recorded() {
    let local = tempfile::tempdir().unwrap();
    for place in [&[][..], &["--journal-dir", text(local.path())]] {
        let Some((run, mut record)) = steps(place, "ranges:done:20000 push:stuck pid meet:here")
        else {
            return;
        };
        let mut job = Job::start(&mut record);
        let program = job.line();
        job.wait_at("here");
        let expected = ["done,20000,20000", "stuck,1,0"];
        assert_eq!(run.rows(COUNTS), expected, "while it is being recorded");
        assert!(check(&run).1.contains("still being recorded"));

        job.recorder.kill().unwrap();
        signal(program, "KILL");
        drop(job);
        assert_eq!(run.rows(COUNTS), expected, "with no repair");
        let (status, words) = check(&run);
        assert!(status == 3 && words.contains("wavetap finish"), "{words}");

        run.wavetap("finish");
        assert_eq!(run.rows(COUNTS), expected);
        assert_eq!(check(&run).0, 3, "the run was cut short");
        assert!(!run.trace().join("_journal").exists());
        assert_eq!(local.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_stopped_collector_costs_records_but_not_the_count() {
    let Some((run, mut record)) = steps(&["--journal-size", "1"], "meet:a ranges:a:60000 meet:b")
    else {
        return;
    };
    let mut job = Job::start(&mut record);
    job.wait_at("a");
    signal(job.recorder.id(), "STOP");
    job.go_on();
    job.wait_at("b");
    signal(job.recorder.id(), "CONT");
    assert_eq!(job.finish(), 3);
    let total = "select count(*) < 60000, count(*) + (select sum(count) from losses where kind = 'markers') from markers";
    assert_eq!(run.rows(total), ["1,60000"]);
}

#[test]
fn a_daemon_is_recorded_after_record_has_returned() {
    let Some((run, mut record)) = steps(&[], "ranges:early:1 daemon meet:alone ranges:late:2")
    else {
        return;
    };
    let mut job = Job::start(&mut record);
    job.wait_at("alone");
    let stdin = job.recorder.stdin.take();
    assert_eq!(job.finish(), 3, "it is still being recorded");
    drop(stdin);
    wait_until("the background collector", || !run.trace().join("_journal").exists());
    assert_eq!(run.rows(COUNTS), ["early,1,1", "late,2,2"]);
    assert_eq!(check(&run).0, 0);
}

#[test]
fn a_static_program_is_reported() {
    let Some(cc) = needs::cc() else { return };
    let run = Run::new();
    std::fs::write(run.path("static.c"), "int main(void) {}").unwrap();
    cc.compile(run.path("static.c"), run.path("static"), ["-static"]);
    assert_eq!(run.record(&[], run.path("static")).output().unwrap().status.code(), Some(3));
    assert!(check(&run).1.contains("statically linked"));
}

#[test]
fn a_command_that_goes_on_without_the_probe_is_reported() {
    for (option, status) in [("-i", 3), ("--", 0)] {
        let Some((run, _)) = steps(&[], "") else { return };
        let mut record = run.record(&[], "env");
        record.arg(option).arg(run.path("steps")).arg("signals:waiting:3").stderr(Stdio::null());
        let mut job = Job::start(&mut record);
        // The collector reads the journal between any two signals that it passes on.
        for _ in 0..3 {
            job.wait_at("waiting");
            signal(job.recorder.id(), "USR1");
        }
        assert_eq!(job.finish(), status);
        assert_eq!(check(&run).1.contains("cleared environment"), status == 3);
    }
}

#[test]
fn start_and_stop_switch_a_forked_child_any_number_of_times() {
    let round = |index| format!("ranges:off:5 meet:start ranges:on:{index} meet:stop");
    let script = format!("ranges:off:5 child {} ranges:off:5", [1, 2, 3].map(round).join(" "));
    let Some((run, mut record)) = steps(&["--start-paused"], &script) else { return };
    let mut job = Job::start(&mut record);
    for verb in ["start", "stop"].repeat(3) {
        job.wait_at(verb);
        run.wavetap(verb);
        job.go_on();
    }
    assert_eq!(job.finish(), 0);
    assert_eq!(run.rows(COUNTS), ["on,6,6"]);
    assert_eq!(run.rows("select count(*) from recording_spans group by process"), ["3", "3"]);
    assert!(check(&run).1.contains("paused"));
}

#[test]
fn a_range_that_began_before_a_stop_keeps_its_end() {
    let Some((run, mut record)) = steps(&[], "push:across meet:stop ranges:off:1 pop") else {
        return;
    };
    let mut job = Job::start(&mut record);
    job.wait_at("stop");
    run.wavetap("stop");
    assert_eq!(job.finish(), 0);
    assert_eq!(run.rows(COUNTS), ["across,1,1"]);
}

#[test]
fn a_run_that_was_paused_throughout_says_so() {
    let Some((run, mut record)) = steps(&["--delay", "1h"], "ranges:off:5") else { return };
    stdout_of(&mut record);
    assert_eq!(run.rows(COUNTS), [""; 0]);
    assert!(check(&run).1.contains("paused"));
}

#[test]
fn delay_and_duration_make_one_span() {
    let options = ["--delay", "1.5", "--duration", "1s 500ms"];
    let Some((run, mut record)) = steps(&options, "ranges:first:1 meet:a ranges:after:1") else {
        return;
    };
    let mut job = Job::start(&mut record);
    job.wait_at("a");
    run.wait_for_rows("select count(*) from recording_spans where end_ns > start_ns", &["1"]);
    assert_eq!(job.finish(), 0);
    assert_eq!(run.rows("select count(*) from markers where name = 'after'"), ["0"]);
    let ends_late_enough = "select s.end_ns - p.start_ns > 2e9 from recording_spans s join processes p using (process)";
    assert_eq!(run.rows(ends_late_enough), ["1"]);
}

#[test]
fn windows_come_again_and_again_and_the_report_says_what_they_covered() {
    let Some((run, mut record)) = steps(&["--window", "300ms/1s"], "ranges:up:1 meet:a") else {
        return;
    };
    let mut job = Job::start(&mut record);
    job.wait_at("a");
    run.wait_for_rows("select count(end_ns) >= 3 from recording_spans", &["1"]);
    assert_eq!(job.finish(), 0);
    let spans = run.rows("select count(*) from recording_spans").remove(0);
    let (status, words) = check(&run);
    assert!(status == 0 && words.contains(&format!(" in {spans} spans, ")), "{words}");
    assert!(words.contains("allocations and frees between windows"), "{words}");
    // A loaded machine moves the switch late, so only the order of the lengths is sure.
    let is_less_than_half =
        "select 2 * sum(s.end_ns - s.start_ns) < max(p.end_ns - p.start_ns) + 6e8
        from recording_spans s join processes p using (process)";
    assert_eq!(run.rows(is_less_than_half), ["1"]);
}

#[test]
fn a_window_that_makes_no_sense_is_refused() {
    for (window, advice) in
        [("1s", "two times"), ("60s/1s", "100ms"), ("1ms/1s", "100ms"), ("1s/often", "such as 20s")]
    {
        let output = wavetap().args(["record", "--window", window, "--", "true"]).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && said.contains(advice), "{said}");
    }
}

#[test]
fn a_reused_range_keeps_its_name_through_chunks_and_forks() {
    let names = ["one.name.of.some.length", "one.name.of.SOME.length", "short", "shorT"];
    let round =
        names.map(|name| format!("ranges:{name}:9000 push:outer ranges:{name}:2 pop")).join(" ");
    let Some((run, mut record)) = steps(&[], &format!("{round} child {round}")) else {
        return;
    };
    stdout_of(&mut record);
    let rows = run.rows("select name, depth, count(end_ns) from markers group by 1, 2, process");
    let mut expected = vec!["outer,0,4".to_owned(); 2];
    expected.extend(
        [names; 2].concat().iter().flat_map(|it| [format!("{it},0,9000"), format!("{it},1,2")]),
    );
    expected.sort();
    assert_eq!(rows, expected);
}

#[test]
fn the_program_marks_its_own_capture_range() {
    for (range, on, off) in [("roctx", "resume", "pause"), ("marker:steady", "push:steady", "pop")]
    {
        let script =
            format!("ranges:off:5 {on} ranges:on:2 {off} ranges:off:5 {on} ranges:on:1 {off}");
        let Some((run, mut record)) = steps(&["--capture-range", range], &script) else { return };
        stdout_of(&mut record);
        assert_eq!(run.rows(COUNTS), ["on,3,3"], "{range}");
        assert_eq!(run.rows("select count(end_ns) from recording_spans"), ["2"]);
    }
}

#[test]
fn verbose_names_each_runtime() {
    let Some((_run, mut record)) = steps(&["--verbose"], "ranges:a:1") else { return };
    let stderr = String::from_utf8(record.stderr(Stdio::piped()).output().unwrap().stderr).unwrap();
    assert!(stderr.contains("Marker (ROCTx) runtime 4.1.0 is up (instance 0)"), "{stderr}");
    assert!(
        stderr.contains("No GPU runtime came up") && stderr.contains("wavetap doctor"),
        "{stderr}"
    );
}

#[test]
fn forks_among_capture_ranges_do_not_hang() {
    let options = ["--capture-range", "marker:beside"];
    let Some((_run, mut record)) = steps(&options, "forks:beside:100") else { return };
    stdout_of(&mut record);
}

#[test]
fn a_fork_while_a_runtime_comes_up_does_not_hang() {
    let Some((_run, mut record)) = steps(&["--force"], "forks:child:4") else { return };
    // It can happen only once in a process.
    for _ in 0..20 {
        stdout_of(&mut record);
    }
}

#[test]
fn a_program_with_address_sanitizer_runs() {
    let Some(cc) = needs::cc() else { return };
    let run = Run::new();
    std::fs::write(run.path("asan.c"), "int main(void) {}").unwrap();
    cc.compile(run.path("asan.c"), run.path("asan"), ["-fsanitize=address"]);
    stdout_of(&mut run.record(&[], run.path("asan")));
}

#[test]
fn a_descendant_that_is_not_recorded_is_a_loss() {
    for script in ["ulimit -v 500000; /bin/true", r#""$0" record -o "$1" -- /bin/true"#] {
        let run = Run::new();
        let mut record = run.record(&[], "sh");
        record.args(["-c", script]).arg(wavetap().get_program()).arg(run.path("inner"));
        assert_eq!(record.output().unwrap().status.code(), Some(3), "{script}");
        assert_eq!(run.rows("select kind, count from losses"), ["processes,1"]);
    }
}

#[test]
fn a_signal_from_the_program_is_not_sent_back() {
    let run = Run::new();
    // Signals are taken lowest first, so by the second the first has had its chance.
    let script = "trap 'exit 5' TERM; kill -USR1 $PPID; echo sent; read line";
    let mut job = Job::start(run.record(&[], "sh").args(["-c", script]).stderr(Stdio::null()));
    job.wait_at("sent");
    let _stdin = job.recorder.stdin.take();
    signal(job.recorder.id(), "TERM");
    assert_eq!(job.finish(), 5);
}

#[test]
fn a_hang_up_reaches_the_program_when_the_recorder_leads_the_session() {
    let (mut window, mut terminal, none) = (0, 0, std::ptr::null_mut::<()>());
    // SAFETY: the call gets two places for descriptors, which are then ours.
    let [window, terminal] = unsafe {
        assert_eq!(
            libc::openpty(&mut window, &mut terminal, none.cast(), none.cast(), none.cast()),
            0
        );
        // The duplicates are closed at an exec.
        [window, terminal].map(|it| OwnedFd::from_raw_fd(it).try_clone().unwrap())
    };
    let run = Run::new();
    let record = run.record(&[], "sleep");
    // Under `nohup`, the program would inherit that the signal is ignored.
    let mut session = Command::new("env");
    session.args(["--default-signal", "setsid", "--ctty"]);
    session.arg(record.get_program()).args(record.get_args()).arg("100");
    let mut recorder = ChildGuard::spawn(session.stdin(terminal).stderr(Stdio::null()));
    wait_until("the trace", || run.trace().join("_journal").exists());
    run.wait_for_rows("select count(*) from processes", &["1"]);
    drop(window);
    assert_eq!(recorder.wait().unwrap().code(), Some(128 + 1));
}

#[test]
fn the_programs_status_is_passed_on_when_the_trace_cannot_be_written() {
    let Some((run, mut record)) = steps(&[], "ranges:a:2 meet:here exit::7") else { return };
    let mut job = Job::start(&mut record);
    job.wait_at("here");
    let obstacle = run.trace().join("_journal/0/checkpoint.tmp");
    wait_until("the first commits", || std::fs::create_dir(&obstacle).is_ok());
    assert_eq!(job.finish(), 7);
    assert_eq!(check(&run).0, 3);
    assert_eq!(run.rows(COUNTS), ["a,2,2"]);
}

#[test]
fn delay_and_duration_reach_a_daemon() {
    let options = ["--delay", "1.5", "--duration", "1.5"];
    let Some((run, mut record)) = steps(&options, "daemon ranges:first:1 meet:a") else { return };
    let mut job = Job::start(&mut record);
    job.wait_at("a");
    run.wait_for_rows("select count(*) from recording_spans where end_ns > start_ns", &["1"]);
    job.finish();
    wait_until("the background collector", || !run.trace().join("_journal").exists());
}

#[test]
fn a_local_journal_may_have_a_path_that_is_not_text() {
    let run = Run::new();
    let local = run.path("").join(OsStr::from_bytes(b"a \xff"));
    std::fs::create_dir(&local).unwrap();
    let mut record = wavetap();
    record.args(["record", "--strict", "-o"]).arg(local.join("run.wavetap"));
    stdout_of(record.arg("--journal-dir").arg(&local).args(["--", "true"]));
}
