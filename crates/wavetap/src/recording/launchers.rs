//! Commands that start the real program where the probe does not follow.

use std::path::Path;

/// Such a command.
pub(super) struct Launcher {
    name: String,
    /// Whether the program is no descendant of ours, so that nothing else would show its absence.
    pub(super) is_remote: bool,
    /// The order that works.
    advice: String,
}

impl Launcher {
    /// `None` for any other command, and for uses that run no program, such as `docker ps`.
    pub(super) fn of(words: &[impl AsRef<str>]) -> Option<Self> {
        let (program, arguments) = words.split_first()?;
        let name = Path::new(program.as_ref()).file_name()?.to_str()?;
        let verb = |verbs: &[&'static str]| {
            let mut arguments = arguments.iter();
            arguments.find_map(|word| verbs.iter().copied().find(|&verb| verb == word.as_ref()))
        };
        let (is_remote, before) = match name {
            "docker" | "podman" | "nerdctl" => match verb(&["run", "exec"])? {
                "run" => (
                    true,
                    r#"run -v "$(command -v wavetap):/usr/local/bin/wavetap" -v "$PWD:$PWD" -w "$PWD" OPTIONS IMAGE"#,
                ),
                _ => (true, "exec CONTAINER"),
            },
            "apptainer" | "singularity" => (
                verb(&["exec", "run"]).map(|_| false)?,
                r#"exec --bind "$(command -v wavetap):/usr/local/bin/wavetap" OPTIONS IMAGE"#,
            ),
            "kubectl" => (verb(&["exec"]).map(|_| true)?, "exec POD --"),
            "srun" => (true, "OPTIONS"),
            "sbatch" => {
                let advice = "Put wavetap into the job's script: srun wavetap record -- COMMAND";
                return Some(Self { name: name.into(), is_remote: true, advice: advice.into() });
            }
            "sudo" => (false, "OPTIONS"),
            _ => return None,
        };
        let advice = format!("Put wavetap inside: {name} {before} wavetap record -- COMMAND");
        Some(Self { name: name.into(), is_remote, advice })
    }

    /// For the user, at once.
    pub(super) fn warning(&self) -> String {
        format!("the probe does not follow into what {} starts\n{}", self.name, self.advice)
    }

    /// For the trace.
    pub(super) fn loss(&self) -> String {
        format!("{} starts them where the probe does not follow", self.name)
    }
}
