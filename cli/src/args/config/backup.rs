//! The server's flags for scheduled backups.

use std::num::NonZeroU16;
use std::path::PathBuf;

use belay_server::config::Config;
use clap::builder::BoolishValueParser;

use super::override_setting;

#[derive(clap::Args)]
pub struct ScheduledBackupArgs {
    /// Hours between scheduled backups [default: no scheduled backups]
    #[arg(long, env = "BELAY_BACKUPS_EVERY_HOURS", value_name = "HOURS")]
    backups_every_hours: Option<NonZeroU16>,
    /// Number of scheduled backups to keep [default: 7]
    #[arg(long, env = "BELAY_BACKUPS_KEEP", value_name = "COUNT")]
    backups_keep: Option<NonZeroU16>,
    /// Folder for scheduled backups, relative to the data folder [default: backups]
    #[arg(long, env = "BELAY_BACKUPS_FOLDER", value_name = "DIR")]
    backups_folder: Option<PathBuf>,
    /// Include the server's keys in scheduled backups [default: true]
    #[arg(long, env = "BELAY_BACKUPS_WITH_KEYS", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    backups_with_keys: Option<bool>,
}

impl ScheduledBackupArgs {
    pub fn apply(&self, config: &mut Config) {
        override_setting(&mut config.backups.every_hours, &self.backups_every_hours);
        override_setting(&mut config.backups.keep, &self.backups_keep);
        override_setting(&mut config.backups.folder, &self.backups_folder);
        override_setting(&mut config.backups.with_keys, &self.backups_with_keys);
    }
}
