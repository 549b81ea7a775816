//! `wavetap collect`, the collector behind Python's `wavetap.record`. It is no public interface:
//! the package and the command come in one wheel.
//!
//! It prints a line of JSON that says how its parent can join, and waits for a byte or the end of
//! its input. Then it collects until the parent has left the journal or died.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use wavetap_model::clock::Anchor;

use crate::exit::Status;
use crate::recording::{self, Destination, POLL_EVERY, Plan, Probe};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    destination: Destination,
    /// How the trace's default name begins
    name: String,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    let plan = Plan::default();
    plan.settings.clock.select();
    let since = Anchor::now();
    let probe = Probe::unpack()?;
    let root = args.destination.create(&args.name)?;
    let mut collector = recording::collector(&root, 0, &probe, &plan, since)?;
    collector.program_started(std::os::unix::process::parent_id());

    let mut hooked = Command::new("");
    probe.offer_to_runtimes(&mut hooked);
    let variables: BTreeMap<_, _> = hooked
        .get_envs()
        .map(|(name, value)| (name.to_string_lossy(), value.unwrap_or_default().as_bytes()))
        .collect();
    // Paths go as bytes, since they need not be text.
    let invitation = serde_json::json!({
        "trace": std::path::absolute(&root)?.as_os_str().as_bytes(),
        "journal": collector.journal_path().as_os_str().as_bytes(),
        "probe": probe.path().as_os_str().as_bytes(),
        "variables": variables,
    });
    println!("{invitation}");
    let _ = io::stdin().read(&mut [0]);

    while collector.has_processes() && !collector.is_orphaned() {
        // What cannot be written stays in the journal, and `finish` says why.
        let _ = collector.poll();
        collector.take_runtimes();
        std::thread::sleep(collector.rest(POLL_EVERY));
    }
    collector.finish()?;
    Ok(Status::FINE)
}
