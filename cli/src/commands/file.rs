//! `belay file`: uploads, downloads and attaches files.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use belay_protocol::api::*;
use belay_protocol::ids::FileId;
use indicatif::HumanBytes;

use crate::args::{CONVERSATION_HELP, ListLimit};
use crate::client::{IfExists, download_path};
use crate::context::Context;
use crate::error::UsageError;
use crate::local::is_inside_run;
use crate::output::{TableRow, details, local_time, progress_bar, time_ago};
use crate::render;

const FILE_HELP: &str = "File id, from `belay file upload` or `belay file list`";

#[derive(clap::Subcommand)]
pub enum FileCommand {
    /// Upload a file; run it again to resume an interrupted upload
    Upload {
        /// Path of the file to upload
        path: PathBuf,
        /// Conversation whose readers may download the file; without one, the file is deleted
        /// unless it is attached within a day
        #[arg(
            long,
            short,
            visible_alias = "conversation",
            value_name = "CONVERSATION"
        )]
        to: Option<String>,
        /// Name to store the file under [default: its local file name]
        #[arg(long)]
        name: Option<String>,
    },
    /// Download a file and verify its checksum
    Download {
        #[arg(help = FILE_HELP)]
        file: FileId,
        /// File or folder to save to; `-` writes to standard output
        #[arg(default_value = ".")]
        path: PathBuf,
        /// Overwrite an existing file
        #[arg(long, short)]
        force: bool,
    },
    /// Post an uploaded file in a conversation
    Attach {
        #[arg(help = FILE_HELP)]
        file: FileId,
        #[arg(help = CONVERSATION_HELP)]
        conversation: String,
        /// Message to post with the file
        body: Option<String>,
    },
    /// List the files of a task, an issue or a conversation
    #[command(visible_alias = "ls")]
    List {
        #[arg(help = CONVERSATION_HELP)]
        conversation: String,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Show a file's name, size and checksum
    Show {
        #[arg(help = FILE_HELP)]
        file: FileId,
    },
    /// Delete a file from everywhere that it is attached
    Delete {
        #[arg(help = FILE_HELP)]
        file: FileId,
    },
}

impl FileCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Upload { path, to, name } => upload(ctx, &path, name, to).await,
            Self::Download { file, path, force } => {
                let if_exists = if force {
                    IfExists::Replace
                } else {
                    IfExists::Keep
                };
                download(ctx, file, &path, if_exists).await
            }
            Self::Attach {
                file,
                conversation,
                body,
            } => {
                let input = Attachment {
                    file,
                    conversation,
                    body,
                };
                ctx.call_and_print::<AttachFile>(input, render::conversations::post_confirmation)
                    .await
            }
            Self::List {
                conversation,
                limit,
            } => {
                let filter = FileFilter {
                    conversation,
                    ..Default::default()
                };
                ctx.print_list::<ListFiles, _>(filter, limit).await
            }
            Self::Show { file } => {
                ctx.call_and_print::<GetFile>(FileName { file }, render_details)
                    .await
            }
            Self::Delete { file } => {
                ctx.call_and_print::<DeleteFile>(FileName { file }, |_| "Deleted.".into())
                    .await
            }
        }
    }
}

async fn upload(
    ctx: &Context,
    path: &Path,
    name: Option<String>,
    mut conversation: Option<String>,
) -> Result<()> {
    if conversation.is_none() && is_inside_run() {
        conversation = Some(CURRENT.to_owned());
    }
    let is_temporary = conversation.is_none();
    let progress = progress_bar(&path.to_string_lossy(), 0);
    let file = ctx
        .client()?
        .upload_file(path, name, conversation, &progress)
        .await?;
    drop(progress);
    ctx.print(&file, render::files::summary);
    if is_temporary && !ctx.json {
        errln!(
            "Only you can see this file, and it will be deleted in a day. Keep it with \
             `belay file attach`."
        );
    }
    Ok(())
}

async fn download(ctx: &Context, id: FileId, path: &Path, if_exists: IfExists) -> Result<()> {
    let file = ctx.call::<GetFile>(FileName { file: id }).await?;
    let client = ctx.client()?;
    let progress = progress_bar(&file.name, file.size);
    if path == "-" {
        ensure!(
            !std::io::stdout().is_terminal(),
            UsageError::new(
                "The file could contain terminal control codes. Pipe the output, or give a path."
            )
        );
        return Ok(client
            .download_to_writer(&file, tokio::io::stdout(), &progress)
            .await?);
    }
    let path = download_path(&file, path)?;
    client
        .download_to_path(&file, &path, if_exists, &progress)
        .await?;
    drop(progress);
    let output = DownloadedFile {
        file,
        path: Some(path.to_string_lossy().into_owned()),
        text: None,
        next_offset: None,
    };
    ctx.print(&output, |_| format!("Saved {}.", path.display()));
    Ok(())
}

fn render_details(file: &File) -> String {
    let fields = [
        ("Id", file.id.to_string()),
        ("Size", format!("{} bytes", file.size)),
        ("SHA-256", file.sha256.clone()),
        (
            "Uploaded",
            format!("{} by {}", local_time(file.created_at), file.uploader),
        ),
    ];
    details(&file.name, &fields, &[])
}

impl TableRow for File {
    const HEADER: &[&str] = &["ID", "NAME", "SIZE", "UPLOADER", "UPLOADED"];
    const EMPTY_MESSAGE: &str = "No files.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.to_string(),
            self.name.clone(),
            HumanBytes(self.size).to_string(),
            self.uploader.clone(),
            time_ago(self.created_at),
        ]
    }
}
