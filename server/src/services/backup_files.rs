//! The files of scheduled backups. Their names are the schedule's only state, so neither a restart
//! nor a restore can make it wrong.

use std::path::{Path, PathBuf};

use belay_protocol::time::Time;

use crate::config::Config;

const NAME_FORMAT: &str = "belay-%Y%m%dT%H%M%SZ.tar";

pub struct BackupFile {
    pub taken_at: Time,
    pub path: PathBuf,
}

fn folder(config: &Config) -> PathBuf {
    config.data_dir.join(&config.backups.folder)
}

pub fn path_for(config: &Config, taken_at: Time) -> PathBuf {
    folder(config).join(taken_at.timestamp().strftime(NAME_FORMAT).to_string())
}

/// Lists the backups, oldest first. One that a wrong clock dated in the future is left out, so that
/// it cannot delay the schedule.
pub fn list(config: &Config) -> Vec<BackupFile> {
    let mut backups = Vec::new();
    for (name, path) in list_entries(&folder(config)) {
        if let Some(taken_at) = parse_name(&name)
            && taken_at <= Time::now()
        {
            backups.push(BackupFile { taken_at, path });
        }
    }
    backups.sort_by_key(|backup| backup.taken_at);
    backups
}

pub fn last_taken_at(config: &Config) -> Option<Time> {
    list(config).pop().map(|backup| backup.taken_at)
}

/// Lists the temporary folders (`.NAME.SUFFIX`) left by a server that was killed during a backup.
pub fn list_unfinished(config: &Config) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (name, path) in list_entries(&folder(config)) {
        if let Some(name) = name.strip_prefix('.')
            && let Some((backup_name, _suffix)) = name.rsplit_once('.')
            && parse_name(backup_name).is_some()
        {
            paths.push(path);
        }
    }
    paths
}

/// Returns each entry's name and path. A folder that cannot be read counts as empty.
fn list_entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let Ok(entries) = std::fs::read_dir(folder) else {
        return Vec::new();
    };
    entries
        .flatten()
        .map(|entry| {
            (
                entry.file_name().to_string_lossy().into_owned(),
                entry.path(),
            )
        })
        .collect()
}

fn parse_name(name: &str) -> Option<Time> {
    let date_time = jiff::civil::DateTime::strptime(NAME_FORMAT, name).ok()?;
    let timestamp = jiff::tz::TimeZone::UTC.to_timestamp(date_time).ok()?;
    Some(Time::from_millis(timestamp.as_millisecond()))
}
