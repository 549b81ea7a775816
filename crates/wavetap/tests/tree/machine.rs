//! Machines that are not the developer's.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use wavetap_testbed::{needs, stdout_of};

use crate::profiled::{Run, text};
use crate::{COUNTS, inside, outcome, tree};

const WHERE: &str = r#"echo "$LD_PRELOAD $WAVETAP_JOURNAL"; exec "$0" range seen"#;

/// Records a script that prints where its probe and journal are, after `mounts` in a namespace.
fn record_after(run: &Run, mounts: &str) -> Command {
    ["tmp", "home"].iter().for_each(|name| fs::create_dir_all(run.path(name)).unwrap());
    let mut record = run.record(&["--force"], "sh");
    record.args(["-c", WHERE]).arg(run.path("tree"));
    let script = format!(r#"{mounts} && exec "$@""#);
    let mut command = inside(&["unshare", "-rm", "sh", "-c", &script, "sh"], &record);
    command.env("TMPDIR", run.path("tmp")).env("HOME", run.path("home"));
    command.env_remove("WAVETAP_TMPDIR").current_dir(run.path(""));
    command
}

#[test]
fn a_temporary_folder_that_forbids_execution_or_is_full_is_passed_over() {
    let (Some((run, _)), Some(())) = (tree(), needs::namespaces()) else { return };
    for (options, cause) in [("noexec", "noexec"), ("size=64k", "No space"), ("ro", "Read-only")] {
        let mount = format!("mount -t tmpfs -o {options} none tmp");
        let found = stdout_of(&mut record_after(&run, &mount));
        assert!(found.starts_with(text(&run.path("home/.cache/wavetap-0/"))), "{found}");
        assert_eq!(run.rows(COUNTS), ["seen,1"]);

        let mut chosen = record_after(&run, &mount);
        let output = chosen.env("WAVETAP_TMPDIR", "tmp").output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains(cause) && stderr.contains("Set WAVETAP_TMPDIR"), "{stderr}");
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b""[..]), "it never ran");
    }
}

#[test]
fn shared_memory_is_not_needed() {
    let (Some((run, _)), Some(())) = (tree(), needs::namespaces()) else { return };
    let mut record = record_after(&run, "mount -t tmpfs -o size=4k none /dev/shm");
    let found = stdout_of(record.env("WAVETAP_TMPDIR", "chosen/by me/.."));
    assert!(found.starts_with(text(&run.path("chosen/wavetap-0/"))), "{found}");
    assert_eq!(run.rows(COUNTS), ["seen,1"]);
}

#[test]
fn with_a_home_on_nfs_the_journal_stays_on_the_machine() {
    let (Some((run, tree)), Some(())) = (tree(), needs::namespaces()) else { return };
    let flags = ["-shared", "-fPIC"];
    let network = run.compile(needs::cc().unwrap(), "processes/network.c", "network.so", &flags);
    ["nfs", "tmp"].iter().for_each(|name| fs::create_dir(run.path(name)).unwrap());
    let script = r#"mount -t tmpfs -o noexec none tmp && exec "$@""#;
    let mut record =
        inside(&["unshare", "-rm", "sh", "-c", script, "sh"], &crate::profiled::wavetap());
    record.args(["record", "--strict", "-o", "nfs/run.wavetap", "--", "sh", "-c", WHERE]).arg(tree);
    record.env("TMPDIR", run.path("tmp")).env("HOME", run.path("nfs")).env("LD_PRELOAD", network);
    let found = stdout_of(record.env_remove("WAVETAP_TMPDIR").current_dir(run.path("")));
    let (probe, journal) = found.split_once(' ').unwrap();
    assert!(
        probe.contains("/nfs/.cache/") && journal.starts_with(text(&run.path("tmp"))),
        "{found}"
    );
    fs::rename(run.path("nfs/run.wavetap"), run.trace()).unwrap();
    assert_eq!(run.rows(COUNTS), ["seen,1"]);
}

#[test]
fn a_user_without_root_or_home_records() {
    let (Some((run, tree)), Some(())) = (tree(), needs::root()) else { return };
    fs::set_permissions(run.path(""), Permissions::from_mode(0o1777)).unwrap();
    // The build may lie where only root can go.
    let (built, wavetap) = (env!("CARGO_BIN_EXE_wavetap"), run.path("wavetap"));
    if fs::hard_link(built, &wavetap).is_err() {
        stdout_of(Command::new("cp").arg(built).arg(&wavetap));
    }
    let mut record = Command::new("setpriv");
    record.args(["--reuid=4242", "--regid=4242", "--clear-groups"]).arg(wavetap);
    record.args(run.record(&[], tree).get_args()).arg("spawns");
    record.env("TMPDIR", run.path("")).env("HOME", "/nonexistent").env_remove("WAVETAP_TMPDIR");
    let (status, stderr) = outcome(record.current_dir(run.path("")));
    assert_eq!(status, 0, "{stderr}");
    assert_eq!(run.rows("select count(*) from markers"), ["7"]);
}
