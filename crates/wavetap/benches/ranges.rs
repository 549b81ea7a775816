//! What a recorded range costs beside its peers, and what the collector keeps up with.
//!
//! An argument, `peers` or `steady`, picks one part.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use wavetap_journal::{CHUNK_BYTES, Reader};
use wavetap_testbed::bench::{Cost, Spread, Targets, bytes_in};
use wavetap_testbed::{built, needs, repository, stdout_of};
use wavetap_trace::Trace;
use wavetap_trace::schema::MARKERS;

const ROUNDS: usize = 7;
/// Ranges a second. LTTng would not keep a higher rate.
const PEER_RATE: u64 = 2_500_000;
const PEER_RANGES: u64 = 5_000_000;
const STEADY_RATE: u64 = 10_000_000;

fn main() -> Result<Targets> {
    let (mut targets, folder) = (Targets::default(), tempfile::tempdir()?);
    let skips = |other: &str| env::args().any(|argument| argument == other);
    if !skips("steady") {
        beside_peers(&mut targets, folder.path())?;
    }
    if !skips("peers") {
        steadily(&mut targets, folder.path())?;
    }
    Ok(targets)
}

fn program(name: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository().join("testbed/peers"));
    built(cargo.args(["build", "--release", "--example", name]), name)
}

fn paced(command: &mut Command, rate: u64, count: u64) -> Cost {
    Cost::of(command.args([rate, count].map(|number| number.to_string())))
}

/// With the bytes that the trace takes for each range. Every range must be in it.
fn recorded(ranges: &Path, api: &str, rate: u64, count: u64, trace: &Path) -> Result<(Cost, f64)> {
    let mut record = Command::new(env!("CARGO_BIN_EXE_wavetap"));
    record.args(["record", "--strict", "-o"]).arg(trace).arg("--").arg(ranges).arg(api);
    let cost = paced(record.stderr(Stdio::null()), rate, count);
    let opened = Trace::open(trace)?;
    ensure!(opened.rows(MARKERS) == count + 1, "the trace lacks ranges");
    fs::remove_dir_all(trace)?;
    Ok((cost, opened.bytes() as f64 / count as f64))
}

fn beside_peers(targets: &mut Targets, folder: &Path) -> Result<()> {
    let (ranges, tracy, lttng) = (program("ranges"), program("tracy"), Lttng::start(folder)?);
    let alone = |command: &mut Command| paced(command, PEER_RATE, PEER_RANGES).number(0);
    let ours = |api| recorded(&ranges, api, PEER_RATE, PEER_RANGES, &folder.join("trace"));
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        rounds.push([
            alone(Command::new(&ranges).arg("clock")),
            alone(Command::new(&tracy).env("TRACY_PORT", port.to_string())),
            ours("rust")?.0.number(0),
            ours("roctx")?.0.number(0),
            lttng.record(Command::new(&ranges).arg("roctx"), alone)?,
            ours("varied")?.0.number(0),
        ]);
    }
    let names = ["two rdtsc", "Tracy", "the Rust API", "ROCTx", "LTTng-UST", "ROCTx, 64 names"];
    for (at, name) in names.iter().enumerate() {
        targets.show(&format!("ns a range, {name}"), rounds.iter().map(|round| round[at]));
    }
    for (ours, theirs, limit) in [(2, 1, 1.3), (3, 0, 2.0), (3, 4, 1.0 / 3.0)] {
        let ratios = rounds.iter().map(|round| round[ours] / round[theirs]);
        targets.at_most(&format!("{} against {}", names[ours], names[theirs]), ratios, limit);
    }
    Ok(())
}

