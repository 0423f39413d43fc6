//! `belay completions`: prints a shell completion script.

use anyhow::Result;

use crate::help::root_command;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// Shell to generate the script for
    shell: clap_complete::Shell,
}

impl CompletionsArgs {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut root_command(), "belay", &mut script);
        outln!("{}", String::from_utf8(script)?.trim_end());
        Ok(())
    }
}
