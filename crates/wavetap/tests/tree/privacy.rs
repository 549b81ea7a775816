//! What other users of the machine, and readers of a trace, do not get.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::path::Path;
use std::process::{Command, Stdio};

use wavetap_testbed::{needs, stdout_of};

use crate::outcome;
use crate::profiled::{Job, Run, text, wait_until, wavetap};

fn folder(path: &Path, mode: u32) {
    fs::create_dir_all(path).unwrap();
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

/// Records a script that prints its probe's path.
fn record_with(run: &Run, temporary: &str) -> Command {
    let mut record = run.record(&["--force"], "sh");
    record.args(["-c", r#"echo "$LD_PRELOAD""#]).env_remove("WAVETAP_TMPDIR");
    record.env("TMPDIR", run.path(temporary)).env("HOME", run.path("home"));
    record
}

#[test]
fn a_folder_that_another_user_could_change_is_not_used() {
    let run = Run::new();
    // SAFETY: the call cannot fail.
    let own = format!("wavetap-{}", unsafe { libc::geteuid() });
    folder(&run.path("elsewhere"), 0o700);
    folder(&run.path("linked"), 0o1777);
    symlink(run.path("elsewhere"), run.path("linked").join(&own)).unwrap();
    folder(&run.path("loose").join(&own), 0o777);
    folder(&run.path("unsticky/below"), 0o700);
    folder(&run.path("unsticky"), 0o777);
    let mut cases = vec!["linked", "loose", "unsticky", "unsticky/below"];
    if needs::root().is_some() {
        folder(&run.path("taken").join(&own), 0o700);
        folder(&run.path("linked/strangers"), 0o755);
        for path in [run.path("taken").join(&own), run.path("linked/strangers")] {
            chown(path, Some(4242), None).unwrap();
        }
        cases.extend(["taken", "linked/strangers"]);
    }
    for case in cases {
        let probe = stdout_of(&mut record_with(&run, case));
        assert!(probe.starts_with(text(&run.path("home/.cache"))), "{case}: {probe}");
    }
    assert_eq!(run.path("elsewhere").read_dir().unwrap().count(), 0);
    let (_, stderr) = outcome(record_with(&run, "").env("WAVETAP_TMPDIR", run.path("unsticky")));
    assert!(stderr.contains("another user could replace"), "{stderr}");
}

#[test]
fn a_changed_probe_is_replaced_and_a_link_is_not_kept() {
    let run = Run::new();
    folder(&run.path("real"), 0o1777);
    symlink("real", run.path("link")).unwrap();
    let probe = stdout_of(&mut record_with(&run, "link"));
    let probe = Path::new(probe.trim_end());
    assert!(probe.starts_with(run.path("real")));
    assert_eq!((mode(probe), mode(probe.parent().unwrap())), (0o500, 0o700));
    fs::remove_file(probe).unwrap();
    fs::write(probe, "something else").unwrap();
    stdout_of(&mut record_with(&run, "link"));
}

#[test]
fn a_link_in_the_traces_place_is_not_followed() {
    let run = Run::new();
    folder(&run.path("elsewhere"), 0o777);
    symlink(run.path("elsewhere"), run.trace()).unwrap();
    assert_eq!(outcome(&mut run.record(&["--force"], "true")).0, 1);
    assert_eq!(run.path("elsewhere").read_dir().unwrap().count(), 0);
}

#[test]
fn a_trace_is_private_and_holds_no_secret() {
    let run = Run::new();
    ["local", "tmp"].iter().for_each(|name| folder(&run.path(name), 0o1777));
    let mut record = run.record(&["--journal-dir", text(&run.path("local"))], "sh");
    record.args([
        "-c",
        "echo up; read line",
        "--api-key",
        "hush1",
        "--url=x://me:hush2@y",
        "--lr",
        "3",
    ]);
    let mut record = crate::inside(&["sh", "-c", r#"umask 0; exec "$@""#, "sh"], &record);
    let mut job = Job::start(record.env("PLAIN", "hush3").env("RANK", "5").stderr(Stdio::null()));
    job.wait_at("up");
    let local = run.path("local").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!((mode(run.trace()), mode(&local)), (0o700, 0o700));
    let journal = fs::read(local.join("journal")).unwrap();
    let holds = |text: &str| journal.windows(text.len()).any(|bytes| bytes == text.as_bytes());
    assert!(holds("--api-key") && !holds("hush"));

    // A reader of a live trace keeps rows in the temporary folder, here until its output is taken.
    let sql = "with recursive n(i) as (select 1 union all select i + 1 from n limit 200000) select * from n";
    let mut query = wavetap();
    query.arg("query").arg(run.trace()).args([sql, "--format", "csv"]);
    let _query = Job::start(query.env("TMPDIR", run.path("tmp")));
    let kept = || Vec::from_iter(run.path("tmp").read_dir().unwrap().flatten());
    wait_until("the reader's folder", || !kept().is_empty());
    assert!(kept().iter().all(|entry| mode(entry.path()) & 0o077 == 0));

    job.go_on();
    assert_eq!(job.finish(), 0);
    let command = "sh -c 'echo up; read line' --api-key '***' '--url=x://me:***@y' --lr 3";
    assert_eq!(run.rows("select rank, command from processes"), [format!("5,{command}")]);
}
