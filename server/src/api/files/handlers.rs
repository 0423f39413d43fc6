//! Storing, listing, reading, attaching and deleting files.

use std::io::SeekFrom;
use std::sync::Arc;

use belay_protocol::api::{
    self, Attachment, Done, Downloaded, FileDownload, FileFilter, FileName, FileUpload, NewFile, NewMessage, Order,
    Page,
};
use belay_protocol::errors::Code;
use belay_protocol::ids::ConversationId;
use belay_protocol::limits::FILE_BYTES;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio::io::{AsyncReadExt, AsyncSeekExt};

use super::views::file as view;
use crate::api::conversations::messages;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Body, Reply, Request, reply};
use crate::app::App;
use crate::blob_store::{Arrived, Blobs};
use crate::db::files::{self, File};
use crate::db::paging::{PageRequest, Sort};
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Filter, Tx};
use crate::{Error, Result};

/// How much text one call returns. Even with every other byte escaped, it fits in a tool's reply.
const TEXT_PIECE_BYTES: u64 = 24 * 1024;

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListFiles>(list);
    registry.query::<api::GetFile>(|db, caller, it| view(db, caller, resolve::file(db, caller, it.file)?));
    registry.command::<api::DeleteFile>(delete);
    registry.command::<api::AttachFile>(attach);
    registry.steps::<api::UploadFile, _>(upload_text);
    registry.steps::<api::DownloadFile, _>(download_text);
}

fn list(db: &Db, caller: &Caller, input: FileFilter) -> Result<Page<api::File>> {
    let filter = Filter::with_first(resolve::conversation(db, caller, &input.conversation)?.id)
        .and("id IN (SELECT file FROM conversation_files WHERE conversation = ?1)");
    let newest_first = Sort::by("id", Order::Desc, |file: &File| file.id);
    PageRequest::new(input.limit, input.cursor)?
        .list(db, filter, newest_first)?
        .into_page(|file| view(db, caller, file))
}

fn delete(tx: &Tx, caller: &Caller, input: FileName) -> Result<Done> {
    let file = resolve::file(tx, caller, input.file)?;
    if !view(tx, caller, file.clone())?.can_delete {
        return Err(Error::forbidden("Only its uploader or an admin may delete a file."));
    }
    files::delete(tx, caller.initiator(), &file).map(|()| Done {})
}

fn attach(tx: &Tx, caller: &Caller, Attachment { file, conversation, body }: Attachment) -> Result<api::Message> {
    let message = NewMessage {
        conversation,
        body: body.unwrap_or_default(),
        attachments: vec![resolve::file(tx, caller, file)?.id],
    };
    messages::post(tx, caller, message)
}

/// What some bytes are to become, checked before any of them is read.
#[derive(Clone)]
pub struct Plan {
    pub name: String,
    pub conversation: Option<ConversationId>,
    pub sha256: Option<String>,
}

impl Plan {
    pub fn new(db: &Db, caller: &Caller, input: NewFile, size: Option<u64>) -> Result<Self> {
        if size.is_some_and(|size| size > FILE_BYTES) {
            return Err(too_large());
        }
        let conversation = input.conversation.map(|name| resolve::conversation(db, caller, &name)).transpose()?;
        Ok(Self {
            name: validate::file_name(&input.name)?,
            conversation: conversation.map(|conversation| conversation.id),
            sha256: input.sha256.as_deref().map(validate::sha256).transpose()?,
        })
    }

    pub fn verify(&self, arrived: &Arrived) -> Result<()> {
        match self.sha256.as_ref().filter(|expected| **expected != arrived.sha256) {
            Some(expected) => Err(Error::new(
                Code::ChecksumMismatch,
                format!(
                    "The bytes that arrived have the SHA-256 {}, not {expected}, and were thrown away. Send them again.",
                    arrived.sha256
                ),
            )),
            None => Ok(()),
        }
    }

    pub fn carry_out(self, tx: &Tx, caller: &Caller, store: &Blobs, arrived: &Arrived) -> Result<File> {
        // The caller may have lost sight of it while the bytes came.
        let conversation =
            self.conversation.map(|id| resolve::conversation(tx, caller, &id.to_string())).transpose()?;
        let file = files::create(tx, store, arrived, caller.org(), caller.id(), self.name)?;
        conversation.map_or(Ok(()), |conversation| files::share(tx, caller.initiator(), &file, conversation.id))?;
        Ok(file)
    }
}

