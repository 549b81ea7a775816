//! Signals and the terminal.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use wavetap_testbed::ChildGuard;

use crate::profiled::{Job, Run, wait_until};
use crate::{inside, tree};

fn send(to: i32, signal: i32) {
    // SAFETY: the call takes no pointers, and `to` is a child of ours or its group.
    assert_eq!(unsafe { libc::kill(to, signal) }, 0);
}

/// Waits for a witness that is not `earlier`, and gives its pid.
fn witness_of(recorder: i32, earlier: i32) -> i32 {
    let find = || {
        let children = fs::read_to_string(format!("/proc/{recorder}/task/{recorder}/children"));
        let is_it =
            |pid: &i32| fs::read(format!("/proc/{pid}/comm")).is_ok_and(|it| it == b"cat\n");
        children.unwrap().split_whitespace().flat_map(str::parse).find(is_it)
    };
    let mut found = None;
    wait_until("a new witness", || {
        found = find().filter(|&pid| pid != earlier);
        found.is_some()
    });
    found.unwrap()
}

#[test]
fn a_signal_reaches_the_program_once_whoever_it_was_sent_to() {
    for (scene, groups_sender) in [("signals", "outside"), ("signals_in_own_group", "parent")] {
        let Some((run, tree)) = tree() else { return };
        let mut record = run.record(&[], tree);
        let mut job = Job::start(record.arg(scene).process_group(0).stderr(Stdio::null()));
        job.wait_at("ready");
        let recorder = job.recorder.id() as i32;
        let mut witness = witness_of(recorder, 0);
        for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGXCPU, libc::SIGRTMIN()] {
            send(-recorder, signal);
            job.wait_at(&format!("{signal} from {groups_sender}"));
            witness = witness_of(recorder, witness);
            send(recorder, signal);
            job.wait_at(&format!("{signal} from parent"));
        }
        // One that only the witness got must not hide a later one.
        send(witness, libc::SIGTERM);
        witness_of(recorder, witness);
        send(recorder, libc::SIGTERM);
        job.wait_at("15 from parent");
        send(recorder, libc::SIGRTMIN() + 1);
        assert_eq!(job.line(), "", "no signal came twice");
        assert_eq!(job.finish(), 0);
    }
}

/// Runs `record` on a terminal of its own, and gives the other end of that.
fn on_a_terminal(record: &Command) -> (File, ChildGuard) {
    let (mut window, mut terminal, none) = (0, 0, std::ptr::null_mut::<()>());
    // SAFETY: the call gets two places for descriptors, which are then ours.
    let [window, terminal] = unsafe {
        let failed =
            libc::openpty(&mut window, &mut terminal, none.cast(), none.cast(), none.cast());
        assert_eq!(failed, 0);
        // The duplicates are closed at an exec.
        [window, terminal].map(|it| OwnedFd::from_raw_fd(it).try_clone().unwrap())
    };
    let mut session = inside(&["env", "--default-signal", "setsid", "--ctty"], record);
    (window.into(), ChildGuard::spawn(session.stdin(terminal).stderr(Stdio::null())))
}

#[test]
fn the_program_reads_the_terminal_and_ctrl_c_ends_both() {
    let run = Run::new();
    let script = r#"test -t 0 && read line < /dev/tty && echo "$line" > "$0" && exec sleep 100"#;
    let mut record = run.record(&[], "sh");
    let (mut window, mut recorder) =
        on_a_terminal(record.args(["-c", script]).arg(run.path("read")));
    window.write_all(b"typed\n").unwrap();
    wait_until("the line", || fs::read(run.path("read")).is_ok_and(|line| line == b"typed\n"));
    run.wait_for_rows("select count(*) from processes where command = 'sleep 100'", &["1"]);
    window.write_all(b"\x03").unwrap();
    assert_eq!(recorder.wait().unwrap().signal(), Some(libc::SIGINT));
    assert_eq!(run.rows("select signal from processes where signal is not null"), ["2"]);
    assert!(!run.trace().join("_journal").exists());
}

#[test]
fn ctrl_c_reaches_a_program_that_has_made_a_group() {
    let run = Run::new();
    let mut record = run.record(&[], "timeout");
    let (mut window, mut recorder) = on_a_terminal(record.args(["100", "sleep", "200"]));
    wait_until("the trace", || run.trace().join("_journal").exists());
    run.wait_for_rows("select count(*) from processes where command = 'sleep 200'", &["1"]);
    window.write_all(b"\x03").unwrap();
    assert_ne!(recorder.wait().unwrap().code(), Some(124), "it ran until its time was up");
}
