use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use wavetap_testbed::{needs, stdout_of};
use wavetap_trace::schema::*;

use super::{Folder, HOSTILE, T0, imported, job, slower_job, sorted, wreck};

const EXPORT: &str = "export t.wavetap --format chrome -o out.json";
const BERT: &str = "kineto/h100-bert-small.json.gz";

#[test]
fn holistic_trace_analysis_reads_an_export_as_it_does_pytorchs_own_file() {
    let (Some(torch), Some(data)) = (needs::torch(), needs::shared_data()) else { return };
    // It gives a kernel of less than a microsecond a negative duration.
    let (bert, ranks) = (imported(&data.join(BERT)), Folder::with(|w| slower_job(w, 10)));
    bert.stdout("export t.wavetap --format chrome -o ours/");
    ranks.stdout("export t.wavetap --format chrome -o ours/");
    fs::create_dir(bert.join("theirs")).unwrap();
    fs::copy(data.join(BERT), bert.join("theirs/trace.json.gz")).unwrap();

    let mut python = Command::new(torch.path());
    python.args(["-c", include_str!("holistic.py")]);
    let said = stdout_of(python.args([bert.join("theirs"), bert.join("ours"), ranks.join("ours")]));
    let [theirs, ours, job]: [Value; 3] =
        serde_json::from_str(said.lines().last().unwrap()).unwrap();
    assert_eq!(ours["0"]["work"].as_array().unwrap().len(), 61);
    assert_eq!(ours["0"]["work"], theirs["0"]["work"]);
    // It rounds times to microseconds, from floats with other first digits.
    let [a, b] = [&ours, &theirs].map(|it| it["0"]["kernel_time"].as_f64().unwrap());
    assert!(b > 100.0 && (a - b).abs() <= 2.0, "{a} and {b}");

    let mut work = vec![json!(["Memcpy HtoD (Pinned -> Device)", 7, "cudaMemcpyAsync"]); 3];
    work.extend(HOSTILE.iter().cycle().take(24).map(|name| json!([name, 7, "cudaLaunchKernel"])));
    for rank in ["0", "1"] {
        assert_eq!(sorted(job[rank]["work"].clone()), sorted(work.clone().into()));
    }
}

#[test]
fn perfetto_reads_one_file_of_two_ranks_with_its_arrows() {
    let Some(perfetto) = needs::perfetto() else { return };
    let folder = Folder::with(job);
    folder.stdout(EXPORT);
    let [kernels, arrows, range] = perfetto.query(
        folder.join("out.json"),
        [
            "select count(*), count(distinct name), count(distinct track_id), min(dur), max(dur)
             from slice where category = 'kernel'",
            "select count(*), min(b.ts - a.ts), max(b.ts - a.ts)
             from flow join slice a on a.id = slice_out join slice b on b.id = slice_in",
            "select dur from slice where name glob 'line*' and category = 'user_annotation'",
        ],
    );
    assert_eq!(kernels, json!([[48, 8, 2, 801, 801]]));
    assert_eq!(arrows, json!([[54, 20_000, 20_000]]));
    assert_eq!(range, json!([[10_000], [10_000]]));

    // Both have the same ids, and each keeps its own work.
    let sql = "select count(*) n, min(start_ns) t from kernels group by process";
    assert_eq!(
        folder.query("out.json", sql),
        json!([{"n": 24, "t": T0 + 20_100}, {"n": 24, "t": T0 + 20_100}])
    );
}

#[test]
fn ranks_and_hostile_names_come_back_from_a_folder() {
    let folder = Folder::with(job);
    fs::create_dir(folder.join("out")).unwrap();
    fs::write(folder.join("out/rank-9.json"), "of an earlier export").unwrap();
    folder.stdout("export t.wavetap --format chrome -o out");
    folder.stdout("import out -o back.wavetap");
    let moved = "start_ns end_ns";
    folder.assert_same(PROCESSES, "");
    folder.assert_same(THREADS, "");
    folder.assert_same(DEVICES, "");
    folder.assert_same(API_CALLS, moved);
    folder.assert_same(MARKERS, &format!("{moved} runtime depth?"));
    folder.assert_same(
        KERNELS,
        &format!("{moved} dispatch_id marker_path? grid_y? grid_z? block_y? block_z?"),
    );
    folder.assert_same(COPIES, &format!("{moved} marker? marker_path? destination_device?"));

    fs::write(folder.join("out/notes.txt"), "the user's").unwrap();
    let (status, _, said) = folder.run("export t.wavetap --format chrome -o out");
    assert!(status == 1 && said.contains("holds other files"), "{said}");
    assert_eq!(fs::read_dir(folder.join("out")).unwrap().count(), 3);
}

#[test]
fn real_files_come_back_from_chrome() {
    let Some(data) = needs::shared_data() else { return };
    for file in [BERT, "kineto/vllm-decode-graph.json.gz"] {
        let folder = imported(&data.join(file));
        folder.stdout(EXPORT);
        folder.stdout("import out.json -o back.wavetap");
        TABLES.iter().for_each(|table| folder.assert_same(table, ""));
    }
}

#[test]
fn unfinished_rows_and_losses_show() {
    let folder = Folder::with(wreck);
    folder.stdout(EXPORT);
    assert_eq!(folder.run("check out.json").0, 3);
    let sql = "select name, start_ns, end_ns from kernels where length(name) < 99";
    assert_eq!(
        sorted(folder.query("out.json", sql)),
        sorted(json!([
            {"name": "nul\0inside (unfinished)", "start_ns": T0, "end_ns": T0 + 9},
            {"name": "(unnamed) (unfinished)", "start_ns": T0 + 9, "end_ns": T0 + 9},
        ]))
    );
}

#[test]
fn collectives_and_frees_of_unknown_size_come_back() {
    let folder = Folder::with(|w| {
        let [name, communicator, free, memory] =
            ["ncclDevKernel_Generic", "0", "free", "device"].map(|text| Some(w.name(text)));
        let process = 1;
        for (id, operation) in
            (1..).zip(["all_reduce", "all_gather", "all_to_all_v", "reduce_scatter"])
        {
            let (operation, correlation_id, time) =
                (Some(w.name(operation)), Some(id), Some(T0 + id));
            w.push(&KernelRow {
                process,
                name,
                correlation_id,
                start_ns: time,
                end_ns: time,
                ..Default::default()
            })
            .unwrap();
            let (sequence, bytes) = (Some(id + 5), Some(id << 20));
            w.push(&CollectiveRow {
                process,
                communicator,
                operation,
                sequence,
                bytes,
                correlation_id,
                ..Default::default()
            })
            .unwrap();
        }
        let (operation, address, device) = (free, Some(-4096), Some(1));
        w.push(&AllocationRow {
            process,
            operation,
            memory,
            address,
            device,
            time_ns: T0,
            ..Default::default()
        })
        .unwrap();
    });
    folder.stdout(EXPORT);
    folder.stdout("import out.json -o back.wavetap");
    folder.assert_same(COLLECTIVES, "");
    folder.assert_same(ALLOCATIONS, "tid? runtime?");
}
