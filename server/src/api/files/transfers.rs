//! Resumable uploads. A client creates a transfer, then sends its content in one or more requests.

use std::sync::Arc;

use belay_protocol::api::{self, Done, NewFile, NewTransfer, TransferChunk, TransferName};
use belay_protocol::errors::Code;
use belay_protocol::ids::TransferId;
use belay_protocol::time::Time;
use futures_util::TryStreamExt;
use tokio_util::sync::CancellationToken;

use super::upload::UploadSpec;
use super::views::transfer as view;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Body, Reply, Request, reply};
use crate::app::App;
use crate::blob_store::PartialUpload;
use crate::db::files::transfers::{self, Transfer};
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::{Db, Tx, WritePriority};
use crate::{Error, Result};

/// During a long request, progress is flushed and recorded after this many bytes.
const CHECKPOINT_BYTES: u64 = 16 << 20;

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateTransfer>(create);
    registry.query::<api::GetTransfer>(|db, caller, input| {
        view(
            db,
            caller,
            require_own_transfer(db, caller, input.transfer)?,
        )
    });
    registry.multi_step::<api::CancelTransfer, _>(cancel);
}

fn require_own_transfer(db: &Db, caller: &Caller, id: TransferId) -> Result<Transfer> {
    transfers::find(db, caller.id(), id, Time::now())?.ok_or_else(|| {
        resolve::not_found("transfer", &id.to_string())
            .with_hint("It may have expired. Start a new transfer.")
    })
}

fn create(tx: &Tx, caller: &Caller, input: NewTransfer) -> Result<api::Transfer> {
    let NewTransfer {
        name,
        size,
        sha256,
        conversation,
    } = input;
    let UploadSpec {
        name,
        conversation,
        sha256,
    } = UploadSpec::new(
        tx,
        caller,
        NewFile {
            name,
            conversation,
            sha256,
        },
        Some(size),
    )?;
    let transfer = Transfer {
        id: TransferId::new(),
        actor: caller.id(),
        conversation,
        size: size.cast_signed(),
        received: 0,
        sha256,
        file: None,
        expires_at: tx.now + transfers::IDLE_TIMEOUT,
        name,
    };
    view(tx, caller, transfers::create_or_resume(tx, transfer)?)
}

async fn cancel(app: Arc<App>, request: Request) -> Result<Reply> {
    let delete = |tx: &Tx, caller: &Caller, request: &Request| {
        let transfer = require_own_transfer(tx, caller, request.parse::<TransferName>()?.transfer)?;
        transfers::delete(tx, transfer.id)?;
        reply(&Done {})
    };
    let done = app.command(request.clone(), delete).await?;
    let id = request.parse::<TransferName>()?.transfer;
    let _lock = app.upload_locks.acquire(id).await;
    app.blobs.discard_partial(id).await;
    Ok(done)
}

pub async fn write_transfer(app: Arc<App>, request: Request, body: Body) -> Result<Reply> {
    // A separate task keeps the received bytes, and finishes its last write, if the connection drops.
    // The offset already makes a retry harmless, so the idempotency key is not used.
    let writing = tokio::spawn(async move {
        write(
            &app,
            Request {
                idempotency_key: None,
                ..request
            },
            body,
        )
        .await
    });
    writing.await.unwrap_or_else(|_| {
        Err(Error::new(
            Code::Unavailable,
            "The transfer was interrupted. Try again.",
        ))
    })
}

async fn write(app: &App, request: Request, body: Body) -> Result<Reply> {
    let find = |db: &Db, caller: &Caller, request: &Request| {
        require_own_transfer(db, caller, request.parse::<TransferChunk>()?.transfer)
    };
    let id = app.query(request.clone(), find).await?.id;
    let (_lock, superseded) = app.upload_locks.acquire(id).await;
    let transfer = app.query(request.clone(), find).await?;

    if transfer.file.is_none() {
        let offset = request.parse::<TransferChunk>()?.offset;
        let mut partial = app
            .blobs
            .open_partial(id, transfer.received.cast_unsigned())
            .await?;
        let appended = append_body(app, &transfer, &mut partial, offset, body, superseded).await;
        // Record progress even if the request failed partway.
        checkpoint(app, id, &mut partial).await?;
        appended?;
        if partial.length() == transfer.size.cast_unsigned() {
            finish(app, request.clone(), transfer, partial).await?;
        }
    }
    app.query(request, move |db, caller, _| {
        reply(&view(db, caller, require_own_transfer(db, caller, id)?)?)
    })
    .await
}

/// Appends a request body that starts at `position`, skipping the bytes that are already stored.
async fn append_body(
    app: &App,
    transfer: &Transfer,
    partial: &mut PartialUpload,
    mut position: u64,
    mut body: Body,
    superseded: CancellationToken,
) -> Result<()> {
    let size = transfer.size.cast_unsigned();
    let mut synced = partial.length();
    if position > synced {
        return Err(Error::conflict(format!(
            "Only {synced} bytes have arrived. Resume from that `offset`."
        )));
    }
    let too_long = || {
        Error::invalid_input(format!(
            "That is more than the transfer's size of {size} bytes."
        ))
    };
    if body.length.is_some_and(|length| length > size - position) {
        return Err(too_long());
    }
    app.require_disk_space(size - synced)?;
    loop {
        let Some(next) = superseded.run_until_cancelled(body.bytes.try_next()).await else {
            return Err(Error::conflict(
                "A newer request has taken this transfer over.",
            ));
        };
        let Some(chunk) = next? else { return Ok(()) };
        let overlap = (partial.length() - position).min(chunk.len() as u64);
        position += chunk.len() as u64;
        if position > size {
            return Err(too_long());
        }
        app.require_disk_space(chunk.len() as u64 - overlap)?;
        partial.append(&chunk[overlap as usize..]).await?;
        if partial.length() - synced >= CHECKPOINT_BYTES {
            synced = checkpoint(app, transfer.id, partial).await?;
        }
    }
}

async fn checkpoint(app: &App, id: TransferId, partial: &mut PartialUpload) -> Result<u64> {
    let received = partial.sync().await?;
    app.store
        .write(WritePriority::Command, move |tx| {
            transfers::set_received(tx, id, received)
        })
        .await?;
    Ok(received)
}

async fn finish(
    app: &App,
    request: Request,
    transfer: Transfer,
    partial: PartialUpload,
) -> Result<()> {
    let Transfer {
        id,
        name,
        conversation,
        sha256,
        ..
    } = transfer;
    let spec = UploadSpec {
        name,
        conversation,
        sha256,
    };
    let mut staged = partial.finish().await?;
    let blobs = app.blobs.clone();
    if let Err(mismatch) = spec.verify_checksum(&staged) {
        app.store
            .write(WritePriority::Command, move |tx| transfers::delete(tx, id))
            .await?;
        return Err(mismatch);
    }
    if let Err(error) = blobs.upload_to_bucket(&mut staged).await {
        // The bytes were acknowledged, so keep them for the next request to finish the transfer.
        staged.leave_on_disk();
        return Err(error);
    }
    let create_file = move |tx: &Tx, caller: &Caller, _: &Request| {
        let transfer = require_own_transfer(tx, caller, id)?;
        let file = spec.create_file(tx, caller, &blobs, &staged)?;
        transfers::finish(tx, transfer.id, file.id)?;
        reply(&Done {})
    };
    app.command(request, create_file).await?;
    Ok(())
}
