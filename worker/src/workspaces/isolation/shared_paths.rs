//! The paths outside a work folder that its repositories read. The worker records them, because the
//! folder's own word on this is not trusted.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use super::git_settings::named_paths;
use crate::data_dir::{Durability, create_private_folder, write_private};
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::mirror::Mirror;

const STATE_FILE: &str = "shared";

pub fn load(context: &WorkspaceContext) -> BTreeSet<PathBuf> {
    let json = std::fs::read(context.state_file(STATE_FILE)).unwrap_or_default();
    serde_json::from_slice(&json).unwrap_or_default()
}

/// From now on, the folder's sandboxes can read a mirror's objects, and the files that its owner's
/// settings name. The rest of a mirror has its credentials.
pub fn share_mirror(mirror: &Mirror) -> io::Result<()> {
    let context = mirror.git.context;
    let mut wanted = named_paths(context, mirror.owner.entries());
    for name in ["objects", "lfs/objects"] {
        let folder = mirror.path().join(name);
        // A running sandbox would not see a folder that appeared later.
        if context.is_confined() {
            create_private_folder(&folder)?;
        }
        wanted.push(folder);
    }

    let mut paths = load(context);
    if wanted.iter().all(|path| paths.contains(path)) {
        return Ok(());
    }
    paths.extend(wanted);
    let file = context.state_file(STATE_FILE);
    create_private_folder(file.parent().expect("a state file is in a folder"))?;
    write_private(&file, &serde_json::to_vec(&paths)?, Durability::PowerCut)
}
