//! `view`, and the manners of all commands on a terminal.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use wavetap_testbed::{needs, stdout_of};
use wavetap_trace::TraceWriter;
use wavetap_trace::schema::MarkerRow;

use crate::profiled::{Job, Run, wavetap};

/// A trace of ranges that begin at 1000, 1010, 1020…
fn ranges(count: i64) -> Run {
    let run = Run::new();
    let mut writer = TraceWriter::create(run.trace()).unwrap();
    let (name, tid) = (Some(writer.name("step")), Some(1));
    for start_ns in (0..count).map(|index| 1000 + 10 * index) {
        let (pid, process, end_ns) = (1, 1, Some(start_ns + 5));
        let row = MarkerRow { pid, process, tid, name, start_ns, end_ns, ..Default::default() };
        writer.push(&row).unwrap();
    }
    writer.finish().unwrap();
    run
}

/// A running `view`: its port, its prefix, and what it has said.
fn view(run: &Run, options: &[&str]) -> (Job, u16, String, String) {
    let mut view = wavetap();
    view.arg("view").arg(run.trace()).args(options).env("SSH_CONNECTION", "a b c d");
    let mut job = Job::start(view.stderr(Stdio::piped()));
    let address = job.line();
    let (port, prefix) =
        address.strip_prefix("http://127.0.0.1:").unwrap().split_once('/').unwrap();
    let lines = BufReader::new(job.recorder.stderr.take().unwrap()).lines().map(Result::unwrap);
    let said = lines.take_while(|line| !line.contains("until Ctrl-C")).collect();
    (job, port.parse().unwrap(), format!("/{prefix}"), said)
}

/// The head and the body.
fn get(port: u16, path: &str) -> (String, Vec<u8>) {
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), Vec::new());
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_end(&mut answer).unwrap();
    let end = answer.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let body = answer.split_off(end + 4);
    (String::from_utf8(answer).unwrap(), body)
}

#[test]
fn view_serves_the_export_on_loopback_behind_a_random_prefix() {
    let run = ranges(100);
    let ((_job, port, prefix, said), (_other, _, other_prefix, _)) =
        (view(&run, &[]), view(&run, &[]));
    assert!(prefix.len() == 34 && prefix != other_prefix, "{prefix}");
    assert!(said.contains(&format!("ssh -N -L {port}:127.0.0.1:{port} ")), "{said}");
    let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
    assert!(sockets.contains(&format!(" 0100007F:{port:04X} 00000000:0000 0A")), "{sockets}");

    let exported = run.path("exported");
    stdout_of(
        wavetap().arg("export").arg(run.trace()).args(["--format=perfetto", "-o"]).arg(&exported),
    );
    for _ in 0..2 {
        let (head, body) = get(port, &format!("{prefix}timeline.pftrace"));
        assert_eq!(body, std::fs::read(&exported).unwrap());
        assert!(!head.to_lowercase().contains("access-control"), "{head}");
    }
    assert!(get(port, &prefix).1.starts_with(b"<!doctype html>"));
    for path in ["/", "/timeline.pftrace", &other_prefix, &format!("{prefix}../wavetap.json")] {
        assert!(get(port, path).0.contains(" 404 "), "{path}");
    }
    let (status, stderr) = crate::attempt(&run, &format!("view run.wavetap --port {port}"));
    assert!(status == 1 && stderr.contains("another --port"), "{stderr}");
}

#[test]
fn view_picks_the_middle_of_a_large_trace_unless_told_a_window() {
    let Some(perfetto) = needs::perfetto() else { return };
    let run = ranges(1000);
    for (window, words, expected) in [
        (
            &[][..],
            "1000 events, so this shows 100 from its middle: --from @5500 --to @6491",
            [100, 5500],
        ),
        (&["--to", "@3000"], "the window has 200 events", [200, 1000]),
    ] {
        let (_job, port, prefix, said) = view(&run, &[&["--max-events", "100"], window].concat());
        assert!(said.contains(words), "{said}");
        std::fs::write(run.path("got"), get(port, &format!("{prefix}timeline.pftrace")).1).unwrap();
        let [found] = perfetto.query(run.path("got"), ["select count(*), min(ts) from slice"]);
        assert_eq!(found, serde_json::json!([expected]));
    }
}

/// What `script` prints on a terminal, with `$0` for wavetap.
fn on_a_terminal(run: &Run, script: &str) -> String {
    let script = script.replace("$0", env!("CARGO_BIN_EXE_wavetap"));
    let mut terminal = Command::new("script");
    terminal.args(["-qec", &script, "/dev/null"]).current_dir(run.path("")).env("TERM", "xterm");
    stdout_of(terminal.env_remove("NO_COLOR").env_remove("CLICOLOR"))
}

#[test]
fn colour_follows_no_color() {
    let run = ranges(3);
    assert!(on_a_terminal(&run, "$0 --help").contains('\x1b'));
    let plain = "export NO_COLOR=1; $0 --help; $0 no-such-command; $0 report run.wavetap";
    assert!(!on_a_terminal(&run, plain).replace("\r\x1b[K", "").contains('\x1b'));
}

#[test]
fn long_work_shows_progress_on_a_terminal_and_takes_it_away() {
    let run = ranges(50_000);
    // Its reader makes it long, whatever the machine's speed.
    let slow = "$0 query run.wavetap 'select * from markers' --format csv REDIRECT | (head -c1; sleep 0.7; wc -l)";
    let shown = on_a_terminal(&run, &slow.replace("REDIRECT", ""));
    assert!(
        shown.contains("\r\x1b[Kreading markers: ") && shown.ends_with("\r\x1b[K50001\r\n"),
        "{shown:?}"
    );
    on_a_terminal(&run, &slow.replace("REDIRECT", "2>log"));
    assert_eq!(std::fs::read_to_string(run.path("log")).unwrap(), "");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let run = ranges(3);
    for command in [
        "report run.wavetap",
        "report run.wavetap --format json",
        "check run.wavetap",
        "query run.wavetap select(1)",
        "export run.wavetap --format perfetto -o /dev/stdout",
        "view run.wavetap",
        "devices",
        "counters list",
        "completions zsh",
        "man",
        "--help",
    ] {
        let (_, closed) = std::io::pipe().map(|(reader, writer)| (drop(reader), writer)).unwrap();
        let mut wavetap = wavetap();
        let output =
            wavetap.args(command.split(' ')).current_dir(run.path("")).stdout(closed).output();
        let output = output.unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !stderr.contains("pipe"), "{command}: {stderr}");
    }
}

#[test]
fn bash_completes_flags_and_each_command_has_a_man_page() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(wavetap record --stri); COMP_CWORD=2
        _wavetap wavetap --stri record; echo "${COMPREPLY[@]}""#;
    let completed =
        stdout_of(Command::new("bash").args(["-c", script]).arg(wavetap().get_program()));
    assert_eq!(completed, "--strict\n");
    let run = Run::new();
    assert_eq!(crate::attempt(&run, "man -o man/man1").0, 0);
    let page = |name| std::fs::read_to_string(run.path("man/man1").join(name)).unwrap();
    assert!(page("wavetap.1").contains(r"wavetap\-view(1)"));
    assert!(page("wavetap-record.1").contains(r"\-\-strict"));
}
