//! The ACP agents that need a launch of their own, and whose messages differ from the protocol's.

use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Vendor {
    Gemini,
    Qwen,
}

impl Vendor {
    /// Recognizes the CLI by its program's name, or by its npm package, as in `npx PACKAGE`.
    pub fn of(command: &[String]) -> Option<Vendor> {
        let program = Path::new(command.first()?).file_name()?;
        let is = |name: &str, package: &str| {
            program == name || command.iter().any(|argument| argument.contains(package))
        };
        if is("gemini", "@google/gemini-cli") {
            Some(Vendor::Gemini)
        } else if is("qwen", "@qwen-code/qwen-code") {
            Some(Vendor::Qwen)
        } else {
            None
        }
    }

    /// The folder of the CLI's settings, in a checkout and in HOME.
    pub fn settings_folder(self) -> &'static str {
        match self {
            Vendor::Gemini => ".gemini",
            Vendor::Qwen => ".qwen",
        }
    }
}
