//! Who is alive, as the kernel knows it.
//!
//! Each party locks one byte of the journal for as long as it lives. The locks belong to an open
//! file, not to a descriptor, and a mapping keeps a file open. So a process holds no descriptor
//! that the program could close, and its lock goes exactly when it exits or execs. Pids, which
//! repeat and differ between namespaces, play no part.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use crate::ProcessId;

/// Someone whose life is tracked.
#[derive(Clone, Copy)]
pub(crate) enum Party {
    Collector,
    Process(ProcessId),
    /// Every process with the journal mapped, which includes forked ones that have not joined.
    AnyProcess,
    /// Every command that has the trace open.
    AnyReader,
}

impl Party {
    fn lock(self, kind: i32) -> libc::flock {
        let l_start = match self {
            Self::Collector => 0,
            Self::AnyProcess => 1,
            Self::AnyReader => 1 << 40,
            Self::Process(process) => 1 + i64::from(process.0),
        };
        libc::flock {
            l_type: kind as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start,
            l_len: 1,
            l_pid: 0,
        }
    }

    /// Marks the party as present until `file` is closed and unmapped. `WouldBlock` if it is already.
    pub(crate) fn arrive(self, file: &File) -> io::Result<()> {
        let is_shared = matches!(self, Self::AnyProcess | Self::AnyReader);
        let lock = self.lock(if is_shared { libc::F_RDLCK } else { libc::F_WRLCK });
        // SAFETY: the descriptor is open, and the command takes a `flock`.
        match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &lock) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Whether the party is present, through another open file than `file`.
    pub(crate) fn is_present(self, file: &File) -> bool {
        let mut lock = self.lock(libc::F_WRLCK);
        // SAFETY: as above.
        let answered = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_GETLK, &mut lock) } == 0;
        answered && i32::from(lock.l_type) != libc::F_UNLCK
    }
}
