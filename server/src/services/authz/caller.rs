//! Who is calling. This is the one place where a token becomes a caller and an organization.

use belay_protocol::api::{ActorStatus, Callers, Declaration};
use belay_protocol::errors::Code;
use belay_protocol::ids::{ActorId, OrgId};
use belay_protocol::time::Time;
use belay_protocol::tokens::{JOIN_PREFIX, RUN_PREFIX, SESSION_PREFIX, WORKER_PREFIX};

use crate::db::identity::actors::Actor;
use crate::db::identity::tokens::{self, Kind, Token};
use crate::db::runs::{self, Run};
use crate::domain_events::Initiator;
use crate::keys::Keys;
use crate::store::Db;
use crate::{Error, Result};

pub struct Caller {
    pub actor: Actor,
    /// An agent always calls from a run.
    pub run: Option<Run>,
    /// What a person calls with.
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
        self.token.as_ref().filter(|token| token.kind == Kind::Session)
    }

    pub fn holds(&self, token: &Token) -> bool {
        self.token.as_ref().is_some_and(|own| own.id == token.id)
    }

    pub fn own_run(&self) -> Result<&Run> {
        self.run.as_ref().ok_or_else(|| Error::new(Code::WrongCaller, "Only an agent can do that, from its run."))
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

/// Finds the caller, and refuses one that may not call this operation at all.
pub fn admit(db: &Db, keys: &Keys, token: Option<&str>, operation: &Declaration) -> Result<Caller> {
    let caller = authenticate(db, keys, token)?;
    if caller.may_call(operation.callers) {
        return Ok(caller);
    }
    let code = if operation.callers == Callers::Admins && !caller.actor.is_agent() {
        Code::Forbidden
    } else {
        Code::WrongCaller
    };
    Err(Error::new(code, format!("`{}` is only for {}.", operation.name, operation.callers)))
}

fn authenticate(db: &Db, keys: &Keys, token: Option<&str>) -> Result<Caller> {
    let token = token.ok_or_else(|| refused("This needs a token: send `Authorization: Bearer <token>`."))?;
    if token.starts_with(WORKER_PREFIX) || token.starts_with(JOIN_PREFIX) {
        return Err(Error::new(Code::WrongCaller, "That token is for a worker, and opens nothing in the API."));
    }
    let unknown = || match token.starts_with(SESSION_PREFIX) {
        true => refused("This session has ended. Sign in again."),
        false => refused("This server does not know that token. It may have been revoked."),
    };
    let (actor, run, token) = if token.starts_with(RUN_PREFIX) {
        let run = runs::find(db, keys.run_of_token(token).ok_or_else(unknown)?)?.ok_or_else(unknown)?;
        if !run.holds_token() {
            return Err(refused("This run has been ended, and its token with it. Stop working, and end your turn."));
        }
        (run.agent, Some(run), None)
    } else {
        let token = tokens::by_secret(db, token)?.ok_or_else(unknown)?;
        match token.expires_at.filter(|at| *at <= Time::now()) {
            Some(at) if token.kind == Kind::Personal => return Err(refused(&format!("That token expired at {at}."))),
            Some(_) => return Err(unknown()),
            None => (token.actor, None, Some(token)),
        }
    };
    let actor: Actor = db.get(actor)?;
    if actor.status != ActorStatus::Active {
        return Err(unknown());
    }
    Ok(Caller { actor, run, token })
}

fn refused(why: &str) -> Error {
    Error::new(Code::Unauthenticated, why)
}
