//! The tunnels that people have open, and the clients that are attached to them.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use belay_protocol::errors::Code;
use belay_protocol::ids::{ActorId, TaskId, TokenId, TunnelId};
use belay_protocol::limits::MAX_TUNNELS_PER_PERSON;
use belay_protocol::worker::tunnel_frame::Frame;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{Error, Result};

#[derive(Default)]
pub struct TunnelSessions(Mutex<HashMap<TunnelId, Session>>);

pub struct Session {
    pub person: ActorId,
    /// Only the token that opened the tunnel can attach to it.
    pub token: Option<TokenId>,
    pub task: TaskId,
    pub port: Option<u16>,
    pub attach_requests: mpsc::Sender<AttachRequest>,
}

pub type AttachRequest = oneshot::Sender<Attachment>;

/// A client's end of a tunnel.
pub struct Attachment {
    /// A terminal's latest output from before this client.
    pub replay: Vec<u8>,
    pub input: mpsc::Sender<Frame>,
    pub output: mpsc::Receiver<Frame>,
    /// Why the output ends without an `End`.
    pub interruption: oneshot::Receiver<Error>,
    /// Canceling it ends the tunnel.
    pub close: CancellationToken,
}

impl TunnelSessions {
    fn lock(&self) -> MutexGuard<'_, HashMap<TunnelId, Session>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn insert(&self, id: TunnelId, session: Session) -> Result<()> {
        let mut sessions = self.lock();
        sessions.retain(|_, session| !session.attach_requests.is_closed());
        let own = sessions
            .values()
            .filter(|other| other.person == session.person);
        if own.count() >= MAX_TUNNELS_PER_PERSON {
            return Err(Error::new(
                Code::Throttled,
                format!("You have {MAX_TUNNELS_PER_PERSON} open tunnels, which is the limit."),
            ));
        }
        sessions.insert(id, session);
        Ok(())
    }

    /// Whether the person has a tunnel open to this port of the task.
    pub fn is_forwarding(&self, person: ActorId, task: TaskId, port: u16) -> bool {
        self.lock().values().any(|session| {
            (session.person, session.task, session.port) == (person, task, Some(port))
                && !session.attach_requests.is_closed()
        })
    }

    /// `None` if the tunnel has ended, is another token's, or takes no other client.
    pub async fn attach(&self, id: TunnelId, token: Option<TokenId>) -> Option<Attachment> {
        let requests = self
            .lock()
            .get(&id)
            .filter(|session| session.token == token)
            .map(|session| session.attach_requests.clone())?;
        let (request, attachment) = oneshot::channel();
        requests.send(request).await.ok()?;
        attachment.await.ok()
    }
}
