//! Authentication. This is the only place where a token becomes a caller and an organization.

use belay_protocol::api::{ActorStatus, Callers, Declaration, Method};
use belay_protocol::errors::Code;
use belay_protocol::ids::{ActorId, OrgId};
use belay_protocol::time::Time;
use belay_protocol::tokens::{JOIN_PREFIX, RUN_PREFIX, SESSION_PREFIX, WORKER_PREFIX};

use crate::db::identity::actors::Actor;
use crate::db::identity::tokens::{self, Token, TokenKind};
use crate::db::runs::{self, Run, RunMode};
use crate::domain_events::Initiator;
use crate::keys::Keys;
use crate::store::Db;
use crate::{Error, Result};

/// What a read-only run may do besides reading: talk, attach files, take notes and give up.
const READ_ONLY_RUN_OPERATIONS: [&str; 9] = [
    "block_task",
    "create_file",
    "download_file",
    "mark_read",
    "post_message",
    "post_task_message",
    "remember",
    "request_input",
    "upload_file",
];

pub struct Caller {
    pub actor: Actor,
    /// An agent always calls from a run.
    pub run: Option<Run>,
    /// A person's session or personal token.
    pub token: Option<Token>,
}

impl Caller {
    pub fn id(&self) -> ActorId {
        self.actor.id
    }

    pub fn initiator(&self) -> Initiator {
        Initiator::Actor(self.actor.id)
    }

    pub fn org(&self) -> OrgId {
        self.actor.org
    }

    pub fn session(&self) -> Option<&Token> {
        self.token
            .as_ref()
            .filter(|token| token.kind == TokenKind::Session)
    }

    /// Whether the caller authenticated with this token.
    pub fn uses_token(&self, token: &Token) -> bool {
        self.token.as_ref().is_some_and(|own| own.id == token.id)
    }

    pub fn own_run(&self) -> Result<&Run> {
        self.run.as_ref().ok_or_else(|| {
            Error::new(
                Code::WrongCaller,
                "Only an agent can do that, from its run.",
            )
        })
    }

    pub fn may_call(&self, callers: Callers) -> bool {
        match callers {
            Callers::Anyone | Callers::Members => true,
            Callers::People => !self.actor.is_agent(),
            Callers::Admins => self.actor.is_admin(),
            Callers::Agents => self.actor.is_agent(),
        }
    }
}

/// Authenticates the caller, and fails if the operation is not open to that kind of caller.
pub fn authenticate_for(
    db: &Db,
    keys: &Keys,
    token: Option<&str>,
    operation: &Declaration,
) -> Result<Caller> {
    let caller = authenticate(db, keys, token)?;
    if caller.may_call(operation.callers) {
        forbid_changes_if_read_only(&caller, operation)?;
        return Ok(caller);
    }
    let code = if operation.callers == Callers::Admins && !caller.actor.is_agent() {
        Code::Forbidden
    } else {
        Code::WrongCaller
    };
    Err(Error::new(
        code,
        format!("`{}` is only for {}.", operation.name, operation.callers),
    ))
}

/// A read-only run could otherwise finish its task, or have another agent do the work.
fn forbid_changes_if_read_only(caller: &Caller, operation: &Declaration) -> Result<()> {
    let is_read_only = caller
        .run
        .as_ref()
        .is_some_and(|run| run.mode == RunMode::ReadOnly);
    if !is_read_only
        || operation.method == Method::Get
        || READ_ONLY_RUN_OPERATIONS.contains(&operation.name)
    {
        return Ok(());
    }
    Err(Error::forbidden(format!(
        "You cannot call `{}` until a person has approved your implementation plan. End your turn \
         with the plan as its last text.",
        operation.name
    )))
}

fn authenticate(db: &Db, keys: &Keys, secret: Option<&str>) -> Result<Caller> {
    let Some(secret) = secret else {
        return Err(unauthenticated(
            "This needs a token: send `Authorization: Bearer <token>`.",
        ));
    };
    if secret.starts_with(WORKER_PREFIX) || secret.starts_with(JOIN_PREFIX) {
        return Err(Error::new(
            Code::WrongCaller,
            "That token is for a worker, and cannot be used with the API.",
        ));
    }
    let caller = if secret.starts_with(RUN_PREFIX) {
        let run = authenticate_run(db, keys, secret)?;
        Caller {
            actor: db.get(run.agent)?,
            run: Some(run),
            token: None,
        }
    } else {
        let token = authenticate_person(db, secret)?;
        Caller {
            actor: db.get(token.actor)?,
            run: None,
            token: Some(token),
        }
    };
    if caller.actor.status != ActorStatus::Active {
        return Err(unknown_token(secret));
    }
    Ok(caller)
}

fn authenticate_run(db: &Db, keys: &Keys, secret: &str) -> Result<Run> {
    let id = keys
        .run_of_token(secret)
        .ok_or_else(|| unknown_token(secret))?;
    let run = runs::find(db, id)?.ok_or_else(|| unknown_token(secret))?;
    if !run.holds_token() {
        return Err(unauthenticated(
            "This run has been ended, so its token is no longer valid. \
             Stop working, and end your turn.",
        ));
    }
    Ok(run)
}

fn authenticate_person(db: &Db, secret: &str) -> Result<Token> {
    let token = tokens::by_secret(db, secret)?.ok_or_else(|| unknown_token(secret))?;
    if let Some(expires_at) = token.expires_at
        && expires_at <= Time::now()
    {
        if token.kind == TokenKind::Personal {
            return Err(unauthenticated(&format!(
                "That token expired at {expires_at}."
            )));
        }
        return Err(unknown_token(secret));
    }
    Ok(token)
}

fn unknown_token(secret: &str) -> Error {
    if secret.starts_with(SESSION_PREFIX) {
        unauthenticated("This session has ended. Sign in again.")
    } else {
        unauthenticated("This server does not know that token. It may have been revoked.")
    }
}

fn unauthenticated(message: &str) -> Error {
    Error::new(Code::Unauthenticated, message)
}
