use serde_json::json;

use super::{Folder, T0, job};

/// Asserts the first and the last correlation id of each process's calls, and of its kernels.
#[track_caller]
fn assert_kept(folder: &Folder, flags: &str, calls: &str, kernels: Option<&str>) {
    folder.stdout(&format!("export t.wavetap --format rocpd -o out.db {flags}"));
    let ids = |table| {
        format!(
            "(select min(correlation_id) || '-' || max(correlation_id) from {table} where process = p.process)"
        )
    };
    let sql = format!("select {} c, {} k from processes p", ids("api_calls"), ids("kernels"));
    let row = json!({"c": calls, "k": kernels});
    assert_eq!(folder.query("out.db", &sql), json!([row, row]));
}

#[test]
fn a_time_window_is_on_the_common_clock() {
    let folder = Folder::with(job);
    assert_kept(&folder, "--to 10us", "1-9", None);
    assert_kept(&folder, "--from 20.7us --to 0.0231ms", "20-21", Some("1-3"));
    assert_kept(&folder, &format!("--from @{}", T0 + 28_000), "27-27", Some("10-26"));
}

#[test]
fn a_marker_window_keeps_the_work_that_it_launched() {
    let folder = Folder::with(job);
    assert_kept(&folder, "--marker step --occurrence 2", "10-18", Some("10-17"));
    assert_kept(&folder, "--marker s*p --occurrence 2-9", "10-27", Some("10-26"));
    assert_kept(&folder, "--marker line*[31m", "6-14", Some("6-14"));
}

#[test]
fn a_window_that_holds_nothing_is_refused_with_the_next_step() {
    let folder = Folder::with(job);
    for (flags, status, text) in [
        ("--from 1s", 1, "It lasts 0.000048901s"),
        ("--from 2us --to 1us", 2, "--to is not after --from"),
        ("--from 12", 2, "with its unit"),
        ("--marker ste", 1, "no range named \"ste\""),
        ("--marker step --occurrence 4", 1, "up to 3"),
        ("--marker step --occurrence 0", 2, "from 1"),
        ("--marker step --to 1s", 2, "cannot be used with"),
        ("--occurrence 1", 2, "--marker"),
    ] {
        let (code, _, said) =
            folder.run(&format!("export t.wavetap --format chrome -o out {flags}"));
        assert!(code == status && said.contains(text), "{flags}: {code}: {said}");
        assert!(!folder.join("out").exists());
    }
}
