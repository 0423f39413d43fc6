//! The files through which a worker configures a run's MCP bridge, `belay mcp --run FOLDER`. An
//! agent CLI need not pass any variable on to its MCP servers, so the bridge inherits nothing that
//! it needs. All of these files are in the run's scratch folder.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::api::WorkKind;

/// Holds [`Settings`].
pub const SETTINGS_FILE: &str = "bridge.json";

/// If it exists, a JSON object of variables that replace those of [`Settings`], such as a sandbox's
/// proxy. A null value removes the variable.
pub const NETWORK_FILE: &str = "network.json";

/// A file that the bridge empties once the agent CLI has connected to it. It is the only file in the
/// folder that the bridge writes.
pub const PENDING_FILE: &str = "bridge.pending";

string_enum! {
    /// One half of a run's tools, for a CLI that defers only whole MCP servers.
    Part {
        /// The tools that the run's kind of work always has.
        Core = "core",
        Other = "other",
    }
}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub run: String,
    /// The bridge's working directory, which bounds its file tools.
    pub folder: PathBuf,
    /// Includes the server's URL and the run's token.
    pub variables: BTreeMap<String, String>,
    /// Without it, the run gets the full tools that any other client gets.
    #[serde(default)]
    pub work: Option<WorkKind>,
}
