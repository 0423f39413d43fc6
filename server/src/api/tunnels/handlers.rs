//! Opens a tunnel, audits it, and closes it when its person loses the right to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::{NewTunnel, OpenTunnel, Tunnel};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, TokenId, TunnelId};
use belay_protocol::limits::{MAX_TUNNEL_COMMAND_BYTES, truncate};
use belay_protocol::worker as wire;
use belay_protocol::worker::open_tunnel::Target;
use tokio::sync::mpsc;

use super::relay::Relay;
use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, reply};
use crate::app::App;
use crate::app::tunnel_sessions::Session;
use crate::db::tasks::Task;
use crate::db::workers::Worker;
use crate::db::{events, projects};
use crate::domain_events::Initiator;
use crate::services::authz::caller::Caller;
use crate::services::{resolve, sandbox, tunnels, workspace_names};
use crate::store::{Db, Scope, Tx, WritePriority};
use crate::{Error, Result};

const MAX_AUDITED_COMMAND_BYTES: usize = 1000;
/// The right to a tunnel is checked after each event, but no more often than this.
const MIN_RECHECK_INTERVAL: Duration = Duration::from_millis(500);
/// A token expires without an event.
const MAX_RECHECK_INTERVAL: Duration = Duration::from_secs(5);

pub fn register(registry: &mut Registry) {
    registry.multi_step::<OpenTunnel, _>(open);
}

/// A tunnel that the caller may open.
struct Grant {
    input: NewTunnel,
    person: ActorId,
    token: Option<TokenId>,
    task: Task,
    worker: Worker,
    order: wire::OpenTunnel,
}

async fn open(app: Arc<App>, request: Request) -> Result<Reply> {
    let id = TunnelId::new();
    let authorize = move |db: &Db, caller: &Caller, request: &Request| {
        authorize(db, caller, request.parse()?, id)
    };
    let grant = app.query(request.clone(), authorize).await?;
    let stream = app
        .tunnel_dialer
        .open(&grant.worker, grant.order.clone())
        .await?;

    // A page makes many connections to one port, and the first of them has the record.
    let sessions = &app.tunnel_sessions;
    let is_forwarding = |port| sessions.is_forwarding(grant.person, grant.task.id, port);
    let is_audited = grant.input.port.is_some_and(is_forwarding);
    let (attach_requests, clients) = mpsc::channel(1);
    let session = Session {
        person: grant.person,
        token: grant.token,
        task: grant.task.id,
        port: grant.input.port,
        attach_requests,
    };
    sessions.insert(id, session)?;
    if !is_audited {
        audit(&app, &grant).await?;
    }

    let tunnel = Tunnel {
        id,
        worker: grant.worker.name.clone(),
        hostname: grant.worker.hostname.clone(),
        sandboxed: stream.sandboxed,
    };
    // The task ends with the tunnel, which its client sees.
    tokio::spawn(async move {
        let relay = Relay::new(clients, grant.input.resumable);
        relay.run(stream, right_lost(&app, &request, &grant)).await;
    });
    reply(&tunnel)
}

fn authorize(db: &Db, caller: &Caller, input: NewTunnel, id: TunnelId) -> Result<Grant> {
    let task = resolve::task(db, caller, &input.task)?;
    validate(&input)?;
    let worker = tunnels::authorize(db, &caller.actor, &task)?;
    let target = match input.port {
        Some(port) => Target::Port(port.into()),
        None => Target::Process(wire::TunnelProcess {
            command: input.command.clone(),
            terminal: input.terminal.map(Into::into),
            variables: BTreeMap::from([
                (
                    "BELAY_PROJECT".to_owned(),
                    projects::name(db, task.project)?,
                ),
                ("BELAY_TASK".to_owned(), task.key()),
            ]),
        }),
    };
    let order = wire::OpenTunnel {
        id: id.to_string(),
        folder: workspace_names::task_folder(&task),
        person: caller.id().to_string(),
        sandbox: Some(sandbox::confine_tunnel(db, &task)?),
        target: Some(target),
    };
    Ok(Grant {
        input,
        person: caller.id(),
        token: caller.token.as_ref().map(|token| token.id),
        task,
        worker,
        order,
    })
}

fn validate(input: &NewTunnel) -> Result<()> {
    let command_bytes: usize = input.command.iter().map(|word| word.len() + 1).sum();
    if command_bytes > MAX_TUNNEL_COMMAND_BYTES {
        let detail = format!(
            "A command is limited to {} KiB. Pass longer text on its standard input.",
            MAX_TUNNEL_COMMAND_BYTES / 1024
        );
        return Err(Error::new(Code::LimitExceeded, detail));
    }
    let problem = if input.port == Some(0) {
        "`port` must be from 1 to 65535."
    } else if input.port.is_some() && (!input.command.is_empty() || input.terminal.is_some()) {
        "A tunnel to a `port` has no `command` and no `terminal`."
    } else if input.resumable && input.terminal.is_none() {
        "Only a tunnel with a `terminal` can be `resumable`."
    } else if input.command.first().is_some_and(String::is_empty) {
        "The command's first word, its program, is empty."
    } else if input.command.iter().any(|word| word.contains('\0')) {
        "A command cannot contain a NUL character."
    } else {
        return Ok(());
    };
    Err(Error::invalid_input(problem))
}

async fn audit(app: &App, grant: &Grant) -> Result<()> {
    let words = grant.input.command.iter().map(String::as_str);
    let target = match grant.input.port {
        Some(port) => format!("port {port}"),
        None if grant.input.command.is_empty() => "shell".to_owned(),
        None => shlex::try_join(words).map_err(Error::internal)?,
    };
    let event = Event::TunnelOpened {
        task: grant.task.key(),
        worker: grant.worker.name.clone(),
        target: truncate(&target, MAX_AUDITED_COMMAND_BYTES).to_owned(),
    };
    let initiator = Initiator::Actor(grant.person);
    let org = grant.task.org;
    let scope = Scope::Project(grant.task.project);
    let publish = move |tx: &Tx| {
        tx.publish(initiator, org, scope, event);
        Ok(())
    };
    app.store.write(WritePriority::Command, publish).await
}

/// Waits until the same request would be refused, or would lead to another worker.
async fn right_lost(app: &App, request: &Request, grant: &Grant) -> Error {
    let mut events = app.store.subscribe(events::org_topic(grant.task.org));
    let worker = grant.worker.id;
    loop {
        tokio::time::sleep(MIN_RECHECK_INTERVAL).await;
        let key = grant.task.key();
        let recheck = move |db: &Db, caller: &Caller, _: &Request| {
            let task = resolve::task(db, caller, &key)?;
            let current = tunnels::authorize(db, &caller.actor, &task)?;
            if current.id != worker {
                return Err(Error::conflict(format!(
                    "{key} has moved to the worker {}.",
                    current.name
                )));
            }
            Ok(())
        };
        let turn = app.feed_turn.lock().await;
        events.mark_unchanged();
        if let Err(error) = app.query(request.clone(), recheck).await {
            return error.with_context("The tunnel is closed");
        }
        drop(turn);
        let _ = tokio::time::timeout(MAX_RECHECK_INTERVAL, events.changed()).await;
    }
}
