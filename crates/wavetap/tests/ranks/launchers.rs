//! Jobs under the real `mpirun` and `torchrun`.

use serde_json::json;
use wavetap_testbed::repository;

use super::profiled::{text, wait_until, workload};
use super::*;

/// The folder with the MPI program `job`, its stand-in for CUDA, and `other_host.so`.
fn programs() -> Option<&'static Path> {
    static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let (cc, [.., newest]) = (needs::cc()?, needs::cuda_headers()?);
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ranks");
        std::fs::create_dir_all(&folder).unwrap();
        let (sources, cuda) = (repository().join("testbed/cuda"), folder.join("libcuda.so.1"));
        let common = ["-O0", "-isystem", text(&newest.include), "-I", text(&sources)];
        let shared = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"];
        cc.compile(sources.join("standin.c"), &cuda, [&common[..], &shared].concat());
        cc.compile(workload("ranks/other_host.c"), folder.join("other_host.so"), &shared[..2]);
        let libraries = [text(&cuda), "-Wl,-rpath,$ORIGIN", "-l:libmpi.so.40", "-ldl"];
        cc.compile(workload("ranks/job.c"), folder.join("job"), [&common[..], &libraries].concat());
        Some(folder)
    });
    needs::mpi().and_then(|()| FOLDER.as_deref())
}

/// `mpirun -n RANKS`, on loopback and shared memory only.
fn mpirun(run: &Run, programs: &Path, ranks: u32) -> Command {
    let mut command = Command::new("mpirun");
    command.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n"]);
    command.arg(ranks.to_string()).env("WAVETAP_CUPTI", programs.join("libcuda.so.1"));
    let settings = [("pml", "ob1"), ("btl", "self,vader"), ("oob_tcp_if_include", "lo")];
    command.envs(settings.map(|(name, value)| (format!("OMPI_MCA_{name}"), value)));
    command.env("OMPI_MCA_orte_tmpdir_base", run.path(""));
    command
}

/// Appends the recording of `job` with these steps, slow rank and step to stop at.
fn recorded<'a>(
    launch: &'a mut Command,
    run: &Run,
    programs: &Path,
    how: [i32; 3],
) -> &'a mut Command {
    let record = run.record(&[], programs.join("job"));
    launch.arg(record.get_program()).args(record.get_args());
    launch.arg(run.path("arrivals")).args(how.map(|number| number.to_string()))
}

#[test]
fn mpirun_gives_exact_counts_in_one_trace_and_the_straggler_is_named() {
    let (Some(programs), Some(python)) = (programs(), needs::python()) else { return };
    let run = Run::new();
    stdout_of(recorded(&mut mpirun(&run, programs, 4), &run, programs, [20, 2, 0]));

    let counts = "select rank, count(*), count(*) filter (k.name = 'work') from kernels k
        join processes using (process) join devices d on (d.host, d.device) = (k.host, k.device)
        join clocks c on c.host = k.host group by 1 order by 1";
    assert_eq!(
        python.duckdb(run.trace(), counts),
        json!([[0, 80, 60], [1, 80, 60], [2, 80, 60], [3, 80, 60]])
    );
    let collectives = "select count(*), count(distinct sequence), min(ranks) from collectives";
    assert_eq!(run.rows(collectives), ["80,20,4"]);

    let report = report(&run);
    assert_eq!((&report["complete"], &report["stragglers"][0]["rank"]), (&json!(true), &json!(2)));
    let held_up_ns = report["ranks"][2]["held_up_ns"].as_u64().unwrap();
    assert!(held_up_ns > 20 * 25_000_000, "{}", report["ranks"]);
    let traffic = &report["collectives"][0];
    let seconds = traffic["total_ns"].as_f64().unwrap() / 1e9;
    let on_the_bus = traffic["bus_bytes_per_second"].as_f64().unwrap() * seconds;
    assert_eq!(on_the_bus.round(), 20.0 * 1.5 * f64::from(1 << 20));
    assert!(run.wavetap("report").contains("Straggler: rank 2 (pid "));
}

#[test]
fn hosts_whose_clocks_are_5_ms_apart_line_up() {
    let (Some(programs), run) = (programs(), Run::new()) else { return };
    let mut launch = mpirun(&run, programs, 2);
    let script = r#"[ $OMPI_COMM_WORLD_RANK = 0 ] || export LD_PRELOAD=$0; exec "$@""#;
    launch.args(["sh", "-c", script]).arg(programs.join("other_host.so"));
    stdout_of(recorded(&mut launch, &run, programs, [300, -1, 0]));

    let row = &run.rows("select offset_ns, uncertainty_ns from clocks where host = 'other'")[0];
    let [offset_ns, uncertainty_ns] =
        [0, 1].map(|it| row.split(',').nth(it).unwrap().parse::<i64>().unwrap());
    assert!((offset_ns + 5_000_000).abs() <= uncertainty_ns && uncertainty_ns < 1_000_000, "{row}");
    assert_eq!(
        run.rows("select offset_ns, uncertainty_ns from clocks where host != 'other'"),
        ["0,0"]
    );
    assert_eq!(report(&run)["clocks"][1]["offset_ns"], offset_ns);
    assert!(run.wavetap("report").contains("Clocks: 2 hosts are up to "));
}

#[test]
fn a_hung_job_shows_the_rank_that_is_not_in_the_collective() {
    let (Some(programs), run) = (programs(), Run::new()) else { return };
    let mut job = Job::start(recorded(&mut mpirun(&run, programs, 3), &run, programs, [5, -1, 3]));
    job.wait_at("stopped");
    let stall = "Collective 3 (all_reduce) of communicator 0000000000c0ffee has not finished: \
                 in it: ranks 1-2 not in it: rank 0 (pid ";
    wait_until("the others are in it", || check(&run.trace()).1.contains(stall));
    job.go_on();
    assert_eq!(job.finish(), 0);
    assert_eq!(check(&run.trace()), (0, "Complete: nothing was lost.".into()));
}

#[test]
fn torchrun_gives_exact_counts_in_one_trace_and_the_straggler_is_named() {
    let (Some(torch), run) = (needs::torch(), Run::new()) else { return };
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut record = run.record(&["--torch"], torch.path());
    record.args(["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]);
    record.arg(format!("--master-port={port}")).arg(workload("ranks/gloo.py"));
    stdout_of(record.env("GLOO_SOCKET_IFNAME", "lo").env("OMP_NUM_THREADS", "1"));

    let counts =
        "select rank, world_size, name, count(*) from markers join processes using (process)
        where name in ('step', 'gloo:all_reduce') group by 1, 2, 3 order by 1, 3";
    let expected =
        ["0,2,gloo:all_reduce,10", "0,2,step,10", "1,2,gloo:all_reduce,10", "1,2,step,10"];
    assert_eq!(run.rows(counts), expected);
    let report = report(&run);
    assert_eq!(report["stragglers"][0]["rank"], 1, "{}", report["ranks"]);
    assert!(report["ranks"][0]["waited_ns"].as_u64().unwrap() > 10 * 50_000_000);
}
