//! Uploads that can resume.

use std::sync::Arc;

use belay_protocol::api::{self, Done, NewFile, NewTransfer, TransferName, TransferPiece};
use belay_protocol::errors::Code;
use belay_protocol::ids::TransferId;
use belay_protocol::time::Time;
use futures_util::TryStreamExt;
use tokio_util::sync::CancellationToken;

use super::handlers::Plan;
use super::views::transfer as view;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Body, Reply, Request, reply};
use crate::app::App;
use crate::blob_store::Partial;
use crate::db::files::transfers::{self, Transfer};
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::{Db, Tx, WritePriority};
use crate::{Error, Result};

/// Within a long piece, progress is made safe this often.
const CHECKPOINT_BYTES: u64 = 16 << 20;

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateTransfer>(create);
    registry.query::<api::GetTransfer>(|db, caller, it| view(db, caller, own(db, caller, it.transfer)?));
    registry.steps::<api::CancelTransfer, _>(cancel);
}

fn own(db: &Db, caller: &Caller, id: TransferId) -> Result<Transfer> {
    transfers::find(db, caller.id(), id, Time::now())?
        .ok_or_else(|| resolve::missing("transfer", &id.to_string()).with_hint("It may have expired. Begin another."))
}

fn create(tx: &Tx, caller: &Caller, input: NewTransfer) -> Result<api::Transfer> {
    let NewTransfer { name, size, sha256, conversation } = input;
    let Plan { name, conversation, sha256 } =
        Plan::new(tx, caller, NewFile { name, conversation, sha256 }, Some(size))?;
    let transfer = Transfer {
        id: TransferId::random(),
        actor: caller.id(),
        conversation,
        size: size.cast_signed(),
        received: 0,
        sha256,
        file: None,
        expires_at: tx.now + transfers::IDLE,
        name,
    };
    view(tx, caller, transfers::begin(tx, transfer)?)
}

async fn cancel(app: Arc<App>, request: Request) -> Result<Reply> {
    let delete = |tx: &Tx, caller: &Caller, request: &Request| {
        transfers::delete(tx, own(tx, caller, request.parse::<TransferName>()?.transfer)?.id)?;
        reply(&Done {})
    };
    let done = app.command(request.clone(), delete).await?;
    let id = request.parse::<TransferName>()?.transfer;
    let _turn = app.turns.take(id).await;
    app.blobs.discard_partial(id).await;
    Ok(done)
}

pub async fn write_transfer(app: Arc<App>, request: Request, body: Body) -> Result<Reply> {
    // In a task of its own, so that a connection which is cut still keeps what it brought, and ends its last write.
    // An offset already makes a repeat harmless, so no idempotency key is remembered.
    let writing = tokio::spawn(async move { write(&app, Request { idempotency_key: None, ..request }, body).await });
    writing.await.unwrap_or_else(|_| Err(Error::new(Code::Unavailable, "The transfer was interrupted. Try again.")))
}

async fn write(app: &App, request: Request, body: Body) -> Result<Reply> {
    let find =
        |db: &Db, caller: &Caller, request: &Request| own(db, caller, request.parse::<TransferPiece>()?.transfer);
    let id = app.query(request.clone(), find).await?.id;
    let (_turn, ousted) = app.turns.take(id).await;
    let transfer = app.query(request.clone(), find).await?;

    if transfer.file.is_none() {
        let (offset, size) = (request.parse::<TransferPiece>()?.offset, transfer.size.cast_unsigned());
        let mut partial = app.blobs.resume(id, transfer.received.cast_unsigned()).await?;
        let taken = take_in(app, &transfer, &mut partial, offset, body, ousted).await;
        checkpoint(app, id, &mut partial).await?;
        taken?;
        if partial.length() == size {
            finish(app, request.clone(), transfer, partial).await?;
        }
    }
    app.query(request, move |db, caller, _| reply(&view(db, caller, own(db, caller, id)?)?)).await
}

async fn take_in(
    app: &App,
    transfer: &Transfer,
    partial: &mut Partial,
    mut position: u64,
    mut body: Body,
    ousted: CancellationToken,
) -> Result<()> {
    let (size, mut safe) = (transfer.size.cast_unsigned(), partial.length());
    if position > safe {
        return Err(Error::conflict(format!("Only {safe} bytes have arrived. Go on from that `offset`.")));
    }
    let too_long = || Error::invalid_input(format!("That is more than the transfer's size of {size} bytes."));
    if body.length.is_some_and(|length| length > size - position) {
        return Err(too_long());
    }
    app.must_have_room(size - safe)?;
    let taken_over = || Error::conflict("A newer request has taken this transfer over.");
    while let Some(piece) = ousted.run_until_cancelled(body.bytes.try_next()).await.ok_or_else(taken_over)?? {
        let known = (partial.length() - position).min(piece.len() as u64);
        position += piece.len() as u64;
        if position > size {
            return Err(too_long());
        }
        app.must_have_room(piece.len() as u64 - known)?;
        partial.append(&piece[known as usize..]).await?;
        if partial.length() - safe >= CHECKPOINT_BYTES {
            safe = checkpoint(app, transfer.id, partial).await?;
        }
    }
    Ok(())
}

async fn checkpoint(app: &App, id: TransferId, partial: &mut Partial) -> Result<u64> {
    let received = partial.sync().await?;
    app.store
        .write(WritePriority::Command, move |tx| transfers::set_received(tx, id, received))
        .await
        .map(|()| received)
}

async fn finish(app: &App, request: Request, transfer: Transfer, partial: Partial) -> Result<()> {
    let Transfer { id, name, conversation, sha256, .. } = transfer;
    let (plan, mut arrived, blobs) = (Plan { name, conversation, sha256 }, partial.finish().await?, app.blobs.clone());
    if let Err(mismatch) = plan.verify(&arrived) {
        app.store.write(WritePriority::Command, move |tx| transfers::delete(tx, id)).await?;
        return Err(mismatch);
    }
    if let Err(error) = blobs.deposit(&mut arrived).await {
        // The bytes were acknowledged, and the next request finishes with them.
        arrived.leave();
        return Err(error);
    }
    let keep = move |tx: &Tx, caller: &Caller, _: &Request| {
        transfers::finish(tx, own(tx, caller, id)?.id, plan.carry_out(tx, caller, &blobs, &arrived)?.id)?;
        reply(&Done {})
    };
    app.command(request, keep).await.map(drop)
}