fn too_large() -> Error {
    Error::new(Code::LimitExceeded, format!("The file is over the limit of {} GiB.", FILE_BYTES >> 30))
}

/// The server never opens a path that a caller names.
fn no_path(instead: &str) -> Error {
    Error::invalid_input(format!(
        "`path` works only through `belay mcp`, which runs on your machine. This server cannot see your files. {instead}"
    ))
}

pub async fn create_file(app: &App, request: Request, body: Body) -> Result<Reply> {
    let length = body.length;
    let plan = move |db: &Db, caller: &Caller, request: &Request| Plan::new(db, caller, request.parse()?, length);
    let plan = app.query(request.clone(), plan).await?;
    app.must_have_room(length.unwrap_or(0))?;
    store(app, plan, request, body.bytes).await
}

async fn upload_text(app: Arc<App>, request: Request) -> Result<Reply> {
    let plan = |db: &Db, caller: &Caller, request: &Request| {
        let FileUpload { path, text, name, conversation } = request.parse()?;
        if path.is_some() {
            return Err(no_path("Pass `text` and `name`, or run `belay file upload PATH` in a shell."));
        }
        let (text, name) =
            text.zip(name).ok_or_else(|| Error::invalid_input("Give `path`, or else `text` and `name`."))?;
        let conversation = conversation.or_else(|| caller.run.as_ref().map(|run| run.conversation.to_string()));
        Ok((Plan::new(db, caller, NewFile { name, conversation, sha256: None }, None)?, text))
    };
    let (plan, text) = app.query(request.clone(), plan).await?;
    store(&app, plan, request, stream::iter([Ok(text.into())]).boxed()).await
}

async fn store(app: &App, plan: Plan, mut request: Request, mut bytes: BoxStream<'_, Result<Bytes>>) -> Result<Reply> {
    let mut incoming = app.blobs.receive(FILE_BYTES).await?;
    while let Some(piece) = bytes.try_next().await? {
        app.must_have_room(piece.len() as u64)?;
        incoming.write(&piece).await.map_err(|it| if it.code() == Code::LimitExceeded { too_large() } else { it })?;
    }
    let (mut arrived, blobs) = (incoming.finish().await?, app.blobs.clone());
    plan.verify(&arrived)?;
    blobs.deposit(&mut arrived).await?;
    // An idempotency key stands for these bytes, too.
    if let Ok(input) = &mut request.input {
        input["sha256"] = arrived.sha256.clone().into();
    }
    app.command(request, move |tx, caller, _| reply(&view(tx, caller, plan.carry_out(tx, caller, &blobs, &arrived)?)?))
        .await
}

/// A file that the caller may read, and its bytes.
pub async fn file_content(app: &App, request: Request) -> Result<(api::File, tokio::fs::File)> {
    let find = |db: &Db, caller: &Caller, request: &Request| {
        view(db, caller, resolve::file(db, caller, request.parse::<FileName>()?.file)?)
    };
    let file = app.query(request, find).await?;
    let content = app.blobs.read(&file.sha256).await?;
    Ok((file, content))
}

async fn download_text(app: Arc<App>, request: Request) -> Result<Reply> {
    let find = |db: &Db, caller: &Caller, request: &Request| {
        let input: FileDownload = request.parse()?;
        if input.path.is_some() {
            return Err(no_path("Leave `path` out to read a text file, or run `belay file download ID` in a shell."));
        }
        let file = view(db, caller, resolve::file(db, caller, input.file)?)?;
        Ok((input.offset.unwrap_or(0).min(file.size), file))
    };
    let (offset, file) = app.query(request, find).await?;
    let (mut content, mut bytes) = (app.blobs.read(&file.sha256).await?, vec![]);
    content.seek(SeekFrom::Start(offset)).await?;
    content.take(TEXT_PIECE_BYTES).read_to_end(&mut bytes).await?;

    // A piece may end inside a character. Whatever else is not UTF-8 is met at the start of the next piece.
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    if bytes.contains(&0) || (text.is_empty() && !bytes.is_empty()) {
        return Err(Error::invalid_input(format!(
            "{} is not text. Give `path` to save it, or run `belay file download {}` in a shell.",
            file.name, file.id
        )));
    }
    let next_offset = Some(offset + text.len() as u64).filter(|next| *next < file.size);
    reply(&Downloaded { file, path: None, text: Some(text.to_owned()), next_offset })
}
