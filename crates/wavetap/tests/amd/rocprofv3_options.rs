//! How `wavetap rocprofv3` reads flags, variables and job files. Nothing here runs a program.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use wavetap_testbed::needs;

use crate::profiled::{Run, text, wavetap};

/// The options of each run, or the refusal; and the warnings.
fn read(flags: &str, variables: &[(&str, &str)]) -> (Result<Vec<Value>, String>, Vec<String>) {
    let mut command = wavetap();
    command.arg("rocprofv3").args(shlex::split(flags).unwrap()).args(["--echo", "--", "true"]);
    let output =
        command.env("ROCPROF_LOG_LEVEL", "config").envs(variables.iter().copied()).output();
    let (status, said) =
        output.map(|it| (it.status, String::from_utf8(it.stderr).unwrap())).unwrap();
    let options = |line: &str| {
        let mut options: Value =
            serde_json::from_str(line.strip_prefix("wavetap: options: ")?).ok()?;
        options.as_object_mut()?.retain(|key, _| key != "echo" && key != "log_level");
        Some(options)
    };
    let warnings = said.lines().filter(|line| options(line).is_none()).map(String::from).collect();
    let jobs = said.lines().filter_map(options).collect();
    (if status.success() { Ok(jobs) } else { Err(said) }, warnings)
}

