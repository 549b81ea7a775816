//! Serves one page and one timeline.
//!
//! Other users of the machine, and any page in the browser, can reach a port on loopback. So both
//! lie behind a random prefix, and no other origin is allowed to read them.

use std::fs::File;
use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsRawFd;

use tiny_http::{Header, Response, ResponseBox};

use crate::exit::{Failure, Status};

const PAGE: &str = include_str!("page.html");

pub(crate) struct Server {
    server: tiny_http::Server,
    port: u16,
    prefix: String,
}

impl Server {
    /// Port 0 is any free one.
    pub(crate) fn bind(port: u16) -> anyhow::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|cause| {
            let cause = format!("cannot listen on port {port} of 127.0.0.1: {cause}");
            Failure::new(cause, "Give another --port, or none.")
        })?;
        let (port, mut random) = (listener.local_addr()?.port(), [0; 16]);
        File::open("/dev/urandom")?.read_exact(&mut random)?;
        let server = tiny_http::Server::from_listener(listener, None);
        let server = server.map_err(anyhow::Error::from_boxed)?;
        Ok(Self { server, port, prefix: format!("/{:032x}/", u128::from_le_bytes(random)) })
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn address(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port, self.prefix)
    }

    /// Returns only with an error.
    pub(crate) fn serve(&self, timeline: &File, title: &str, ui: &str) -> anyhow::Result<Status> {
        let settings = serde_json::json!({ "title": title, "ui": ui }).to_string();
        loop {
            let request = self.server.recv()?;
            let text = |text: &str| Response::from_string(text).boxed();
            let (response, kind): (ResponseBox, _) = match request.url().strip_prefix(&self.prefix)
            {
                Some("") => (text(PAGE), "text/html; charset=utf-8"),
                Some("settings.json") => (text(&settings), "application/json"),
                Some("timeline.pftrace") => {
                    // Opened anew, so that each download has a position of its own.
                    let file = File::open(format!("/proc/self/fd/{}", timeline.as_raw_fd()))?;
                    (Response::from_file(file).boxed(), "application/octet-stream")
                }
                _ => (text("Not found").with_status_code(404), "text/plain"),
            };
            let headers = [
                ("Content-Type", kind),
                ("Cache-Control", "no-store"),
                ("Referrer-Policy", "no-referrer"),
                ("X-Content-Type-Options", "nosniff"),
            ];
            let headers = headers.into_iter().flat_map(|(name, it)| Header::from_bytes(name, it));
            let response = headers.fold(response, Response::with_header);
            // A client that stalls or leaves holds up no other.
            std::thread::spawn(|| request.respond(response));
        }
    }
}
