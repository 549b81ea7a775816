//! `wavetap rocprofv3` and `rocprofv3-avail`, on the real runtimes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Value, json};
use wavetap_testbed::{needs, stdout_of};

use crate::Bed;
use crate::profiled::{Job, text, wait_until};

/// What the double of aqlprofile counts for each work-group; see `counters.rs`.
const WAVES: u64 = 32 * 4000 + 31 * 32 / 2;

type Row = BTreeMap<String, String>;

impl Bed {
    /// The binary under another name.
    fn linked(&self, name: &str) -> Command {
        let link = self.run.path(name);
        let _ = std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_wavetap"), &link);
        fs::create_dir_all(self.out("")).unwrap();
        let mut command = Command::new(link);
        self.machine.host(command.current_dir(self.out("")));
        command
    }

    /// Lacks only the program.
    fn rocprofv3(&self, flags: &str) -> Command {
        let mut command = self.linked("rocprofv3");
        command.args(shlex::split(flags).unwrap()).arg("--");
        command
    }

    fn on_case(&self, flags: &str, case: &str) -> Command {
        let mut command = self.rocprofv3(flags);
        command.arg(self.amd.hip_program("cases")).arg(case).arg(self.amd.hip_module("module"));
        command
    }

    /// In `script`, `$0` is the program with the cases.
    fn on_script(&self, flags: &str, script: &str) -> Command {
        let mut command = self.rocprofv3(flags);
        command.args(["sh", "-c", script]).arg(self.amd.hip_program("cases"));
        command
    }

    /// Four kernels of 10 work-groups and four of 300, in turn.
    fn counting(&self, flags: &str) -> Command {
        let double = self.amd.double("aqlprofile", "libhsa-amd-aqlprofile64.so");
        let libraries =
            format!("{}:{}", text(&self.amd.libraries()), text(double.parent().unwrap()));
        let mut command = self.on_case(flags, "counted");
        command.env("LD_LIBRARY_PATH", libraries).env("ROCPROFILER_METRICS_PATH", definitions());
        command
    }

    fn out(&self, name: &str) -> PathBuf {
        self.run.path("out").join(name)
    }

