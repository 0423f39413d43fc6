//! Gives warm folders to work.
//!
//! A set-up writes its folder's absolute path into files such as a virtualenv's, so a warm folder is
//! never moved. Work that takes one runs under the warm folder's name from then on. The name that
//! the server uses for that work is a symlink to it.

use std::io;
use std::os::unix::fs::symlink;

use crate::data_dir::{DataDir, create_private_folder, validate_name};

const PREFIX: &str = "warm-";
/// The state file that exists once a warm folder is set up.
pub const READY_FILE: &str = "ready";
/// The state file that names the work that has taken a warm folder. It is a symlink, because one is
/// created whole and only once.
pub const OWNER_FILE: &str = "owner";

/// The name of the folder in which the work for `name` runs. Takes the `offered` folder if that is
/// ready, if `fits` accepts whether it is confined, and if the work has no folder yet.
pub fn resolve(
    data_dir: &DataDir,
    name: &str,
    offered: Option<&str>,
    fits: impl FnOnce(bool) -> bool,
) -> io::Result<String> {
    if let Some(taken) = find_taken(data_dir, name) {
        return Ok(taken);
    }
    let link = data_dir.work_folder(name);
    let Some(offered) = offered.filter(|offered| is_warm_name(offered)) else {
        return Ok(name.to_owned());
    };
    let has_folder = link.symlink_metadata().is_ok()
        || data_dir.state_file(name, "json").exists()
        || data_dir.sandbox_folder(name).exists();
    if has_folder {
        return Ok(name.to_owned());
    }
    if is_available(data_dir, offered) && fits(data_dir.sandbox_folder(offered).exists()) {
        symlink(name, data_dir.state_file(offered, OWNER_FILE))?;
    }
    if find_owner(data_dir, offered).as_deref() != Some(name) {
        return Ok(name.to_owned());
    }
    create_private_folder(link.parent().expect("a work folder has a parent"))?;
    symlink(offered, link)?;
    Ok(offered.to_owned())
}

/// The warm folder that the work for `name` has taken.
pub fn find_taken(data_dir: &DataDir, name: &str) -> Option<String> {
    validate_name(name).ok()?;
    let target = data_dir.work_folder(name).read_link().ok()?;
    let target = target.into_os_string().into_string().ok()?;
    is_warm_name(&target).then_some(target)
}

/// The server's name for the work that has taken this folder.
pub fn find_owner(data_dir: &DataDir, folder: &str) -> Option<String> {
    let owner = data_dir.state_file(folder, OWNER_FILE).read_link().ok()?;
    let owner = owner.into_os_string().into_string().ok()?;
    validate_name(&owner).is_ok().then_some(owner)
}

pub fn is_available(data_dir: &DataDir, folder: &str) -> bool {
    is_warm_name(folder)
        && data_dir.state_file(folder, READY_FILE).exists()
        && find_owner(data_dir, folder).is_none()
}

fn is_warm_name(name: &str) -> bool {
    name.starts_with(PREFIX) && validate_name(name).is_ok()
}
