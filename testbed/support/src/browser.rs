//! Headless Chromium.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::stdout_of;

/// The `browser` tier.
#[derive(Clone, Copy, Debug)]
pub struct Browser(pub(crate) ());

impl Browser {
    /// Opens `page` and takes the steps. `browser.py` says what they are, and what this gives.
    #[track_caller]
    pub fn visit(&self, page: impl AsRef<Path>, steps: &[&str]) -> Value {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/browser.py");
        let seen = stdout_of(Command::new("python3").arg(script).arg(page.as_ref()).args(steps));
        serde_json::from_str(&seen).expect("the script prints JSON")
    }
}
