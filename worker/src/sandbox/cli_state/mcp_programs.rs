//! Finds the files that the user's own MCP servers need in order to start in a sandbox.
//!
//! Only code is shown. Any other argument may name a person's documents or credentials, and so may
//! a file beside the server's script.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::json::items;

const SCRIPT_EXTENSIONS: [&str; 8] = ["cjs", "jar", "js", "mjs", "py", "rb", "sh", "ts"];
/// The folders in which a Node.js package keeps its compiled code.
const BUILD_FOLDERS: [&str; 2] = ["build", "dist"];

/// `servers` is a CLI's table of servers. Each has a `command` and `args`, or one list as `command`.
pub fn find(servers: &Map<String, Value>, home: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for server in servers.values() {
        if server["enabled"] == false {
            continue;
        }
        let command = &server["command"];
        let words = [command].into_iter().chain(items(command));
        let words = words.chain(items(&server["args"]));
        let mut words = words
            .filter_map(Value::as_str)
            .map(|word| expand_home(word, home));
        let program = words.next();
        let script = words.find(|path| has_script_extension(path));
        for file in [program, script].into_iter().flatten() {
            if file.is_absolute() && file.is_file() {
                paths.extend(find_package_code(&file));
                paths.push(file);
            }
        }
    }
    paths
}

fn expand_home(word: &str, home: &Path) -> PathBuf {
    match word.strip_prefix("${HOME}/") {
        Some(rest) => home.join(rest),
        None => word.into(),
    }
}

fn has_script_extension(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str());
    extension.is_some_and(|extension| SCRIPT_EXTENSIONS.contains(&extension))
}

/// The manifest, the dependencies and the compiled code of the Node.js package that has `script`.
fn find_package_code(script: &Path) -> Vec<PathBuf> {
    let mut folders = script.ancestors().skip(1).take(2);
    let Some(package) = folders.find(|folder| folder.join("package.json").is_file()) else {
        return Vec::new();
    };
    let mut paths = vec![package.join("package.json"), package.join("node_modules")];
    let build_folders = BUILD_FOLDERS.map(|name| package.join(name));
    paths.extend(
        build_folders
            .into_iter()
            .find(|folder| script.starts_with(folder)),
    );
    paths
}
