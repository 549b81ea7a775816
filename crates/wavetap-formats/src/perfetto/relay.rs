//! Encodes on one thread and writes on another. The kernel's part is a third of an export.

use std::io::{self, Write};
use std::sync::mpsc::{self, SyncSender};
use std::{panic, thread};

use crate::Error;

/// Passes each write on as it is, so writes should be large.
pub(super) struct Relay(SyncSender<Vec<u8>>);

impl Write for Relay {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.into()).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Runs `encode` on a thread of its own, and writes to `out` what that does.
pub(super) fn run(
    out: &mut dyn Write,
    encode: impl FnOnce(Relay) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    thread::scope(|scope| {
        let (sender, pieces) = mpsc::sync_channel(8);
        let encoder = scope.spawn(|| encode(Relay(sender)));
        let written = pieces.into_iter().try_for_each(|piece| out.write_all(&piece));
        let encoded = encoder.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
        written.and_then(|()| out.flush())?;
        encoded
    })
}
