//! Recognizes a denied path in a program's output. The kernel's errors cannot name a setting, so
//! Belay adds that.

use std::path::Path;

pub const PATH_ADVICE: &str = "This runs in the sandbox, where most of the machine is absent or \
                               read-only. If the work needs a path there, add it to `read` or \
                               `write` under [sandbox] in the worker's worker.toml.";

/// Whether an adapter's error says that an MCP server did not start. The CLIs do not say why.
pub fn mentions_failed_mcp_server(error: &str) -> bool {
    error.contains("MCP") && (error.contains("did not start") || error.contains("failed to start"))
}

/// Whether the output says that a write was refused, or that a path outside `folder` is missing.
pub fn mentions_denied_path(output: &str, folder: &Path) -> bool {
    let is_denial = |line: &str| {
        let line = line.to_lowercase();
        if line.contains("read-only file system") {
            return true;
        }
        let folder = folder.display().to_string().to_lowercase();
        // The first word is usually the program that complains.
        let mut words = line.split([' ', '\'', '"', '‘', '’']).skip(1);
        line.contains("no such file or directory")
            && words.any(|word| word.starts_with('/') && !word.starts_with(&folder))
    };
    output.contains("file ") && output.lines().any(is_denial)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_outside_the_folder_counts() {
        for (output, expected) in [
            ("touch: cannot touch '/usr/x': Read-only file system", true),
            ("cat: /srv/sdk/env: No such file or directory", true),
            (
                "Error: ENOENT: no such file or directory, open '/srv/a'",
                true,
            ),
            ("cat: /work/T1/a: No such file or directory", false),
            ("/bin/bash: line 1: a.txt: No such file or directory", false),
            ("/srv/sdk is fine", false),
        ] {
            assert_eq!(
                mentions_denied_path(output, "/work/T1".as_ref()),
                expected,
                "{output}"
            );
        }
    }
}
