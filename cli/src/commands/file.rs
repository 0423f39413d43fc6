//! `belay file`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::Result;
use belay_protocol::api::*;
use belay_protocol::errors::{Code, Problem};
use belay_protocol::ids::FileId;
use indicatif::HumanBytes;

use super::phrases::{WHERE, receipt};
use super::session::{Amount, Session};
use super::usage::Usage;
use crate::local::inside_run;
use crate::output::{Row, ago, clock, details, progress};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Upload a file; run again after an interruption, it sends only what is missing
    Upload {
        path: PathBuf,
        /// Whose readers may download it; without one, attach it somewhere within a day
        #[arg(long, short, visible_alias = "conversation", value_name = "CONVERSATION")]
        to: Option<String>,
        /// By default, the last part of the path
        #[arg(long)]
        name: Option<String>,
    },
    /// Download a file, and verify it
    Download {
        file: FileId,
        /// A file or a folder; `-` is standard output
        #[arg(default_value = ".")]
        path: PathBuf,
        /// Replace a file that is there
        #[arg(long, short)]
        force: bool,
    },
    /// Post an uploaded file in a conversation
    Attach {
        file: FileId,
        #[arg(help = WHERE)]
        conversation: String,
        /// What to say with it
        body: Option<String>,
    },
    /// List the files of a task, an issue or a conversation
    #[command(visible_alias = "ls")]
    List {
        #[arg(help = WHERE)]
        conversation: String,
        #[command(flatten)]
        amount: Amount,
    },
    /// Show a file's name, size and checksum
    Show { file: FileId },
    /// Delete a file, everywhere that it is attached
    Delete { file: FileId },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Upload { path, to, name } => {
                let to = to.or_else(|| inside_run().then(|| CURRENT.to_owned()));
                let kept = to.is_some();
                session.print(&upload(session, &path, name, to).await?, describe);
                if !kept && !session.json {
                    note!("Only you can see it, and it goes in a day. Keep it with `belay file attach`.");
                }
                Ok(())
            }
            Self::Download { file, path, force } => download(session, file, &path, force).await,
            Self::Attach { file, conversation, body } => {
                session.show::<AttachFile>(Attachment { file, conversation, body }, receipt).await
            }
            Self::List { conversation, amount } => {
                session.list::<ListFiles, _>(FileFilter { conversation, ..Default::default() }, amount).await
            }
            Self::Show { file } => session.show::<GetFile>(FileName { file }, show).await,
            Self::Delete { file } => session.show::<DeleteFile>(FileName { file }, |_| "Deleted.".to_owned()).await,
        }
    }
}

/// The flag of the commands that files can go with.
#[derive(clap::Args)]
pub struct Attach {
    /// A file to send along; repeat for more
    #[arg(long = "attach", value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Attach {
    pub async fn upload(self, session: &Session) -> Result<Vec<FileId>> {
        let mut ids = Vec::new();
        for path in self.paths {
            ids.push(upload(session, &path, None, None).await?.id);
        }
        Ok(ids)
    }
}

async fn upload(session: &Session, path: &Path, name: Option<String>, to: Option<String>) -> Result<File> {
    Ok(session.client()?.upload_file(path, name, to, &progress(&path.to_string_lossy(), 0)).await?)
}

async fn download(session: &Session, file: FileId, path: &Path, force: bool) -> Result<()> {
    let file = session.call::<GetFile>(FileName { file }).await?;
    let (client, bar) = (session.client()?, progress(&file.name, file.size));
    if path == "-" {
        if std::io::stdout().is_terminal() {
            return Err(Usage("A file's bytes could steer this terminal. Pipe them, or name a path.".into()).into());
        }
        return Ok(client.download_file(&file, tokio::io::stdout(), &bar).await?);
    }
    let path = destination(&file, path)?;
    client.save_file(&file, &path, force, &bar).await?;
    drop(bar);
    let saved = Downloaded { file, path: Some(path.to_string_lossy().into_owned()), text: None, next_offset: None };
    session.print(&saved, |_| format!("Saved {}.", path.display()));
    Ok(())
}

/// `path`, or the file's own name in it if it is a folder. Somebody else chose that name, so it must be a plain one.
pub fn destination(file: &File, path: &Path) -> Result<PathBuf, Problem> {
    if path != "" && !path.is_dir() && !path.to_string_lossy().ends_with('/') {
        return Ok(path.to_owned());
    }
    if file.name.starts_with('.') || file.name.contains('/') {
        let detail = format!("Its name, `{}`, is not a plain one. Give the whole path to save it as.", file.name);
        return Err(Code::InvalidInput.because(detail));
    }
    Ok(path.join(&file.name))
}

pub fn describe(file: &File) -> String {
    format!("{}  {} ({})", file.id, file.name, HumanBytes(file.size))
}

fn show(file: &File) -> String {
    let facts = [
        ("Id", file.id.to_string()),
        ("Size", format!("{} bytes", file.size)),
        ("SHA-256", file.sha256.clone()),
        ("Uploaded", format!("{} by {}", clock(file.created_at), file.uploader)),
    ];
    details(&file.name, &facts, &[])
}

impl Row for File {
    const HEADER: &[&str] = &["ID", "NAME", "SIZE", "UPLOADER", "UPLOADED"];
    const NONE: &str = "No files.";

    fn cells(&self) -> Vec<String> {
        let size = HumanBytes(self.size).to_string();
        vec![self.id.to_string(), self.name.clone(), size, self.uploader.clone(), ago(self.created_at)]
    }
}
