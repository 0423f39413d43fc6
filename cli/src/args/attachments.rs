//! The `--attach` flag of the commands that can send files.

use std::path::PathBuf;

use anyhow::Result;
use belay_protocol::ids::FileId;

use crate::context::Context;
use crate::output::progress_bar;

#[derive(clap::Args)]
pub struct AttachArgs {
    /// File to attach; repeat the flag for more files
    #[arg(long = "attach", value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl AttachArgs {
    /// Uploads the files and returns their ids.
    pub async fn upload(self, ctx: &Context) -> Result<Vec<FileId>> {
        let mut ids = Vec::new();
        for path in self.paths {
            let progress = progress_bar(&path.to_string_lossy(), 0);
            let file = ctx
                .client()?
                .upload_file(&path, None, None, &progress)
                .await?;
            ids.push(file.id);
        }
        Ok(ids)
    }
}
