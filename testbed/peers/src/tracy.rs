//! `TRACY_PORT=PORT tracy RATE COUNT`: Tracy's zones, with a reader that throws the stream away.

mod pace;

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

const PROTOCOL: u32 = 83;
const WELCOME: u8 = 1;

fn main() -> io::Result<()> {
    let _client = tracy_client::Client::start();
    let address = format!("localhost:{}", std::env::var("TRACY_PORT").expect("a port"));
    let mut tries = (0..500).map(|_| {
        thread::sleep(Duration::from_millis(10));
        TcpStream::connect(&address)
    });
    let mut stream = tries.find_map(Result::ok).expect("Tracy listens");
    stream.write_all(&[&b"TracyPrf"[..], &PROTOCOL.to_le_bytes()].concat())?;
    let mut status = [0];
    stream.read_exact(&mut status)?;
    assert_eq!(status, [WELCOME]);
    let reader = thread::spawn(move || io::copy(&mut stream, &mut io::sink()));

    pace::run(|| drop(tracy_client::span!("encoder.layer.7.attention")));
    // Tracy's queue has no limit, so it drops nothing while its reader stays.
    assert!(!reader.is_finished(), "Tracy's reader was cut off");
    // SAFETY: nothing is left to do. Tracy's own end would wait for the reader's last questions.
    unsafe { libc::_exit(0) }
}
