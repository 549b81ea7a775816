//! The journal's space on its disk.
//!
//! Only a commit frees chunks, and a commit needs room for its parts. A journal that took the last
//! of the disk would stay full for ever. So it leaves as much free as it holds, up to a bound, and
//! shrinks when the disk fills from elsewhere.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;

use crate::CHUNK_BYTES;
use crate::layout::chunk_offset;

/// More than the chunks of one commit, whose parts are smaller than they are.
const MAX_HEADROOM_BYTES: usize = 32 << 20;

/// What must stay free while the chunk at `index` has space. The lowest are taken first, so the
/// index stands for the journal's size.
pub(crate) fn headroom_bytes(index: usize) -> u64 {
    MAX_HEADROOM_BYTES.min((index + 1) * CHUNK_BYTES) as u64
}

/// What an ordinary user can still write to the file's disk.
pub(crate) fn free_bytes(file: &File) -> u64 {
    // SAFETY: all zeros is a valid `statvfs`, and the descriptor is open.
    let status = unsafe {
        let mut status: libc::statvfs = std::mem::zeroed();
        libc::fstatvfs(file.as_raw_fd(), &mut status);
        status
    };
    // Some file systems state no size.
    if status.f_blocks == 0 { u64::MAX } else { status.f_bavail.saturating_mul(status.f_frsize) }
}

pub(crate) fn reserve_chunk(file: &File, index: usize) -> io::Result<()> {
    if free_bytes(file) < CHUNK_BYTES as u64 + headroom_bytes(index) {
        return Err(ErrorKind::StorageFull.into());
    }
    reserve(file, chunk_offset(index), CHUNK_BYTES)
}

/// Gives a chunk's space back, where the file system can.
pub(crate) fn release_chunk(file: &File, index: usize) {
    let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
    // SAFETY: the descriptor is open, and the call touches no memory of ours.
    unsafe {
        libc::fallocate(file.as_raw_fd(), mode, chunk_offset(index) as i64, CHUNK_BYTES as i64)
    };
}

/// Has the file system set space aside, and extends the file if need be.
pub(crate) fn reserve(file: &File, offset: u64, bytes: usize) -> io::Result<()> {
    // Growing past the limit would not just fail: it would raise SIGXFSZ.
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is a valid place for the result.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if offset + bytes as u64 > limit.rlim_cur {
        return Err(ErrorKind::FileTooLarge.into());
    }
    loop {
        // SAFETY: the descriptor is open, and the call touches no memory of ours.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), offset as i64, bytes as i64) } {
            0 => return Ok(()),
            libc::EINTR => {}
            code => return Err(io::Error::from_raw_os_error(code)),
        }
    }
}
