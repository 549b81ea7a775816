//! `wavetap view`.

use std::env;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Context;
use wavetap_analysis::Verdict;
use wavetap_formats::perfetto;
use wavetap_trace::{Selection, Trace, Window};

use crate::exit::{Failure, Status, note};
use crate::view::{Server, events, middle_ns};
use crate::window::WindowArgs;

/// Open a trace's timeline in Perfetto
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The trace's folder, or a file or folder that `import` takes
    trace: PathBuf,
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    /// Where the browser finds Perfetto's interface
    #[arg(long, value_name = "URL", default_value = "https://ui.perfetto.dev/", value_parser = url)]
    ui: String,
    /// Without a window, show about this many events from the middle of a larger trace
    #[arg(long, value_name = "N", default_value_t = 2_000_000)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    max_events: u64,
    #[command(flatten)]
    window: WindowArgs,
}

fn url(text: &str) -> Result<String, &'static str> {
    let is_url = text.starts_with("https://") || text.starts_with("http://");
    is_url.then(|| text.into()).ok_or("write an address that begins with https:// or http://")
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    let server = Server::bind(args.port.unwrap_or(0))?;
    let mut trace = crate::input::open(&args.trace)?;
    if !Verdict::of(&trace)?.is_complete() {
        note("the trace is incomplete; `wavetap check` says why");
    }
    narrow(&mut trace, &args)?;
    // It has no name, so nothing is left of it after Ctrl-C.
    let timeline = tempfile::tempfile().map_err(|cause| {
        let cause = format!("cannot make a temporary file: {cause}");
        Failure::new(cause, "Set TMPDIR to a writable folder with free space.")
    })?;
    perfetto::export(&trace, BufWriter::new(&timeline)).context("cannot make the timeline")?;
    drop(trace);

    let (address, port) = (server.address(), server.port());
    writeln!(io::stdout(), "{address}")?;
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    if is_set("SSH_CONNECTION") {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or("HOST".into());
        note(format_args!(
            "on your own machine, run this, and then open the address above\n\
             ssh -N -L {port}:127.0.0.1:{port} {}",
            host.trim()
        ));
    } else if !args.no_open && (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")) {
        let mut browser = Command::new("xdg-open");
        browser.arg(&address).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // Its own group, so that Ctrl-C does not end the browser.
        let started = std::os::unix::process::CommandExt::process_group(&mut browser, 0).spawn();
        started
            .map(drop)
            .unwrap_or_else(|cause| note(format_args!("cannot run xdg-open: {cause}")));
    }
    note("serving the timeline at that address until Ctrl-C");
    let title = args.trace.file_name().unwrap_or_default().to_string_lossy();
    server.serve(&timeline, &title, &args.ui)
}

fn narrow(trace: &mut Trace, args: &Args) -> anyhow::Result<()> {
    let (all, most) = (events(trace), args.max_events);
    let chosen = args.window.window(trace)?;
    let picked = if chosen.is_none() && all > most { middle_ns(trace, most)? } else { None };
    let window = chosen.or(picked.clone().map(Window::Time));
    trace.narrow(&Selection { window, processes: None })?;
    let shown = events(trace);
    match picked {
        Some(window_ns) => note(format_args!(
            "the trace has {all} events, so this shows {shown} from its middle: --from @{} --to @{}\n\
             Choose another window with --from and --to or --marker, or raise --max-events.",
            window_ns.start, window_ns.end
        )),
        None if shown > most => {
            note(format_args!(
                "the window has {shown} events, which may be too many for a browser"
            ));
        }
        None => {}
    }
    Ok(())
}
