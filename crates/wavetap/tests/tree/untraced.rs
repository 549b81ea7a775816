//! Descendants that the probe does not get into.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use wavetap_testbed::{needs, stdout_of};

use crate::outcome;
use crate::profiled::{Job, Run, wait_until, wavetap};

const LOSSES: &str = "select kind, count, reason from losses";

/// A run with a program `waits`, which waits for a line.
fn with_waits(flags: &[&str]) -> Option<Run> {
    let run = Run::new();
    fs::write(run.path("waits.c"), "#include <stdio.h>\nint main(void) { getchar(); }").unwrap();
    needs::cc()?.compile(run.path("waits.c"), run.path("waits"), flags);
    Some(run)
}

/// Lets `script` go on once `record` has said `words`, and gives the status.
fn record_until(run: &Run, script: &str, words: &str) -> i32 {
    let mut record = run.record(&["--force"], "timeout");
    record.args(["60", "sh", "-c", script]).current_dir(run.path(""));
    let mut job = Job::start(record.stderr(Stdio::piped()));
    let mut stderr = BufReader::new(job.recorder.stderr.take().unwrap()).lines();
    assert!(stderr.any(|line| line.unwrap().contains(words)), "{script}");
    job.finish()
}

#[test]
fn a_static_descendant_is_a_loss() {
    let Some(run) = with_waits(&["-static"]) else { return };
    assert_eq!(record_until(&run, "./waits; true", "waits is statically linked"), 3);
    assert_eq!(run.rows(LOSSES), ["processes,1,waits is statically linked"]);
}

#[test]
fn a_descendant_with_another_environment_is_a_loss() {
    let Some(run) = with_waits(&[]) else { return };
    for (script, reason) in [
        ("env -i ./waits; true", "waits has a cleared environment"),
        ("LD_PRELOAD=libm.so.6 ./waits; true", "waits was given another LD_PRELOAD"),
    ] {
        assert_eq!(record_until(&run, script, reason), 3);
        assert_eq!(run.rows(LOSSES), [format!("processes,1,{reason}")]);
    }
}

#[test]
fn a_descendant_that_gets_the_probe_late_is_no_loss() {
    let Some(run) = with_waits(&[]) else { return };
    let script =
        r#"KEPT=$LD_PRELOAD LD_PRELOAD= sh -c 'read line; LD_PRELOAD=$KEPT exec true'; true"#;
    assert_eq!(record_until(&run, script, "another LD_PRELOAD"), 0);
}

#[test]
fn a_setuid_descendant_is_a_loss() {
    let (Some(run), Some(())) = (with_waits(&[]), needs::root()) else { return };
    std::os::unix::fs::chown(run.path("waits"), Some(4242), None).unwrap();
    fs::set_permissions(run.path("waits"), Permissions::from_mode(0o4755)).unwrap();
    assert_eq!(record_until(&run, "./waits; true", "waits is setuid"), 3);
    assert_eq!(run.rows(LOSSES), ["processes,1,waits is setuid or runs as another user"]);
}

#[test]
fn a_descendant_that_cannot_see_the_journal_is_a_loss() {
    let (Some(run), Some(())) = (with_waits(&[]), needs::namespaces()) else { return };
    let script = "unshare -rm sh -c 'mount -t tmpfs none run.wavetap && exec ./waits'; true";
    assert_eq!(record_until(&run, script, "waits cannot reach"), 3);
}

#[test]
fn a_descendant_that_is_slow_to_load_is_no_loss() {
    let Some(cc) = needs::cc() else { return };
    let run = Run::new();
    // A program's own libraries start before those that are preloaded.
    let library = "#include <unistd.h>\n\
        __attribute__((constructor)) static void slowly(void) { usleep(700000); }";
    fs::write(run.path("slow.c"), library).unwrap();
    cc.compile(run.path("slow.c"), run.path("slow.so"), ["-shared", "-fPIC"]);
    let flags =
        ["-Wl,--no-as-needed", crate::profiled::text(&run.path("slow.so"))].map(String::from);
    cc.compile(crate::profiled::workload("processes/tree.c"), run.path("tree"), flags);
    // The second is a daemon, whose exec the background collector must wait for.
    let script = r#""$0" range child; (sleep 0.5; exec "$0" range daemon) >&- 2>&- &"#;
    outcome(run.record(&[], "sh").args(["-c", script]).arg(run.path("tree")));
    wait_until("the background collector", || !run.trace().join("_journal").exists());
    assert_eq!(run.rows(crate::COUNTS), ["child,1", "daemon,1"]);
    run.wavetap("check");
}

#[test]
fn a_daemon_without_the_probe_is_one_loss() {
    let Some(run) = with_waits(&["-static"]) else { return };
    let mut record = run.record(&[], "sh");
    record.args(["-c", r#"exec 3<&0; "$0" <&3 & read line < "$1""#]).arg(run.path("waits"));
    stdout_of(std::process::Command::new("mkfifo").arg(run.path("gate")));
    let mut job = Job::start(record.arg(run.path("gate")).stderr(Stdio::piped()));
    let mut stderr = BufReader::new(job.recorder.stderr.take().unwrap()).lines();
    assert!(stderr.any(|line| line.unwrap().contains("statically linked")));
    let stdin = job.recorder.stdin.take();
    fs::write(run.path("gate"), "\n").unwrap();
    assert_eq!(job.finish(), 3);
    drop(stdin);
    wait_until("the background collector", || !run.trace().join("_journal").exists());
    assert_eq!(run.rows(LOSSES), ["processes,1,waits is statically linked"]);
}

#[test]
fn a_child_that_the_shell_gave_us_is_not_the_programs() {
    let run = Run::new();
    let shell = ["bash", "-c", r#"exec "$@" 2> >(exec cat >&2)"#, "bash"];
    let (status, stderr) = outcome(crate::inside(&shell, &run.record(&[], "sleep")).arg("0.3"));
    assert_eq!(status, 0, "{stderr}");
}

#[test]
fn launchers_get_the_order_that_works() {
    let Some(run) = with_waits(&[]) else { return };
    for (command, advice, status) in [
        ("docker run --gpus all image train", "IMAGE wavetap record -- COMMAND", 3),
        ("podman container exec box train", "podman exec CONTAINER wavetap record", 3),
        ("apptainer exec --nv image.sif train", "apptainer exec --bind", 0),
        ("srun -n 8 train", "srun OPTIONS wavetap record -- COMMAND", 3),
        ("docker ps", "", 0),
    ] {
        // A stand-in by its name alone.
        let (name, arguments) = command.split_once(' ').unwrap();
        fs::copy(run.path("waits"), run.path(name)).unwrap();
        let mut record = run.record(&["--force"], run.path(name));
        let (found, stderr) = outcome(record.args(arguments.split(' ')));
        assert!(found == status && stderr.contains(advice), "{command}: {found}: {stderr}");
        assert_eq!(stderr.contains("Put wavetap inside"), !advice.is_empty());
    }
    assert_eq!(record_until(&run, "./srun train; true", "srun OPTIONS wavetap record"), 3);
    let verdict = wavetap().arg("check").arg(run.trace()).output().unwrap().stdout;
    assert!(String::from_utf8_lossy(&verdict).contains("srun starts them"));
}