fn steadily(targets: &mut Targets, folder: &Path) -> Result<()> {
    let (ranges, trace) = (program("ranges"), folder.join("trace"));
    let run = |seconds| recorded(&ranges, "roctx", STEADY_RATE, seconds * STEADY_RATE, &trace);
    let (small, large) = (run(1)?.0, run(10)?.0);
    targets.show("record, 10 million ranges, peak MB", [small.peak_mb]);
    targets.at_most("100 against 10 million, time", [large.seconds / small.seconds], 11.0);
    targets.at_most("100 against 10 million, memory", [large.peak_mb / small.peak_mb], 1.5);

    let journal = trace.join("_journal/0/journal");
    let (samples, long) = thread::scope(|scope| {
        let long = scope.spawn(|| run(30));
        let sample = |_| {
            thread::sleep(Duration::from_millis(100));
            let chunks = Reader::inspect(&journal)?.chunks().len();
            Ok([chunks * CHUNK_BYTES, journal.metadata()?.len() as usize].map(|it| it as f64 / 1e6))
        };
        ((0..280).map(sample).collect::<Result<Vec<_>>>(), long.join().expect("it ran"))
    });
    let ((cost, bytes), samples) = (long?, samples?);
    let rate = 30.0 * STEADY_RATE as f64 / cost.number(1);
    targets.at_least("million ranges a second for 30 s", [rate / 1e6], 9.99);
    let busy_seconds = cost.cpu_seconds - cost.number(1);
    targets.show(
        "ns of CPU a range, to collect and sum up",
        [busy_seconds * 1e9 / 30.0 / STEADY_RATE as f64],
    );
    let [early, late] = [&samples[10..100], &samples[190..]]
        .map(|third| Spread::from_iter(third.iter().map(|[in_use, _]| *in_use)));
    println!("the journal's MB in use: {early} in the first third, {late} in the last");
    targets.at_most("the last against the first", [late.median() / early.median()], 1.25);
    // The file keeps the size that the collector's longest stall gave it.
    targets.show("its file's MB at the end", samples.last().map(|[_, file]| *file));
    targets.at_most("bytes a range", [bytes], 4.0);
    Ok(())
}

/// A session daemon of our own, and ROCTx as tracepoints.
struct Lttng {
    daemon: std::process::Child,
    home: PathBuf,
}

impl Lttng {
    fn start(home: &Path) -> Result<Self> {
        let peers = repository().join("testbed/peers");
        let flags = ["-shared", "-fPIC", "-llttng-ust", "-I"].map(PathBuf::from);
        let cc = needs::cc().context("LTTng's tracepoints need gcc")?;
        cc.compile(peers.join("lttng.c"), home.join("lttng.so"), flags.iter().chain([&peers]));
        let mut daemon = Command::new("lttng-sessiond");
        let daemon = daemon.args(["--no-kernel", "--quiet"]).env("LTTNG_HOME", home).spawn();
        let daemon = daemon.context("install lttng-tools and liblttng-ust-dev")?;
        let mut this = Self { daemon, home: home.into() };
        for _ in 0..100 {
            thread::sleep(Duration::from_millis(100));
            ensure!(this.daemon.try_wait()?.is_none(), "LTTng's daemon ended; is another running?");
            if this.command("list").output()?.status.success() {
                break;
            }
        }
        Ok(this)
    }

    fn command(&self, words: &str) -> Command {
        let mut lttng = Command::new("lttng");
        lttng.env("LTTNG_HOME", &self.home).arg("--no-sessiond").args(words.split(' '));
        lttng
    }

    fn record(&self, program: &mut Command, run: impl Fn(&mut Command) -> f64) -> Result<f64> {
        let (lttng, out) = (|words| stdout_of(&mut self.command(words)), self.home.join("ctf"));
        stdout_of(self.command("create bench --output").arg(&out));
        lttng("enable-channel --userspace --subbuf-size 4M --num-subbuf 8 ranges");
        lttng("enable-event --userspace --channel ranges peer:*");
        lttng("start");
        let preload = self.home.join("lttng.so");
        let ns = run(program.env("LTTNG_HOME", &self.home).env("LD_PRELOAD", preload));
        lttng("stop");
        ensure!(lttng("list bench").contains("Discarded events: 0\n"), "LTTng lost events");
        lttng("destroy");
        ensure!(bytes_in(&out) > 25 * PEER_RANGES, "LTTng did not record the names");
        fs::remove_dir_all(out)?;
        Ok(ns)
    }
}

impl Drop for Lttng {
    fn drop(&mut self) {
        // SAFETY: the child is not yet reaped, so the pid is its own. It then ends its helpers.
        unsafe { libc::kill(self.daemon.id() as i32, libc::SIGTERM) };
        let _ = self.daemon.wait();
    }
}
