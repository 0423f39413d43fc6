//! `belay restore`: verifies a backup and restores it. It works on the data folder and needs no
//! token.

use std::path::PathBuf;

use anyhow::Result;
use belay_server::backup;

use super::backup::{progress_reporter, render_summary};
use crate::context::Context;

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// Backup file written by `belay backup`
    file: PathBuf,
    /// Only verify the backup, and change nothing
    #[arg(long, conflicts_with_all = ["force", "keys"])]
    check: bool,
    /// Restore even if the data folder has a database; the existing one is moved aside
    #[arg(long, short)]
    force: bool,
    /// Folder with the keys, for a backup that was taken with --without-keys
    #[arg(long, value_name = "DIR")]
    keys: Option<PathBuf>,
}

impl RestoreArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        if self.check {
            let summary = backup::check(self.file, progress_reporter()?).await?;
            ctx.print(&summary, |summary| {
                render_summary("The backup is valid", summary)
            });
            return Ok(());
        }
        let data_dir = ctx.data_dir.path()?;
        let restore = backup::Restore {
            file: self.file,
            data_dir: data_dir.clone(),
            replace: self.force,
            keys: self.keys,
        };
        let (summary, previous_data) = restore.run(progress_reporter()?).await?;
        ctx.print(&summary, |summary| render_summary("Restored", summary));
        if let Some(folder) = previous_data {
            errln!("The previous data was moved to {}.", folder.display());
        }
        if !summary.header.matches_secret_key(&data_dir) {
            errln!(
                "The data folder's secret.key does not match the backup. Set every secret and \
                 notification destination again."
            );
        }
        if !data_dir.join("tls.crt").exists() {
            errln!(
                "There is no tls.crt, so the server will create a new certificate, and workers \
                 must join again."
            );
        }
        let suffix = ctx.data_dir.flag_suffix();
        errln!("Start the server with `belay server{suffix}`, or `belay up{suffix}`.");
        Ok(())
    }
}
