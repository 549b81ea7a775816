//! What `record` does when there is more to record than it can keep.

use std::time::Duration;

use wavetap_trace::collect::Limits;

/// A cap leaves the journal this much, since each thread that records holds a chunk of it.
const MIN_CAPPED_JOURNAL_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "How much to keep")]
pub(crate) struct PressureFlags {
    /// Keep the trace under this size, such as 500MB or 2GiB, and count what does not fit
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_size: Option<u64>,

    /// Remove what is this much older than the latest record, such as 10m: a flight recorder
    #[arg(long, value_name = "TIME", value_parser = window)]
    keep_last: Option<Duration>,

    /// Make the program wait for a slow collector or a full disk, instead of dropping records
    #[arg(long)]
    pub(crate) lossless: bool,
}

impl PressureFlags {
    pub(crate) fn limits(&self) -> Limits {
        Limits { max_bytes: self.max_size, keep_last: self.keep_last }
    }

    /// The most that the journal may take.
    pub(crate) fn journal_bytes(&self) -> u64 {
        self.max_size.map_or(u64::MAX, |bytes| bytes.max(MIN_CAPPED_JOURNAL_BYTES))
    }
}

fn size(text: &str) -> Result<u64, String> {
    match parse_size::parse_size(text) {
        Ok(bytes) if bytes >= Limits::MIN_BYTES => Ok(bytes),
        Ok(_) => Err("no trace fits in less than 64KiB; a bare number is bytes".into()),
        Err(_) => Err("write a size such as 500MB, 1.5GB or 2GiB".into()),
    }
}

fn window(text: &str) -> Result<Duration, String> {
    let window = super::duration(text)?;
    if window.is_zero() {
        Err("it would keep nothing; write a time such as 10m".into())
    } else {
        Ok(window)
    }
}
