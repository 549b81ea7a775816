//! The bytes and the text of an input.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use wavetap_trace::Step;

use super::{Error, Result};

/// A file that reports how much of it has been read.
struct Counted(File, Step);

impl Read for Counted {
    fn read(&mut self, bytes: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(bytes).inspect(|&count| self.1.advance(count as u64))
    }
}

/// The file's content, and whether it had to be unpacked.
pub(super) fn bytes(path: &Path) -> Result<(Box<dyn Read>, bool)> {
    let step = || Step::new("importing", "bytes", path.metadata().ok().map(|file| file.len()));
    let open = || File::open(path).map(|file| Counted(file, step())).map_err(Error::unreadable);
    let gzip = MultiGzDecoder::new(open()?);
    Ok(if gzip.header().is_some() { (Box::new(gzip), true) } else { (Box::new(open()?), false) })
}

/// The file's content as valid UTF-8.
pub(super) fn text(path: &Path) -> Result<Box<dyn Read>> {
    let mut decoding = DecodeReaderBytesBuilder::new();
    decoding.encoding(Some(encoding_rs::UTF_8)).bom_override(true).strip_bom(true);
    Ok(Box::new(decoding.build(bytes(path)?.0)))
}

/// At most the first `limit` bytes.
pub(super) fn head(input: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    input.take(limit).read_to_end(&mut head).map_err(Error::unreadable)?;
    Ok(head)
}
