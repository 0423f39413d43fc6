//! Commands in a conversation. The server answers each in the transaction that posts it, and no model hears of it.

use belay_protocol::api::{
    self, AgentAction, AgentName, Assignment, CommandName, ConversationKind, MessageKind, Page, TaskAction, TaskState,
    ThreadCommand, WaitingReason, WakeEffect, WorkState,
};
use belay_protocol::ids::ActorId;

use crate::api::core::registry::Registry;
use crate::api::memory::reflection;
use crate::api::tasks::handlers as task_handlers;
use crate::db::agents::{self, Agent};
use crate::db::conversations::messages::{self, Message, Parsed};
use crate::db::conversations::{Conversation, members};
use crate::db::identity::actors;
use crate::db::reads::visibility;
use crate::db::runs::inputs::{self, InputState};
use crate::db::runs::sessions::{self, Next};
use crate::db::runs::{self, work_items};
use crate::db::spending::usage;
use crate::db::tasks::Task;
use crate::domain_events::Initiator;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::messaging::delivery;
use crate::services::runs::{context_usage, interrupt};
use crate::services::scheduler::waiting;
use crate::services::{conversation_info, resolve, run_control};
use crate::store::Tx;
use crate::{Error, Result};

/// An answer is for all who read the conversation, so it names only what someone with no memberships may see.
const ANY_READER: ActorId = ActorId(uuid::Uuid::nil());

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListCommands>(|db, caller, input| {
        Ok(Page { items: offered(&resolve::conversation(db, caller, &input.conversation)?), next_cursor: None })
    });
}

fn offered(conversation: &Conversation) -> Vec<ThreadCommand> {
    let describe = |&name: &CommandName| {
        let (argument, description) = match name {
            CommandName::Status => ("[@agent]", "Say what is happening here, and how full the context is"),
            CommandName::Stop => ("[@agent]", "End the turn that is running here"),
            CommandName::New => ("[@agent]", "Start the next turn in a new session, from a digest of this thread"),
            CommandName::Compact => ("[@agent]", "Compact the session before its next turn"),
            CommandName::Retry => ("[@agent]", "Try the task or the last message again, now"),
            CommandName::Assign => ("@name", "Give this task to someone"),
            CommandName::Reflect => ("[@agent]", "Have the agent bring its notes up to date"),
            CommandName::Help => ("", "List these commands"),
        };
        ThreadCommand { name, argument: argument.to_owned(), description: description.to_owned() }
    };
    let suits = |name: &&CommandName| **name != CommandName::Assign || conversation.kind == ConversationKind::Task;
    CommandName::ALL.iter().filter(suits).map(describe).collect()
}

pub struct Command {
    name: CommandName,
    whom: Option<String>,
}

/// A command is a person's whole message: a known word, and at most one name. Anything else is text.
pub fn parse(caller: &Caller, body: &str) -> Option<Command> {
    let mut words = body.strip_prefix('/').filter(|rest| !rest.starts_with(char::is_whitespace))?.split_whitespace();
    let name = words.next()?.parse().ok()?;
    let whom = words.next().map(|name| name.trim_start_matches('@').to_owned());
    (words.next().is_none() && !caller.actor.is_agent()).then_some(Command { name, whom })
}

/// Posts the command and its answer, and returns the answer. A refusal posts nothing.
pub fn run(tx: &Tx, caller: &Caller, conversation: &Conversation, command: Command, body: String) -> Result<Message> {
    let post = |initiator, body| {
        messages::append(tx, initiator, conversation.id, MessageKind::Command, body, Parsed::default())
    };
    post(caller.initiator(), body.trim_end().to_owned())?;
    let here =
        Here { tx, caller, conversation, task: conversation_info::task_of(tx, conversation)?, whom: command.whom };
    let answer = match command.name {
        CommandName::Status => here.status()?,
        CommandName::Stop => here.stop()?,
        CommandName::New => here.next_session(Next::Reset)?,
        CommandName::Compact => here.next_session(Next::Compact)?,
        CommandName::Retry => here.retry()?,
        CommandName::Assign => here.assign()?,
        CommandName::Reflect => here.reflect()?,
        CommandName::Help => {
            let usage = |it: &ThreadCommand| format!("/{} {}", it.name, it.argument).trim_end().to_owned();
            offered(conversation).iter().map(|it| format!("- `{}`: {}\n", usage(it), it.description)).collect()
        }
    };
    tx.run_reactions()?;
    post(Initiator::System, answer.trim_end().to_owned())
}

