//! One call of an operation, whatever carried it: admission, the input's type, and idempotency.

use belay_protocol::api::{Callers, Declaration};
use belay_protocol::errors::Code;
use belay_protocol::ids::ActorId;
use belay_protocol::limits::SMALL_REQUEST_BYTES;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::app::App;
use crate::app::body_limiter::Room;
use crate::db::identity::idempotency::{self, Remembered};
use crate::keys::Keys;
use crate::services::authz::caller::{self, Caller};
use crate::services::runs::credentials;
use crate::store::{Db, Tx, WritePriority};
use crate::{Error, Result};

const IDEMPOTENCY_KEY_BYTES: usize = 255;

#[derive(Clone)]
pub struct Request {
    pub operation: &'static Declaration,
    pub token: Option<String>,
    pub idempotency_key: Option<String>,
    /// The fields of the path, the query and the body, as one object. A transport that could not read them
    /// passes its complaint on, so that a caller who is not admitted hears of that first.
    pub input: Result<Value>,
}

/// The bytes that come with a request.
pub struct Body {
    /// How many the client has announced.
    pub length: Option<u64>,
    pub bytes: BoxStream<'static, Result<Bytes>>,
}

/// A long text that is sent as it is.
pub enum Content {
    Text(String),
    File(tokio::fs::File),
}

/// An operation's output, as JSON text.
pub type Reply = String;

impl Request {
    pub fn parse<I: DeserializeOwned>(&self) -> Result<I> {
        let input = self.input.as_ref().map_err(Error::clone)?;
        serde_path_to_error::deserialize(input).map_err(|error| invalid(error.path(), error.inner()))
    }
}

fn invalid(path: &serde_path_to_error::Path, error: &serde_json::Error) -> Error {
    let message = error.to_string();
    let message = belay_protocol::limits::clip(&message, 1000);
    Error::invalid_input(match path.iter().next() {
        Some(_) if !message.starts_with("unknown field") => format!("`{path}` is wrong: {message}."),
        _ => format!("The input is wrong: {message}."),
    })
}

pub fn reply(output: &impl Serialize) -> Result<Reply> {
    serde_json::to_string(output).map_err(|error| Error::internal(format!("Cannot write the reply: {error}.")))
}

impl App {
    /// Admits the caller of a request that has turned out to be large, and waits for their turn.
    pub async fn room_for(&self, operation: &'static Declaration, token: Option<String>) -> Result<Room> {
        if operation.callers == Callers::Anyone {
            let detail = format!("A request that needs no token is limited to {} KiB.", SMALL_REQUEST_BYTES / 1024);
            return Err(Error::new(Code::LimitExceeded, detail));
        }
        let keys = self.keys.clone();
        let caller = self.store.read(move |db| Ok(caller::admit(db, &keys, token.as_deref(), operation)?.id())).await?;
        Ok(self.rooms.enter(caller.0).await)
    }

    /// Admits the caller, and reads on their behalf.
    pub async fn query<T: Send + 'static>(
        &self,
        request: Request,
        read: impl FnOnce(&Db, &Caller, &Request) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let keys = self.keys.clone();
        self.store
            .read(move |db| read(db, &caller::admit(db, &keys, request.token.as_deref(), request.operation)?, &request))
            .await
    }

    /// Admits the caller, and makes a change in their name, at most once for an idempotency key.
    pub async fn command(
        &self,
        mut request: Request,
        change: impl FnOnce(&Tx, &Caller, &Request) -> Result<Reply> + Send + 'static,
    ) -> Result<Reply> {
        let keys = self.keys.clone();
        self.store
            .write(WritePriority::Command, move |tx| {
                let caller = caller::admit(tx, &keys, request.token.as_deref(), request.operation)?;
                if let (Some(run), Ok(input)) = (&caller.run, &mut request.input) {
                    credentials::mask_input(tx, &keys, run, input)?;
                }
                once(tx, &keys, caller.id(), &request, || change(tx, &caller, &request))
            })
            .await
    }
}

/// A refusal changes nothing and is not remembered, so the same key may be tried again.
pub fn once(
    tx: &Tx,
    keys: &Keys,
    caller: ActorId,
    request: &Request,
    change: impl FnOnce() -> Result<Reply>,
) -> Result<Reply> {
    let Some(key) = &request.idempotency_key else { return change() };
    if key.is_empty() || key.len() > IDEMPOTENCY_KEY_BYTES {
        return Err(Error::invalid_input(format!("An Idempotency-Key is 1 to {IDEMPOTENCY_KEY_BYTES} bytes.")));
    }
    let mut input = request.input.clone()?;
    input.sort_all_objects();
    // A digest is far quicker to guess at than argon2.
    input.as_object_mut().into_iter().for_each(|fields| fields.retain(|name, _| !name.ends_with("password")));
    let digest = keys.digest(format!("{} {input}", request.operation.name).as_bytes());

    if let Some(earlier) = idempotency::recall(tx, caller, key)? {
        if earlier.request != digest {
            return Err(Error::new(
                Code::IdempotencyMismatch,
                "That Idempotency-Key was used for a different request.",
            ));
        }
        return Ok(String::from_utf8_lossy(&keys.open(&digest, &earlier.reply)?).into_owned());
    }
    let reply = change()?;
    let sealed = keys.seal(&digest, reply.as_bytes());
    let remembered = Remembered { actor: caller, key: key.clone(), request: digest, reply: sealed, at: tx.now };
    idempotency::remember(tx, &remembered)?;
    Ok(reply)
}
