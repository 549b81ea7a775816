//! Builds one event as JSON.

use std::io::Write;

use serde::Serialize;

/// An object, with room for one inside it: its arguments.
#[derive(Default)]
pub(super) struct Event {
    bytes: Vec<u8>,
    has_arguments: bool,
}

impl Event {
    pub(super) fn start(&mut self, phase: &str, name: &str) -> &mut Self {
        self.bytes.clear();
        self.has_arguments = false;
        self.bytes.push(b'{');
        self.set("ph", phase).set("name", name)
    }

    /// `key` must need no escapes.
    pub(super) fn set(&mut self, key: &'static str, value: impl Serialize) -> &mut Self {
        serde_json::to_writer(self.key(key), &value).expect("texts and numbers are JSON");
        self
    }

    /// Leaves out what is unknown.
    pub(super) fn known(&mut self, key: &'static str, value: Option<impl Serialize>) -> &mut Self {
        match value {
            Some(value) => self.set(key, value),
            None => self,
        }
    }

    /// Microseconds with three decimals, which a float would not keep.
    pub(super) fn time(&mut self, key: &'static str, time_ns: u64) -> &mut Self {
        write!(self.key(key), "{}.{:03}", time_ns / 1000, time_ns % 1000).expect("a Vec takes all");
        self
    }

    /// What is set from now on is an argument.
    pub(super) fn arguments(&mut self) -> &mut Self {
        self.key("args").push(b'{');
        self.has_arguments = true;
        self
    }

    pub(super) fn finish(&mut self) -> &[u8] {
        self.bytes.extend_from_slice(if self.has_arguments { b"}}" } else { b"}" });
        &self.bytes
    }

    fn key(&mut self, key: &str) -> &mut Vec<u8> {
        let opening = if self.bytes.ends_with(b"{") { "\"" } else { ",\"" };
        [opening, key, "\":"].iter().for_each(|it| self.bytes.extend_from_slice(it.as_bytes()));
        &mut self.bytes
    }
}