fn read_file(
    name: &str,
    content: impl AsRef<[u8]>,
    flags: &str,
) -> (Result<Vec<Value>, String>, Vec<String>) {
    let run = Run::new();
    fs::write(run.path(name), content).unwrap();
    read(&format!("-i {} {flags}", text(&run.path(name))), &[])
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn each_real_job_file_is_read_or_refused_for_what_it_holds() {
    let Some(data) = needs::shared_data() else { return };
    let mut paths = files_in(&data.join("counters/vcopy"));
    paths.retain(|path| text(path).contains("/perfmon/pmc_perf"));
    let mut accepted = 0;
    for path in paths.into_iter().chain(files_in(&data.join("inputs"))) {
        let content = fs::read_to_string(&path).unwrap();
        let has = |key: &str| content.contains(key);
        let reasons = [
            (content.is_empty(), "is empty"),
            (has("architectures:"), "holds definitions of counters"),
            (has("pc_sampling_unit"), "has no PC sampling"),
            (has("att_target_cu"), "has no thread trace"),
            (has("spm_beta_enabled"), "has no streaming performance monitor"),
            (has("kfd_trace"), "`kfd_trace` in job 1"),
            // rocprofv3's own test expects this one to fail.
            (text(&path).contains("negate-aggregate"), "no tracing options were enabled"),
        ];
        let (jobs, warnings) = read(&format!("-i {}", text(&path)), &[]);
        if let Some((_, reason)) = reasons.iter().find(|(applies, _)| *applies) {
            assert!(jobs.as_ref().is_err_and(|it| it.contains(reason)), "{path:?}: {jobs:?}");
            continue;
        }
        assert_eq!(warnings, [""; 0], "{path:?}");
        let jobs = jobs.unwrap();
        let lists = content.matches("pmc:").count() + content.matches("\"pmc\"").count();
        assert_eq!(jobs.iter().filter(|job| job["pmc"].is_array()).count(), lists, "{path:?}");
        let names = jobs.iter().filter_map(|job| job["pmc"].as_array()).flatten();
        assert!(names.map(|name| name.as_str().unwrap()).all(has) && !jobs.is_empty(), "{path:?}");
        accepted += 1;
    }
    assert_eq!(accepted, 59);
}

#[test]
fn job_files_read_the_same_however_they_were_saved() {
    let expected = Ok(vec![json!({"pmc": ["A", "B[3]"]}), json!({"pmc": ["C:device=1"]})]);
    for (name, content) in [
        ("a.txt", "pmc: A B[3] # pmc: X\n# pmc: Y\n\ngpu:\npmc: C:device=1"),
        ("a.TXT", "PMC :\tA,\u{a0}B[3]\r  pmc:C:device=1\r"),
        ("a.yml", "jobs:\n  - pmc: [A, \"B[3]\"]\n  - PMC:\u{a0}C:device=1\n    kfd-trace: no\n"),
        ("a.json", r#"{"jobs": [{"pmc": ["A B[3]"], "stats": null}, {"pmc": "C:device=1"}]}"#),
    ] {
        let windows = format!("\u{feff}{}", content.replace('\n', "\r\n"));
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [content.as_bytes(), windows.as_bytes(), &wide] {
            assert_eq!(read_file(name, bytes, ""), (expected.clone(), vec![]), "{name}");
        }
    }
}

#[test]
fn flags_decide_before_variables_and_passes_add_up() {
    let variables = [
        ("ROCPROF_HSA_CORE_API_TRACE", "1"),
        ("ROCPROF_HIP_COMPILER_API_TRACE", "1"),
        ("ROCPROF_COUNTER_GROUPS", "pmc: A B\npmc: C"),
        ("ROCPROF_COLLECTION_PERIOD", "1:2:3;4:5:0"),
        ("ROCPROF_MINIMUM_OUTPUT_BYTES", "2048"),
        ("ROCPROF_KERNEL_TRAC", "1"),
    ];
    let (jobs, warnings) = read("--hip-trace --hip-compiler-trace OFF -o a -o b", &variables);
    let expected = json!({
        "hip_trace": true, "hip_runtime_trace": true, "hip_compiler_trace": false,
        "hsa_core_trace": true, "pmc_groups": [["A", "B"], ["C"]], "minimum_output_data": 2,
        "collection_period": ["1:2:3", "4:5:0"], "collection_period_unit": "nsec", "output_file": "b",
    });
    assert_eq!(jobs, Ok(vec![expected]));
    assert_eq!(warnings[1].trim(), "Did you mean ROCPROF_KERNEL_TRACE?");

    let (jobs, warnings) = read_file("a.txt", "pmc: C\nrange: 1:4", "--pmc A --pmc B");
    assert_eq!(jobs, Ok(["A", "B", "C"].map(|name| json!({"pmc": [name]})).into()));
    assert!(warnings[0].ends_with("a.txt has no effect: range: 1:4"), "{warnings:?}");
}

#[test]
fn mistakes_and_missing_features_are_refused_by_name() {
    for (flags, message) in [
        ("--att", "(--att) is refused: wavetap has no thread trace"),
        ("-p 12", "--attach (--pid) is refused"),
        ("--pc-sampling-interval 1", "--pc-sampling-interval is refused"),
        ("--att-target-cu 0", "--att-target-cu is refused"),
        ("--perfetto-backend system", "--perfetto-backend cannot be `system`"),
        ("--kernel-trace ./app", "The command goes after --"),
        ("--stats", "no tracing options were enabled for --stats"),
        ("-f xml", "Choose from csv, json"),
        ("-P 1:2", "Write DELAY:DURATION:REPEAT"),
        ("-P 1:1e99:1", "Write DELAY:DURATION:REPEAT"),
        ("--pmc A --kernel-iteration-range 5-3", "cannot be `5-3`"),
        ("--pmc A --kernel-include-regex (?!a)", "look-around"),
        ("--pmc A:gpu=1", "NAME:device=N"),
        ("--pmc A -E missing.yaml", "--extra-counters cannot be `missing.yaml`"),
        ("-s --summary-groups a)|(b", "Correct the pattern"),
    ] {
        let said = read(flags, &[]).0.unwrap_err();
        assert!(said.contains(message), "{flags}: {said}");
    }
    let said = read("", &[("ROCPROF_PC_SAMPLING_UNIT", "time")]).0.unwrap_err();
    assert!(said.contains("ROCPROF_PC_SAMPLING_UNIT is refused"), "{said}");

    let deep = format!("{{\"jobs\": {}{}}}", "[".repeat(500), "]".repeat(500));
    for (name, content, message) in [
        (
            "a.yaml",
            "jobs:\n- {}\n- output_file: b",
            "--output-file is `a`, but `output_file` in job 2",
        ),
        ("a.yaml", "jobs:\n- pmc: [A]\n  pmc_groups: [[B]]", "does not go with `pmc_groups`"),
        ("a.yaml", "jobs:\n- pmc: [A]\n  pmc: [B]", "duplicate"),
        ("a.yaml", "jobs:\n- pmc:\n    stats: true", "Check its indentation"),
        ("a.json", "{\"jobs\": [\n{\"pmc\": [", "line 2"),
        ("a.json", &deep, "recursion limit"),
        ("a.yaml", &deep, "a.yaml: "),
        ("a.txt", "# pmc: A", "names no counters"),
        ("a.txt", &"#".repeat(2 << 20), "(1 MiB)"),
        ("a.txt", "pmc: A\n// pmc: B", "line 2 of"),
        ("a.xml", "", "End it in .txt"),
    ] {
        let said = read_file(name, content, "-o a").0.unwrap_err();
        assert!(said.contains(message), "{name}: {said}");
    }
}
