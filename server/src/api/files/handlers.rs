//! Storing, listing, reading, attaching and deleting files.

use std::io::SeekFrom;
use std::sync::Arc;

use belay_protocol::api::{
    self, Attachment, Done, DownloadedFile, FileDownload, FileFilter, FileName, FileUpload,
    NewFile, NewMessage, Page,
};
use belay_protocol::errors::Code;
use belay_protocol::limits::MAX_FILE_BYTES;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio::io::{AsyncReadExt, AsyncSeekExt};

use super::upload::{UploadSpec, too_large};
use super::views::file as view;
use crate::api::conversations::messages;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Body, Reply, Request, reply};
use crate::app::App;
use crate::db::files;
use crate::db::paging::PageRequest;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::{Db, Tx};
use crate::{Error, Result};

/// The most text that one call returns. It fits in a tool's reply even if half of it is escaped.
const MAX_TEXT_CHUNK_BYTES: u64 = 24 * 1024;

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListFiles>(list);
    registry.query::<api::GetFile>(get);
    registry.command::<api::DeleteFile>(delete);
    registry.command::<api::AttachFile>(attach);
    registry.multi_step::<api::UploadFile, _>(upload_text);
    registry.multi_step::<api::DownloadFile, _>(download_text);
}

fn list(db: &Db, caller: &Caller, input: FileFilter) -> Result<Page<api::File>> {
    let conversation = resolve::conversation(db, caller, &input.conversation)?;
    let page = PageRequest::new(input.limit, input.cursor)?;
    files::list_for_conversation(db, conversation.id, &page)?
        .into_page(|file| view(db, caller, file))
}

fn get(db: &Db, caller: &Caller, input: FileName) -> Result<api::File> {
    view(db, caller, resolve::file(db, caller, input.file)?)
}

fn delete(tx: &Tx, caller: &Caller, input: FileName) -> Result<Done> {
    let file = resolve::file(tx, caller, input.file)?;
    if !view(tx, caller, file.clone())?.can_delete {
        return Err(Error::forbidden(
            "Only its uploader or an admin may delete a file.",
        ));
    }
    files::delete(tx, caller.initiator(), &file)?;
    Ok(Done {})
}

fn attach(
    tx: &Tx,
    caller: &Caller,
    Attachment {
        file,
        conversation,
        body,
    }: Attachment,
) -> Result<api::Message> {
    let message = NewMessage {
        conversation,
        body: body.unwrap_or_default(),
        attachments: vec![resolve::file(tx, caller, file)?.id],
    };
    messages::post(tx, caller, message)
}

/// The server never opens a path that a caller names.
fn path_not_supported(hint: &str) -> Error {
    Error::invalid_input(format!(
        "`path` works only through `belay mcp`, which runs on your machine. \
         This server cannot see your files. {hint}"
    ))
}

pub async fn create_file(app: &App, request: Request, body: Body) -> Result<Reply> {
    let length = body.length;
    let validate = move |db: &Db, caller: &Caller, request: &Request| {
        UploadSpec::new(db, caller, request.parse()?, length)
    };
    let spec = app.query(request.clone(), validate).await?;
    app.require_disk_space(length.unwrap_or(0))?;
    receive_and_store(app, spec, request, body.bytes).await
}

async fn upload_text(app: Arc<App>, request: Request) -> Result<Reply> {
    let validate = |db: &Db, caller: &Caller, request: &Request| {
        let FileUpload {
            path,
            text,
            name,
            conversation,
        } = request.parse()?;
        if path.is_some() {
            return Err(path_not_supported(
                "Pass `text` and `name`, or run `belay file upload PATH` in a shell.",
            ));
        }
        let (Some(text), Some(name)) = (text, name) else {
            return Err(Error::invalid_input(
                "Give `path`, or else `text` and `name`.",
            ));
        };
        let conversation =
            conversation.or_else(|| caller.run.as_ref().map(|run| run.conversation.to_string()));
        Ok((
            UploadSpec::new(
                db,
                caller,
                NewFile {
                    name,
                    conversation,
                    sha256: None,
                },
                None,
            )?,
            text,
        ))
    };
    let (spec, text) = app.query(request.clone(), validate).await?;
    receive_and_store(&app, spec, request, stream::iter([Ok(text.into())]).boxed()).await
}

async fn receive_and_store(
    app: &App,
    spec: UploadSpec,
    mut request: Request,
    mut bytes: BoxStream<'_, Result<Bytes>>,
) -> Result<Reply> {
    let mut incoming = app.blobs.begin_upload(MAX_FILE_BYTES).await?;
    while let Some(chunk) = bytes.try_next().await? {
        app.require_disk_space(chunk.len() as u64)?;
        incoming
            .write(&chunk)
            .await
            .map_err(|error| match error.code() {
                Code::LimitExceeded => too_large(),
                _ => error,
            })?;
    }
    let mut staged = incoming.finish().await?;
    let blobs = app.blobs.clone();
    spec.verify_checksum(&staged)?;
    blobs.upload_to_bucket(&mut staged).await?;
    // Make the idempotency key cover the content too.
    if let Ok(input) = &mut request.input {
        input["sha256"] = staged.sha256.clone().into();
    }
    app.command(request, move |tx, caller, _| {
        let file = spec.create_file(tx, caller, &blobs, &staged)?;
        reply(&view(tx, caller, file)?)
    })
    .await
}

/// Opens the content of a file that the caller may read.
pub async fn file_content(app: &App, request: Request) -> Result<(api::File, tokio::fs::File)> {
    let find = |db: &Db, caller: &Caller, request: &Request| get(db, caller, request.parse()?);
    let file = app.query(request, find).await?;
    let content = app.blobs.read(&file.sha256).await?;
    Ok((file, content))
}

async fn download_text(app: Arc<App>, request: Request) -> Result<Reply> {
    let find = |db: &Db, caller: &Caller, request: &Request| {
        let input: FileDownload = request.parse()?;
        if input.path.is_some() {
            return Err(path_not_supported(
                "Leave `path` out to read a text file, or run `belay file download ID` in a shell.",
            ));
        }
        let file = view(db, caller, resolve::file(db, caller, input.file)?)?;
        Ok((input.offset.unwrap_or(0).min(file.size), file))
    };
    let (offset, file) = app.query(request, find).await?;
    let mut content = app.blobs.read(&file.sha256).await?;
    let mut bytes = Vec::new();
    content.seek(SeekFrom::Start(offset)).await?;
    content
        .take(MAX_TEXT_CHUNK_BYTES)
        .read_to_end(&mut bytes)
        .await?;

    // A chunk may end inside a character, so keep only its valid part. Bytes that are really not
    // UTF-8 then start the next chunk, and fail there.
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    if bytes.contains(&0) || (text.is_empty() && !bytes.is_empty()) {
        return Err(Error::invalid_input(format!(
            "{} is not text. Give `path` to save it, or run `belay file download {}` in a shell.",
            file.name, file.id
        )));
    }
    let end = offset + text.len() as u64;
    let next_offset = (end < file.size).then_some(end);
    reply(&DownloadedFile {
        file,
        path: None,
        text: Some(text.to_owned()),
        next_offset,
    })
}