    /// Hidden ones too.
    fn listing(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.out(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    #[track_caller]
    fn csv(&self, name: &str) -> Vec<Row> {
        csv::Reader::from_path(self.out(name)).unwrap().deserialize().map(Result::unwrap).collect()
    }

    /// How many rows have each combination of values in `columns`.
    #[track_caller]
    fn tally(&self, name: &str, columns: &[&str]) -> Value {
        let mut counts = BTreeMap::<String, u32>::new();
        for row in self.csv(name) {
            let values: Vec<_> = columns.iter().map(|&column| row[column].as_str()).collect();
            *counts.entry(values.join(" ")).or_default() += 1;
        }
        json!(counts)
    }
}

fn definitions() -> PathBuf {
    needs::shared_data().unwrap().join("counters/definitions/config.yaml")
}

#[track_caller]
fn stderr_of(command: &mut Command, expected_status: i32) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert_eq!(status.code(), Some(expected_status), "{stderr}");
    stderr
}

fn first_line(path: &Path) -> String {
    fs::read_to_string(path).unwrap().lines().next().unwrap().into()
}

#[test]
fn a_system_trace_has_the_files_and_columns_of_rocprofv3() {
    let (Some(bed), Some(data), Some(perfetto)) =
        (Bed::new(&["gfx90a"]), needs::shared_data(), needs::perfetto())
    else {
        return;
    };
    let mut tour = bed.rocprofv3(
        "-s --hsa-amd-trace=no --stats -f csv json,pftrace rocpd otf2 -d %tag% -o run -T -S -D \
         --summary-groups 'KERNEL_DISPATCH|MEMORY_COPY' --summary-output-file summary --group-by-queue",
    );
    stdout_of(tour.arg(bed.amd.hip_program("tour")).arg(bed.amd.hip_module("module")));
    let traces = ["hip_api", "hsa_api", "kernel", "marker_api", "memory_allocation", "memory_copy"];
    let tables =
        traces.iter().flat_map(|it| [format!("{it}_trace.csv"), format!("{it}_stats.csv")]);
    let others = "agent_info.csv domain_stats.csv results results.db results.def results.json \
                  results.otf2 results.pftrace summary.txt";
    let names = tables.chain(others.split(' ').map(String::from));
    let mut expected: Vec<_> = names.map(|name| format!("run_{name}")).collect();
    expected.sort();
    assert_eq!((bed.listing(""), bed.listing("tour")), (vec!["tour".into()], expected));

    for (ours, theirs) in [
        ("kernel_trace", "gfx1151-llama/decode_kernel_trace"),
        ("hip_api_trace", "gfx1151-llama/decode_hip_api_trace"),
        ("agent_info", "gfx950-hipkittens/hit_rate_agent_info"),
        ("kernel_stats", "aorta-stats/aorta_kernel_stats"),
    ] {
        let ours = first_line(&bed.out(&format!("tour/run_{ours}.csv")));
        assert_eq!(ours, first_line(&data.join(format!("csv/{theirs}.csv"))));
    }
    let kernels =
        bed.tally("tour/run_kernel_trace.csv", &["Kernel_Name", "Grid_Size_X", "Agent_Id"]);
    for (kernel, count) in
        [("from_module 128", 5), ("scale 512", 10), ("tiled 512", 3), ("last 64", 20)]
    {
        assert_eq!(kernels[format!("{kernel} Agent 1")], count, "{kernels}");
    }
    let domains = |file: &str| -> Vec<String> {
        let counts = bed.tally(&format!("tour/run_{file}_trace.csv"), &["Domain"]);
        counts.as_object().unwrap().keys().cloned().collect()
    };
    assert_eq!(domains("hsa_api"), ["HSA_CORE_API"]);
    assert_eq!(domains("hip_api"), ["HIP_COMPILER_API_EXT", "HIP_RUNTIME_API_EXT"]);
    let ranges = json!({"copies": 1, "module": 1, "streams": 1, "tiles": 1, "graph": 1, "end": 1});
    assert_eq!(bed.tally("tour/run_marker_api_trace.csv", &["Function"]), ranges);

    let summary = fs::read_to_string(bed.out("tour/run_summary.txt")).unwrap();
    let titles = |text: &str| -> Vec<String> {
        text.lines().filter(|it| it.starts_with("ROCPROFV3")).map(String::from).collect()
    };
    let theirs = fs::read_to_string(data.join("csv/upstream-docs/summary.txt")).unwrap();
    let mut ours = titles(&summary);
    assert_eq!(ours.remove(6), "ROCPROFV3 KERNEL_DISPATCH + MEMORY_COPY SUMMARY:");
    assert_eq!(ours.remove(2), "ROCPROFV3 MARKER_API SUMMARY:");
    assert_eq!(ours, titles(&theirs));
    let heading = |text: &str| -> Vec<String> {
        text.lines()
            .skip_while(|it| !it.contains("MEMORY_ALLOCATION SUMMARY"))
            .take(4)
            .map(String::from)
            .collect()
    };
    assert_eq!(heading(&summary), heading(&theirs));
    let duration = |row: &Row| {
        ["End", "Start"].map(|it| row[&format!("{it}_Timestamp")].parse::<u64>().unwrap())
    };
    let rows = bed.csv("tour/run_kernel_trace.csv");
    let total: u64 = rows
        .iter()
        .filter(|it| it["Kernel_Name"] == "last")
        .map(duration)
        .map(|[end, start]| end - start)
        .sum();
    let line = summary.lines().find(|it| it.starts_with("| last ")).unwrap();
    let cells: Vec<_> = line.split('|').map(str::trim).collect();
    assert_eq!(cells[2..5], ["KERNEL_DISPATCH", "20", &total.to_string()]);

    for row in bed.csv("tour/run_memory_allocation_trace.csv") {
        let [end, start] = duration(&row);
        assert!(end > start, "{row:?}");
    }

    let database = rusqlite::Connection::open(bed.out("tour/run_results.db")).unwrap();
    let count =
        database.query_row("select count(*) from kernels where name = 'last'", [], |it| it.get(0));
    assert_eq!(count, Ok(20));
    let on_queues = "select count(*) from slice join track on track_id = track.id \
                     where slice.name = 'last' and track.name like 'device % queue %'";
    assert_eq!(perfetto.query(bed.out("tour/run_results.pftrace"), [on_queues]), [json!([[20]])]);
}

#[test]
fn regions_names_and_variables_choose_the_rows() {
    let Some(bed) = Bed::new(&["gfx942"]) else { return };
    let names = |prefix: &str| bed.tally(&format!("{prefix}_kernel_trace.csv"), &["Kernel_Name"]);
    stdout_of(&mut bed.on_case("--kernel-trace -f csv -o a --selected-regions", "paused"));
    assert_eq!(names("a"), json!({"from_module": 2, "void numbered<1>()": 2}));

    // Without the flag, recording is on until the first pause.
    let mut by_variables = bed.on_case("--output-config", "paused");
    for (name, value) in [
        ("KERNEL_TRACE", "1"),
        ("OUTPUT_FORMAT", "CSV"),
        ("OUTPUT_FILE_NAME", "b"),
        ("DEMANGLE_KERNELS", "0"),
        ("AGENT_INDEX", "type-relative"),
    ] {
        by_variables.env(format!("ROCPROF_{name}"), value);
    }
    stdout_of(&mut by_variables);
    let mangled =
        json!({"from_module.kd": 2, "_Z8numberedILi0EEvv.kd": 1, "_Z8numberedILi1EEvv.kd": 2});
    assert_eq!(names("b"), mangled);
    assert_eq!(bed.tally("b_kernel_trace.csv", &["Agent_Id"]), json!({"GPU 0": 5}));
    stdout_of(&mut bed.on_case("-i b_config.json -d again", "paused"));
    assert_eq!(names("again/b"), mangled);

    stdout_of(&mut bed.on_case("--kernel-trace -f csv -o a --kernel-rename", "crowd"));
    assert_eq!(names("a"), json!({"0": 1000, "1": 1000, "2": 1000}));
    stdout_of(&mut bed.on_case("--kernel-trace -f csv -o a --kokkos-trace", "kokkos"));
    assert_eq!(names("a"), json!({"axpy": 1, "void numbered<1>()": 1}));

    let listing = bed.listing("");
    let said = stderr_of(
        &mut bed.on_case("--kernel-trace -P 1:1:1 --collection-period-unit hour", "fork"),
        0,
    );
    assert!(said.contains("nothing was recorded"), "{said}");
    let said = stderr_of(
        &mut bed.on_case("--kernel-trace -P 0:1000:1 --minimum-output-data 1", "fork"),
        0,
    );
    assert!(said.contains("its data is under --minimum-output-data"), "{said}");
    assert_eq!(bed.listing(""), listing);
}

#[test]
fn passes_filters_and_groups_choose_what_is_counted() {
    let (Some(bed), Some(data)) = (Bed::new(&["gfx942"]), needs::shared_data()) else { return };
    let counted = |folder: &str, columns: &[&str]| {
        bed.tally(&format!("{folder}/c_counter_collection.csv"), columns)
    };
    let flags = "-f csv -o c --pmc SQ_WAVES,NO_SUCH GRBM_COUNT:device=7 --pmc TCC_HIT_sum GRBM_COUNT:device=0 \
                 --kernel-include-regex numbered --kernel-exclude-regex '<0>' --kernel-iteration-range '[1, 3-4]'";
    let said = stderr_of(&mut bed.counting(flags), 0);
    assert!(said.contains("NO_SUCH is left out"), "{said}");
    assert_eq!(bed.listing("pass_1"), ["c_agent_info.csv", "c_counter_collection.csv"]);
    let waves = |dispatch| format!("{dispatch} SQ_WAVES {}.000000", 300 * WAVES);
    let values = counted("pass_1", &["Dispatch_Id", "Counter_Name", "Counter_Value"]);
    assert_eq!(values, json!({waves(2): 1, waves(6): 1, waves(8): 1}));
    assert_eq!(counted("pass_2", &["Counter_Name"]), json!({"TCC_HIT_sum": 3, "GRBM_COUNT": 3}));

    let inputs = data.join("inputs/upstream-tests/counter-collection");
    let inputs = text(&inputs);
    stdout_of(&mut bed.counting(&format!("-f csv -o c -d groups -i {inputs}/multiplex/input.yml")));
    let expected = json!({"640 SQ_WAVES": 4, "640 GRBM_COUNT": 4, "19200 GRBM_GUI_ACTIVE": 4});
    assert_eq!(counted("groups", &["Grid_Size", "Counter_Name"]), expected);

    let extra = format!(
        "-i {inputs}/extra_counters/input.txt -E {inputs}/extra_counters/extra_counters.yaml"
    );
    stdout_of(&mut bed.counting(&format!("-f csv -o c --kernel-trace {extra}")));
    assert_eq!(counted("pmc_1", &["Counter_Name"]), json!({"TEST_YAML_LOAD": 8}));
    assert_eq!(bed.csv("pmc_1/c_kernel_trace.csv").len(), 8);
}

#[test]
fn a_killed_program_has_its_files_under_the_default_name() {
    let Some(bed) = Bed::new(&["gfx942"]) else { return };
    let said = stderr_of(&mut bed.on_case("--hip-runtime-trace", "killed"), 128 + libc::SIGKILL);
    let [host] = &bed.listing("")[..] else { panic!("{said}") };
    let [file] = &bed.listing(host)[..] else { panic!("{said}") };
    let database = rusqlite::Connection::open(bed.out(host).join(file)).unwrap();
    let launches =
        "select pid || '_results.db', count(*) from regions where name = 'hipLaunchKernel'";
    let found = database.query_row(launches, [], |it| Ok((it.get(0)?, it.get(1)?)));
    assert_eq!(found, Ok((file.clone(), 8)));
}

#[test]
fn no_process_replaces_the_files_of_another() {
    let Some(bed) = Bed::new(&["gfx942"]) else { return };
    let flags = "--kernel-trace -f csv -o same";
    let sizes = || -> Vec<usize> {
        let names = bed.listing("").into_iter().filter(|name| name.ends_with("kernel_trace.csv"));
        let mut sizes: Vec<_> = names.map(|name| bed.csv(&name).len()).collect();
        sizes.sort();
        sizes
    };
    // One command waits, as a slow rank would, while another runs two processes.
    let mut slow = Job::start(&mut bed.on_script(flags, "echo ready; read go; $0 crowd"));
    slow.wait_at("ready");
    stdout_of(&mut bed.on_script(flags, "$0 counted; $0 fork"));
    slow.go_on();
    assert_eq!(slow.finish(), 0);
    assert_eq!((sizes(), bed.csv("same_kernel_trace.csv").len()), (vec![2, 8, 3000], 8));

    // A later command replaces the plain name, and its straggler gets one of its own.
    stdout_of(Command::new("mkfifo").arg(bed.run.path("gate")));
    let script = "$0 fork; (read go < ../gate; $0 counted) > /dev/null 2>&1 &";
    stdout_of(&mut bed.on_script(flags, script));
    assert_eq!(sizes(), [2, 2, 3000]);
    fs::write(bed.run.path("gate"), "\n").unwrap();
    wait_until("the last files", || !bed.listing("").iter().any(|name| name.starts_with('.')));
    assert_eq!(sizes(), [2, 2, 8, 3000]);
}

#[test]
fn a_second_run_replaces_an_otf2_archive_whole() {
    let (Some(bed), Some(_)) = (Bed::new(&["gfx942"]), needs::readers()) else { return };
    for (case, kernels) in [("counted", 8), ("fork", 2)] {
        stdout_of(&mut bed.on_case("--kernel-trace -f otf2 -o run", case));
        let events = stdout_of(Command::new("otf2-print").arg(bed.out("run_results.otf2")));
        let is_kernel = |line: &&str| line.starts_with("ENTER") && line.contains("numbered");
        assert_eq!(events.lines().filter(is_kernel).count(), kernels, "{events}");
    }
    assert_eq!(bed.listing(""), ["run_results", "run_results.def", "run_results.otf2"]);
}

#[test]
fn only_the_chosen_ranks_have_files() {
    let Some(bed) = Bed::new(&["gfx942"]) else { return };
    let flags = "--kernel-trace -o %rank%.%q{RANK} --profile-mpi-ranks 1-2,8";
    stdout_of(&mut bed.on_script(flags, "RANK=0 $0 fork; RANK=2 $0 fork"));
    stderr_of(bed.on_script(flags, "$0 fork; exit 7").env("OMPI_COMM_WORLD_RANK", "3"), 7);
    stderr_of(bed.on_script(flags, "$0 fork; exit 7").env("OMPI_COMM_WORLD_RANK", "8"), 7);
    assert_eq!(bed.listing(""), ["2.2_results.db", "8.8_results.db"]);
}

#[test]
fn avail_describes_counters_as_rocprofv3_does() {
    let (Some(bed), Some(data)) = (Bed::new(&["gfx1100", "gfx90a"]), needs::shared_data()) else {
        return;
    };
    let avail = |arguments: &str| {
        let mut command = bed.linked("rocprofv3-avail");
        command.args(arguments.split(' ')).env("ROCPROFILER_METRICS_PATH", definitions());
        command
    };
    let theirs = fs::read_to_string(data.join("csv/upstream-docs/list-avail.txt")).unwrap();
    let ours = stdout_of(&mut avail("-d 1 info --pmc SQ_WAVES ALUStalledByLDS"));
    assert_eq!(ours.lines().count(), 12, "{ours}");
    for line in ours.lines().filter(|line| *line != "GPU:1" && !line.starts_with("Description")) {
        assert!(theirs.lines().any(|it| it == line), "{line}");
    }
    assert!(stdout_of(&mut avail("list")).split_whitespace().any(|name| name == "GL2C_HIT"));
    assert!(
        stdout_of(&mut avail("-d 1 list --agent")).contains("logical_node_id               :\t2\n")
    );
    let fits = stdout_of(&mut avail("-d 1 pmc-check SQ_WAVES TCC_HIT_sum"));
    assert_eq!(
        fits,
        "Following input counters can be collected together on GPU:1\tSQ_WAVES\tTCC_HIT_sum\n"
    );
    for (arguments, status, message) in [
        ("-d 1 pmc-check TCC_HIT TCC_MISS TCC_REQ TCC_READ TCC_WRITE", 1, "they need 2 passes"),
        ("pmc-check SQ_WAVES:device=2", 2, "there is no GPU 2"),
        ("-d 1 pmc-check SQ_WAVS", 1, "SQ_WAVES"),
        ("list --pc-sampling", 2, "--pc-sampling is refused"),
    ] {
        let said = stderr_of(&mut avail(arguments), status);
        assert!(said.contains(message), "{said}");
    }
    stdout_of(bed.rocprofv3("-L -o all").env("ROCPROFILER_METRICS_PATH", definitions()));
    assert_eq!(
        fs::read_to_string(bed.out("all_list_avail.txt")).unwrap(),
        stdout_of(&mut avail("info --pmc"))
    );
}
