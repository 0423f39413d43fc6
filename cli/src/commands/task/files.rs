//! `belay task files`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use belay_protocol::api::{
    FileName, FolderState, GetFile, GetTaskFolder, SaveTaskFolder, TaskFolder, TaskKey,
};
use indicatif::ProgressBar;

use crate::client::{IfExists, download_path};
use crate::context::Context;
use crate::output::table;

const SAVE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct FilesArgs {
    /// Task key, such as T12
    task: String,
    /// Download the files as a tar archive, to this file or folder
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Use the last archive, and do not ask the worker for a new one
    #[arg(long)]
    saved: bool,
}

impl FilesArgs {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        let key = TaskKey { task: self.task };
        let folder = if self.saved {
            ctx.call::<GetTaskFolder>(key).await?
        } else {
            tokio::time::timeout(SAVE_TIMEOUT, save(ctx, key))
                .await
                .context(
                    "the worker has not archived the folder yet. It does so once it is online and \
                     no run uses the folder. `--saved` shows the last archive",
                )??
        };
        let Some(path) = self.output else {
            ctx.print(&folder, render_files);
            return Ok(());
        };
        let file = folder.archive.context("there are no files to download")?;
        let file = ctx.call::<GetFile>(FileName { file }).await?;
        let path = download_path(&file, &path)?;
        ctx.client()?
            .download_to_path(&file, &path, IfExists::Keep, &ProgressBar::hidden())
            .await?;
        ctx.print(&folder, |_| format!("Saved {}.", path.display()));
        Ok(())
    }
}

async fn save(ctx: &Context, key: TaskKey) -> Result<TaskFolder> {
    let mut folder = ctx.call::<SaveTaskFolder>(key.clone()).await?;
    let mut events = ctx.client()?.events(None);
    while folder.state == FolderState::Saving {
        events
            .wait_for_change(|event| event["type"] == "pm.task.code_changed")
            .await?;
        folder = ctx.call::<GetTaskFolder>(key.clone()).await?;
    }
    if let Some(problem) = folder.problem {
        bail!(problem);
    }
    Ok(folder)
}

fn render_files(folder: &TaskFolder) -> String {
    if folder.files.is_empty() {
        return "No files.".to_owned();
    }
    let rows = folder
        .files
        .iter()
        .map(|file| vec![file.path.clone(), file.size.to_string()]);
    let mut text = table(&["PATH", "BYTES"], rows);
    let omitted = folder.file_count as usize - folder.files.len();
    if omitted > 0 {
        text += &format!("\nand {omitted} more");
    }
    text
}
