//! `belay backup`: writes a backup file. It works on the data folder and needs no token.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use belay_server::backup::{self, Progress, Summary};
use indicatif::HumanBytes;

use crate::args::config::ServerConfigArgs;
use crate::context::Context;
use crate::local::{init_logging, shutdown_signal};
use crate::output::{details, local_time, progress_bar};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// Path of the backup file to write
    file: PathBuf,
    /// Leave out secret.key, the certificate and owner.token; a restore then needs separate copies
    #[arg(long)]
    without_keys: bool,
    /// Overwrite FILE if it exists
    #[arg(long, short)]
    force: bool,
    #[command(flatten, next_help_heading = "Server settings")]
    server_config: ServerConfigArgs,
}

impl BackupArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        init_logging("error");
        let file = self.file.display();
        ensure!(
            !self.file.is_dir(),
            "{file} is a folder. Give the path of a file in it."
        );
        ensure!(
            self.force || !self.file.exists(),
            "{file} exists. Choose another name, or pass --force."
        );

        let config = self.server_config.load(&ctx.data_dir)?;
        let with_keys = !self.without_keys;
        let summary = backup::create(&config, &self.file, with_keys, progress_reporter()?).await?;
        ctx.print(&summary, |summary| render_summary("Backed up", summary));
        if with_keys {
            errln!(
                "The backup contains secret.key and owner.token, so anyone who has it can read \
                 every secret. Store it securely."
            );
        } else {
            errln!(
                "To restore this backup you will need secret.key, tls.crt, tls.key and \
                 owner.token. Keep a copy of them."
            );
        }
        ensure!(
            summary.missing_blobs == 0,
            "The backup lacks {} blobs, which are missing or damaged. If they are in a bucket, \
             give this command the server's settings.",
            summary.missing_blobs
        );
        Ok(())
    }
}

/// Shows a progress bar until the returned value is dropped, and stops the operation on Ctrl-C.
pub fn progress_reporter() -> Result<Progress> {
    let progress = progress_bar("", 0);
    let on_progress = move |stage: &'static str, done: u64, total: u64| {
        if progress.message() != stage {
            progress.set_message(stage);
            progress.set_length(total);
            progress.reset();
        }
        progress.set_position(done);
    };
    Ok(Progress {
        stop: shutdown_signal()?,
        show: Box::new(on_progress),
    })
}

pub fn render_summary(heading: &str, summary: &Summary) -> String {
    let header = &summary.header;
    let mut blobs = summary.blobs.to_string();
    if summary.missing_blobs > 0 {
        blobs += &format!(" ({} missing)", summary.missing_blobs);
    }
    let keys = if header.with_keys {
        "included"
    } else {
        "left out"
    };
    let fields = [
        (
            "File",
            format!("{} ({})", summary.file.display(), HumanBytes(summary.bytes)),
        ),
        (
            "Taken",
            format!(
                "{}, by Belay {}",
                local_time(header.taken_at),
                header.version
            ),
        ),
        ("Blobs", blobs),
        ("Keys", keys.to_owned()),
    ];
    details(heading, &fields, &[])
}
