//! The tools that name a local path, whose bytes the bridge moves itself.
//!
//! An agent's CLI asks nobody before it calls a Belay tool, so within a run these must not reach further than
//! the run's own folder and the temporary one, nor plant the hidden files that configure git or the CLI.

use std::path::{Component, Path, PathBuf};

use belay_protocol::api::{
    CURRENT, DownloadFile, Downloaded, FileDownload, FileName, FileUpload, GetFile, Operation, UploadFile,
};
use belay_protocol::errors::{Code, Problem};
use indicatif::ProgressBar;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::client::{Client, fields_of};
use crate::commands::file::destination;
use crate::local::inside_run;

pub const UPLOAD: &str = UploadFile::DECLARATION.name;
pub const DOWNLOAD: &str = DownloadFile::DECLARATION.name;

pub async fn upload(client: &Client, input: Map<String, Value>) -> Result<Value, Problem> {
    let FileUpload { path, text, name, conversation } = parse(input)?;
    if text.is_some_and(|text| !text.is_empty()) {
        return Err(Code::InvalidInput.because("Give `path` or `text`, not both."));
    }
    let path = PathBuf::from(path.unwrap_or_default());
    let name = name.or_else(|| Some(path.file_name()?.to_string_lossy().into_owned()));
    let conversation = conversation.or_else(|| inside_run().then(|| CURRENT.to_owned()));
    let file = client.upload_file(&confined(&path)?, name, conversation, &ProgressBar::hidden()).await?;
    Ok(fields_of(&file).into())
}

pub async fn download(client: &Client, input: Map<String, Value>) -> Result<Value, Problem> {
    let FileDownload { file, path, .. } = parse(input)?;
    let file = client.call::<GetFile>(FileName { file }).await?;
    let path = confined(&destination(&file, Path::new(&path.unwrap_or_default()))?)?;
    let here = resolved(Path::new("."))?;
    let hidden = |part: Component| part.as_os_str().as_encoded_bytes().starts_with(b".");
    if inside_run() && path.strip_prefix(here).is_ok_and(|inner| inner.components().any(hidden)) {
        return Err(Code::InvalidInput.because("This tool writes no hidden file or folder. Choose another `path`."));
    }
    client.save_file(&file, &path, false, &ProgressBar::hidden()).await?;
    let path = Some(path.to_string_lossy().into_owned());
    Ok(fields_of(&Downloaded { file, path, text: None, next_offset: None }).into())
}

fn parse<I: DeserializeOwned>(input: Map<String, Value>) -> Result<I, Problem> {
    serde_json::from_value(input.into())
        .map_err(|error| Code::InvalidInput.because(format!("The input is wrong: {error}.")))
}

fn confined(path: &Path) -> Result<PathBuf, Problem> {
    let (real, here, temporary) = (resolved(path)?, resolved(Path::new("."))?, resolved(&std::env::temp_dir())?);
    if inside_run() && !real.starts_with(&here) && !real.starts_with(&temporary) {
        return Err(Code::InvalidInput.because(format!(
            "{} is outside {} and {}, where this tool works. Use a path there, or `belay file` in a shell.",
            real.display(),
            here.display(),
            temporary.display()
        )));
    }
    Ok(real)
}

/// The absolute path with no link and no `..` in it. Its last parts need not exist.
fn resolved(path: &Path) -> Result<PathBuf, Problem> {
    let path = Path::new(".").join(path);
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Ok(real), _) => Ok(real),
        (Err(_), Some((folder, name))) if path.symlink_metadata().is_err() => Ok(resolved(folder)?.join(name)),
        (Err(error), _) => Err(Code::InvalidInput.because(format!("Cannot use {}: {error}.", path.display()))),
    }
}
