//! The MCP tools that take a local path. The bridge transfers the file's bytes itself.
//!
//! An agent CLI calls Belay's tools without asking for approval. Inside a run, these tools are
//! therefore limited to the run's folder and the temporary folder, and cannot write the hidden
//! files that configure git or the agent CLI.

use std::path::{Path, PathBuf};

use belay_protocol::api::{
    CURRENT, DownloadFile, DownloadedFile, FileDownload, FileName, FileUpload, GetFile, Operation,
    UploadFile,
};
use belay_protocol::errors::{Code, Problem};
use indicatif::ProgressBar;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::client::{Client, IfExists, download_path, path_error, to_json_object};
use crate::local::is_inside_run;

pub const UPLOAD_TOOL: &str = UploadFile::DECLARATION.name;
pub const DOWNLOAD_TOOL: &str = DownloadFile::DECLARATION.name;

pub async fn upload(client: &Client, input: Map<String, Value>) -> Result<Value, Problem> {
    let FileUpload {
        path,
        text,
        name,
        mut conversation,
    } = parse_input(input)?;
    if text.is_some_and(|text| !text.is_empty()) {
        return Err(Code::InvalidInput.with_detail("Give `path` or `text`, not both."));
    }
    let path = PathBuf::from(path.unwrap_or_default());
    let name = name.or_else(|| Some(path.file_name()?.to_string_lossy().into_owned()));
    if conversation.is_none() && is_inside_run() {
        conversation = Some(CURRENT.to_owned());
    }
    let real_path = resolve_allowed_path(&path)?;
    let file = client
        .upload_file(&real_path, name, conversation, &ProgressBar::hidden())
        .await?;
    Ok(to_json_object(&file).into())
}

pub async fn download(client: &Client, input: Map<String, Value>) -> Result<Value, Problem> {
    let FileDownload { file, path, .. } = parse_input(input)?;
    let file = client.call::<GetFile>(FileName { file }).await?;
    let path = download_path(&file, Path::new(&path.unwrap_or_default()))?;
    let path = resolve_allowed_path(&path)?;
    let working_dir = resolve_path(Path::new("."))?;
    if is_inside_run()
        && path
            .strip_prefix(working_dir)
            .is_ok_and(has_hidden_component)
    {
        return Err(Code::InvalidInput.with_detail(
            "This tool cannot write a hidden file or folder. Choose another `path`.",
        ));
    }
    client
        .download_to_path(&file, &path, IfExists::Keep, &ProgressBar::hidden())
        .await?;
    let output = DownloadedFile {
        file,
        path: Some(path.to_string_lossy().into_owned()),
        text: None,
        next_offset: None,
    };
    Ok(to_json_object(&output).into())
}

fn parse_input<I: DeserializeOwned>(input: Map<String, Value>) -> Result<I, Problem> {
    serde_json::from_value(input.into())
        .map_err(|error| Code::InvalidInput.with_detail(format!("Invalid input: {error}.")))
}

fn has_hidden_component(path: &Path) -> bool {
    path.components()
        .any(|component| component.as_os_str().as_encoded_bytes().starts_with(b"."))
}

/// Resolves the path. Inside a run, it must be in the working directory or the temporary folder.
fn resolve_allowed_path(path: &Path) -> Result<PathBuf, Problem> {
    let real_path = resolve_path(path)?;
    let working_dir = resolve_path(Path::new("."))?;
    let temp_dir = resolve_path(&std::env::temp_dir())?;
    let is_allowed = real_path.starts_with(&working_dir) || real_path.starts_with(&temp_dir);
    if is_inside_run() && !is_allowed {
        return Err(Code::InvalidInput.with_detail(format!(
            "{} is outside {} and {}, the only folders that this tool can use. Choose a path in \
             one of them, or run `belay file` in a shell.",
            real_path.display(),
            working_dir.display(),
            temp_dir.display()
        )));
    }
    Ok(real_path)
}

/// Returns the absolute path without symlinks or `..`. Its last components need not exist.
fn resolve_path(path: &Path) -> Result<PathBuf, Problem> {
    let path = Path::new(".").join(path);
    let error = match path.canonicalize() {
        Ok(real_path) => return Ok(real_path),
        Err(error) => error,
    };
    // An entry that exists but cannot be resolved, such as a dangling symlink, is an error.
    if path.symlink_metadata().is_err()
        && let Some(parent) = path.parent()
        && let Some(name) = path.file_name()
    {
        return Ok(resolve_path(parent)?.join(name));
    }
    Err(path_error(&path, error))
}
