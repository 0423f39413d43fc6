//! One call of an operation, over any transport: authentication, input parsing and idempotency.

use belay_protocol::api::{Callers, Declaration};
use belay_protocol::errors::Code;
use belay_protocol::ids::ActorId;
use belay_protocol::limits::MAX_SMALL_REQUEST_BYTES;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::app::App;
use crate::app::body_limiter::BodyPermit;
use crate::db::identity::idempotency::{self, StoredReply};
use crate::db::reads::visibility;
use crate::db::runs;
use crate::keys::Keys;
use crate::services::authz::caller::{self, Caller};
use crate::services::runs::credentials;
use crate::store::{Db, Tx, WritePriority};
use crate::{Error, Result};

const MAX_IDEMPOTENCY_KEY_BYTES: usize = 255;

#[derive(Clone)]
pub struct Request {
    pub operation: &'static Declaration,
    pub token: Option<String>,
    pub idempotency_key: Option<String>,
    /// The fields of the path, the query and the body, as one object. If the transport could not
    /// parse them, it passes the error here, so that an authentication error is reported first.
    pub input: Result<Value>,
}

/// The streamed body of a request.
pub struct Body {
    /// The length that the client declared.
    pub length: Option<u64>,
    pub bytes: BoxStream<'static, Result<Bytes>>,
}

/// A long reply that is sent as plain text instead of JSON.
pub enum Content {
    Text(String),
    File(tokio::fs::File),
}

/// An operation's output, as JSON text.
pub type Reply = String;

impl Request {
    pub fn parse<I: DeserializeOwned>(&self) -> Result<I> {
        let input = self.input.as_ref().map_err(Error::clone)?;
        serde_path_to_error::deserialize(input)
            .map_err(|error| invalid_input_error(error.path(), error.inner()))
    }
}

fn invalid_input_error(path: &serde_path_to_error::Path, error: &serde_json::Error) -> Error {
    let message = error.to_string();
    let message = belay_protocol::limits::truncate(&message, 1000);
    let is_top_level = path.iter().next().is_none();
    if is_top_level || message.starts_with("unknown field") {
        Error::invalid_input(format!("Invalid input: {message}."))
    } else {
        Error::invalid_input(format!("`{path}` is invalid: {message}."))
    }
}

pub fn reply(output: &impl Serialize) -> Result<Reply> {
    serde_json::to_string(output).map_err(Error::internal)
}

impl App {
    /// Authenticates the caller of a request with a large body, and waits for a permit to read it.
    pub async fn body_permit_for(
        &self,
        operation: &'static Declaration,
        token: Option<String>,
    ) -> Result<BodyPermit> {
        if operation.callers == Callers::Anyone {
            let detail = format!(
                "A request that needs no token is limited to {} KiB.",
                MAX_SMALL_REQUEST_BYTES / 1024
            );
            return Err(Error::new(Code::LimitExceeded, detail));
        }
        let keys = self.keys.clone();
        let caller = self
            .store
            .read(move |db| {
                Ok(caller::authenticate_for(db, &keys, token.as_deref(), operation)?.id())
            })
            .await?;
        Ok(self.body_limiter.acquire(caller.0).await)
    }

    /// Authenticates the caller, and runs a read on their behalf.
    pub async fn query<T: Send + 'static>(
        &self,
        request: Request,
        read: impl FnOnce(&Db, &Caller, &Request) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let keys = self.keys.clone();
        self.store
            .read(move |db| {
                let caller = caller::authenticate_for(
                    db,
                    &keys,
                    request.token.as_deref(),
                    request.operation,
                )?;
                read(db, &caller, &request)
            })
            .await
    }

    /// Authenticates the caller, and runs a write on their behalf, at most once per idempotency key.
    pub async fn command(
        &self,
        mut request: Request,
        change: impl FnOnce(&Tx, &Caller, &Request) -> Result<Reply> + Send + 'static,
    ) -> Result<Reply> {
        let keys = self.keys.clone();
        self.store
            .write(WritePriority::Command, move |tx| {
                tx.set_operation(request.operation.name);
                let caller = caller::authenticate_for(
                    tx,
                    &keys,
                    request.token.as_deref(),
                    request.operation,
                )?;
                if let (Some(run), Ok(input)) = (&caller.run, &mut request.input) {
                    credentials::mask_input(tx, &keys, run, input)?;
                }
                run_idempotent(tx, &keys, caller.id(), &request, || {
                    change(tx, &caller, &request)
                })
            })
            .await
    }
}

/// Runs `change`, or replays its stored reply if the request's idempotency key was used before. A
/// failure changes nothing and is not stored, so the same key may be tried again.
pub fn run_idempotent(
    tx: &Tx,
    keys: &Keys,
    caller: ActorId,
    request: &Request,
    change: impl FnOnce() -> Result<Reply>,
) -> Result<Reply> {
    let Some(key) = &request.idempotency_key else {
        return change();
    };
    if key.is_empty() || key.len() > MAX_IDEMPOTENCY_KEY_BYTES {
        return Err(Error::invalid_input(format!(
            "An Idempotency-Key is 1 to {MAX_IDEMPOTENCY_KEY_BYTES} bytes."
        )));
    }
    let mut input = request.input.clone()?;
    input.sort_all_objects();
    // Leave passwords out, because this digest is much faster to brute-force than argon2.
    if let Some(fields) = input.as_object_mut() {
        fields.retain(|name, _| !name.ends_with("password"));
    }
    let mut description = format!("{} {input}", request.operation.name);
    // What a run was told in a private conversation is not replayed to a run in another.
    if let Some(run) = runs::find_live_for_agent(tx, caller)?
        && !visibility::is_public(tx, run.conversation)?
    {
        description += &format!(" in {}", run.conversation);
    }
    let digest = keys.digest(description.as_bytes());

    if let Some(earlier) = idempotency::find(tx, caller, key)? {
        if earlier.request != digest {
            return Err(Error::new(
                Code::IdempotencyMismatch,
                "That Idempotency-Key was used for a different request.",
            ));
        }
        return Ok(String::from_utf8_lossy(&keys.decrypt(&digest, &earlier.reply)?).into_owned());
    }
    let reply = change()?;
    let encrypted = keys.encrypt(&digest, reply.as_bytes());
    let stored_reply = StoredReply {
        actor: caller,
        key: key.clone(),
        request: digest,
        reply: encrypted,
        at: tx.now,
    };
    idempotency::insert(tx, &stored_reply)?;
    Ok(reply)
}
