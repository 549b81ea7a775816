//! `import`, and `export` as rocprofv3's files.

use std::fs;

use wavetap_trace::schema::{KernelRow, ProcessRow};

use crate::{Folder, names, small};

const KERNELS: &str = "Kernel_Name,Start_Timestamp,End_Timestamp\n=cmd(),1001,1502\nb,2001,2103\n";

fn entries(folder: &Folder, path: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.join(path)).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_bad_file_leaves_no_trace_and_spares_the_old_one() {
    let folder = Folder::with(small);
    fs::write(folder.join("good.csv"), KERNELS).unwrap();
    fs::write(folder.join("cut.csv"), &KERNELS[..KERNELS.len() - 8]).unwrap();
    let before = folder.json();
    for output in ["new.wavetap", "t.wavetap --force"] {
        let (status, _, stderr) = folder.run(&format!("import good.csv cut.csv -o {output}"));
        assert!(
            status == 1 && stderr.contains("cut.csv, line 3: the file is cut short"),
            "{stderr}"
        );
    }
    let (status, _, stderr) = folder.run("import good.csv -o t.wavetap");
    assert!(status == 1 && stderr.contains("--force"), "{stderr}");
    assert_eq!(entries(&folder, "."), ["cut.csv", "good.csv", "t.wavetap"]);
    assert_eq!(folder.json(), before);

    folder.stdout("import good.csv -o t.wavetap --force");
    assert_eq!(folder.json()["kernels"][0]["total_ns"], 501);
}

#[test]
fn report_and_query_take_a_file_and_guard_its_formulas() {
    let folder = Folder::with(|_| {});
    fs::write(folder.join("k.csv"), KERNELS).unwrap();
    assert!(folder.stdout("report k.csv --format csv").contains("\nkernel,'=cmd(),"));
    assert_eq!(
        folder.stdout("query k.csv --format csv select(min(name))as[n]from[kernels]"),
        "n\n'=cmd()\n"
    );
}

#[test]
fn processes_with_one_pid_get_csv_files_of_their_own() {
    let folder = Folder::with(|w| {
        let [host, name] = names(w, ["../node", "k"]);
        for (process, end_ns) in [(1, Some(1502)), (2, Some(1703)), (2, None)] {
            let kernel = KernelRow { host, pid: 7, process, name, end_ns, ..Default::default() };
            w.push(&KernelRow { start_ns: Some(1001), ..kernel }).unwrap();
        }
        w.push(&ProcessRow { host, pid: 7, process: 1, ..Default::default() }).unwrap();
    });
    let (status, _, stderr) = folder.run("export t.wavetap --format csv -o out");
    assert!(
        status == 0 && stderr.contains("left out, as they have no end or failed: 1"),
        "{stderr}"
    );
    let files = ["agent_info", "domain_stats", "kernel_stats", "kernel_trace"]
        .map(|it| format!("7_{it}.csv"));
    assert_eq!(entries(&folder, "out/_node"), files);
    assert_eq!(entries(&folder, "out/run_2/_node"), files);
    assert!(folder.run("export t.wavetap --format csv -o out").2.contains("out is not empty"));

    folder.stdout("export t.wavetap --format json -o out.json");
    for exported in ["out", "out.json"] {
        let sql = "select(count(distinct[process])||':'||sum(end_ns))as[n]from[kernels]";
        assert_eq!(folder.stdout(&format!("query {exported} --format csv {sql}")), "n\n2:3205\n");
    }
}