fn conflict(detail: impl Into<String>) -> Error {
    Error::conflict(detail)
}

struct Here<'a> {
    tx: &'a Tx<'a>,
    caller: &'a Caller,
    conversation: &'a Conversation,
    task: Option<Task>,
    whom: Option<String>,
}

impl Here<'_> {
    /// The agent that is named, or else all that have a part in the conversation.
    fn agents(&self) -> Result<Vec<Agent>> {
        let (db, id) = (self.tx, self.conversation.id);
        if let Some(name) = &self.whom {
            return Ok(vec![resolve::agent(db, self.caller, name)?]);
        }
        let mut involved = Vec::from_iter(self.task.as_ref().and_then(|task| task.assignee));
        involved.extend(work_items::unfinished_in(db, id)?.iter().map(|item| item.agent));
        involved.extend(members::of(db, id)?);
        involved.extend(work_items::latest_in(db, id)?.map(|item| item.agent));
        let mut found: Vec<Agent> = Vec::new();
        for actor in involved {
            let new = found.iter().all(|agent| agent.id != actor);
            found.extend(agents::find(db, actor)?.filter(|agent| new && agent.worker.is_some()));
        }
        Ok(found)
    }

    /// The one agent that is meant, which the caller must be able to direct. In a task's thread it is the assignee.
    fn agent(&self) -> Result<Agent> {
        let mut agents = self.agents()?;
        let assignee = self.task.as_ref().and_then(|task| task.assignee);
        let agent = match &agents[..] {
            [] => return Err(conflict("No agent has a part here. Name one after the command.")),
            [first, _, ..] if Some(first.id) != assignee => {
                let names = agents.iter().map(|agent| format!("@{}", agent.name)).collect::<Vec<_>>().join(", ");
                return Err(Error::invalid_input(format!("Name one of these after the command: {names}.")));
            }
            _ => agents.swap_remove(0),
        };
        access::must_direct(self.tx, &self.caller.actor, &agent).map(|()| agent)
    }

    fn status(&self) -> Result<String> {
        let mut lines = Vec::new();
        if let Some(task) = &self.task {
            let (state, attempts, most) = (task.state, task.attempts, task.max_attempts);
            let assignee = actors::maybe_name(self.tx, task.assignee)?.unwrap_or_else(|| "nobody".to_owned());
            let used = usage::of_task(self.tx, task.id)?;
            let why = waiting::of_task(self.tx, ANY_READER, task)?.map(|why| format!(" {}", why.detail));
            lines.push(format!(
                "{} is {state}, and assigned to {assignee}. It has used {attempts} of {most} attempts, {} tokens and \
                 ${:.2}.{}",
                task.key(),
                used.tokens(),
                used.cost_usd,
                why.unwrap_or_default()
            ));
        }
        for agent in self.agents()? {
            lines.push(self.status_of(&agent)?);
        }
        Ok(if lines.is_empty() { "No agent has a part here.".to_owned() } else { lines.join("\n\n") })
    }

    fn status_of(&self, agent: &Agent) -> Result<String> {
        let (db, id) = (self.tx, self.conversation.id);
        let item = work_items::unfinished_in(db, id)?.into_iter().rfind(|item| item.agent == agent.id);
        let doing = match (runs::live_of(db, agent.id)?, &item) {
            (Some(run), _) if run.conversation == id => {
                run.step_tool.map_or("is working here.".to_owned(), |tool| format!("is working here, with {tool}."))
            }
            (_, Some(_)) => "has work waiting here.".to_owned(),
            (Some(_), None) => "is busy with other work.".to_owned(),
            (None, None) if agent.lifecycle == api::Lifecycle::Running => "is idle.".to_owned(),
            (None, None) => format!("is {}.", agent.lifecycle),
        };
        let why = item.filter(|item| item.task.is_none()).map(|item| waiting::of_item(db, ANY_READER, &item));
        let mut sentences = vec![format!("{} {doing}", agent.name)];
        sentences.extend(why.transpose()?.flatten().map(|why| why.detail));
        sentences.extend(sessions::of(db, agent.id, id)?.and_then(|session| match session.next {
            Next::Resume => context_usage::sentence(session.used, session.size),
            Next::Compact => Some("Its session will be compacted.".to_owned()),
            Next::Reset => Some("It will start a new session.".to_owned()),
        }));
        Ok(sentences.join(" "))
    }

    /// Messages that are still queued for an agent are dropped too, or they would start what was to stop.
    fn stop(&self) -> Result<String> {
        let (tx, id) = (self.tx, self.conversation.id);
        let mut stopped = Vec::new();
        for agent in self.agents()? {
            let running = runs::live_of(tx, agent.id)?.is_some_and(|run| run.conversation == id && run.holds_token());
            let queued = delivery::carrying_item(tx, agent.id, id)?.filter(|item| item.task.is_none());
            if !running && queued.is_none() {
                continue;
            }
            access::may_on_agent(tx, self.caller, &agent, AgentAction::Interrupt)?;
            if running {
                interrupt::interrupt(tx, self.caller.initiator(), &self.caller.actor.name, &agent)?;
            }
            if let Some(item) = queued {
                let unsent = inputs::unsent(tx, agent.id, id)?;
                unsent
                    .iter()
                    .try_for_each(|input| inputs::advance(tx, self.caller.initiator(), input, InputState::Dropped))?;
                run_control::withdraw(tx, self.caller.initiator(), &item, WorkState::Canceled)?;
            }
            stopped.push(agent.name);
        }
        if stopped.is_empty() {
            return Err(conflict("No turn is running here."));
        }
        Ok(format!("Stopped {}.", stopped.join(" and ")))
    }

    fn next_session(&self, next: Next) -> Result<String> {
        let agent = self.agent()?;
        let name = &agent.name;
        Ok(match (sessions::set_next(self.tx, agent.id, self.conversation.id, next)?, next) {
            (false, _) => format!("{name} has no session here, so its next run starts a new one."),
            (true, Next::Compact) => format!("{name} will compact its session when it next starts here."),
            (true, _) => {
                format!("{name} will begin a new session when it next starts here, from a digest of this thread.")
            }
        })
    }

    fn retry(&self) -> Result<String> {
        let (tx, id) = (self.tx, self.conversation.id);
        if let Some(task) = self.task.as_ref().filter(|_| self.whom.is_none()) {
            let action = match task.state {
                TaskState::Blocked => Some(TaskAction::Unblock),
                TaskState::Canceled => Some(TaskAction::Reopen),
                _ => None,
            };
            if let Some(action) = action {
                task_handlers::act(tx, self.caller, &task.key(), action, None)?;
                return Ok(format!("{} is tried again, with its attempts renewed.", task.key()));
            }
        }
        let agent = self.agent()?;
        match work_items::unfinished_in(tx, id)?.into_iter().rfind(|item| item.agent == agent.id) {
            Some(item) if item.hold == Some(WaitingReason::Retry) => {
                work_items::release(tx, self.caller.initiator(), item.id)?;
                Ok(format!("{} tries again now.", agent.name))
            }
            Some(_) => Err(conflict(format!("{} has not failed here. `/status` says where it stands.", agent.name))),
            None => {
                let last = "WHERE conversation = ?1 AND kind = 'text'
                            AND EXISTS (SELECT 1 FROM inputs WHERE message = messages.id AND agent = ?2) ORDER BY seq DESC";
                let last: Message =
                    tx.find(last, &[&id, &agent.id])?.ok_or_else(|| conflict("There is nothing to try again here."))?;
                if !visibility::can_see_conversation(tx, agent.id, id)? {
                    return Err(conflict(format!("{} cannot see this conversation.", agent.name)));
                }
                let answer = format!("{} gets the last message again.", agent.name);
                delivery::wake(
                    tx,
                    self.caller.initiator(),
                    &self.caller.actor,
                    self.conversation,
                    &last,
                    &vec![(agent, WakeEffect::Queues)],
                )?;
                Ok(answer)
            }
        }
    }

    fn assign(&self) -> Result<String> {
        let Some((task, assignee)) = self.task.as_ref().zip(self.whom.clone()) else {
            return Err(Error::invalid_input("Write `/assign @name` in the thread of a task."));
        };
        let answer = format!("{} is assigned to {assignee}.", task.key());
        task_handlers::assign(self.tx, self.caller, Assignment { task: task.key(), assignee }).map(|_| answer)
    }

    fn reflect(&self) -> Result<String> {
        let agent = self.agent()?.name;
        let queued = reflection::reflect(self.tx, self.caller, AgentName { agent: agent.clone() })?;
        Ok(match queued.projects[..] {
            [] => format!("{agent} has nothing new to reflect on."),
            _ => format!("{agent} reflects once its other work is done."),
        })
    }
}
