//! Handlers that create, list and update issues.

use belay_protocol::api::{
    self, ConversationKind, IssueChanges, IssueFilter, IssueState, NewIssue, Page, Priority,
};
use belay_protocol::ids::IssueId;

use crate::Result;
use crate::api::core::registry::Registry;
use crate::api::tasks::threads::{self, CommonFilterInput};
use crate::db::identity::actors;
use crate::db::issues::{self, Issue};
use crate::db::paging::PageRequest;
use crate::db::reads::task_lists;
use crate::db::{projects, tasks};
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Json, Tx};

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateIssue>(create);
    registry.query::<api::ListIssues>(list);
    registry.query::<api::GetIssue>(|db, caller, input| {
        view(db, resolve::issue(db, caller, &input.issue)?)
    });
    registry.command::<api::UpdateIssue>(update);
}

fn create(tx: &Tx, caller: &Caller, input: NewIssue) -> Result<api::Issue> {
    let project = resolve::project_or_default(tx, caller, input.project.as_deref())?;
    let number = issues::next_number(tx, caller.org())?;
    let issue = Issue {
        id: IssueId::new(),
        org: caller.org(),
        number,
        project,
        conversation: threads::create_thread(
            tx,
            caller,
            ConversationKind::Issue,
            issues::key(number),
            project,
        )?,
        state: IssueState::Open,
        creator: caller.id(),
        priority: input.priority.unwrap_or(Priority::Normal),
        labels: Json(validate::labels(&input.labels)?),
        created_at: tx.now,
        updated_at: tx.now,
        title: validate::title(&input.title)?,
        description: validate::text("description", input.description.unwrap_or_default())?,
    };
    issues::create(tx, caller.initiator(), &issue)?;
    view(tx, issue)
}

fn list(db: &Db, caller: &Caller, input: IssueFilter) -> Result<Page<api::Issue>> {
    let IssueFilter {
        state,
        project,
        creator,
        priority,
        label,
        following,
        limit,
        cursor,
    } = input;
    let filters = CommonFilterInput {
        project,
        creator,
        priority,
        label,
        following,
    }
    .resolve(db, caller)?;
    let page = PageRequest::new(limit, cursor)?;
    task_lists::list_issues(db, &caller.actor, &filters, state, &page)?
        .into_page(|issue| view(db, issue))
}

fn update(tx: &Tx, caller: &Caller, input: IssueChanges) -> Result<api::Issue> {
    let mut issue = resolve::issue(tx, caller, &input.issue)?;
    let edits_fields = input.title.is_some()
        || input.description.is_some()
        || input.labels.is_some()
        || input.priority.is_some();
    if let Some(title) = input.title {
        issue.title = validate::title(&title)?;
    }
    if let Some(description) = input.description {
        issue.description = validate::text("description", description)?;
    }
    if let Some(labels) = input.labels {
        issue.labels = Json(validate::labels(&labels)?);
    }
    if let Some(priority) = input.priority {
        issue.priority = priority;
    }
    if edits_fields {
        issues::edit(tx, caller.initiator(), &issue)?;
    }
    if let Some(state) = input.state {
        issues::set_state(tx, caller.initiator(), &issue, state)?;
    }
    view(tx, tx.get(issue.id)?)
}

fn view(db: &Db, issue: Issue) -> Result<api::Issue> {
    Ok(api::Issue {
        id: issue.id,
        key: issue.key(),
        project: projects::name(db, issue.project)?,
        next_states: issue.next_states().to_vec(),
        creator: actors::name(db, issue.creator)?,
        tasks: tasks::list_keys_for_issue(db, issue.id)?,
        title: issue.title,
        description: issue.description,
        state: issue.state,
        priority: issue.priority,
        labels: issue.labels.0,
        conversation: issue.conversation,
        created_at: issue.created_at,
        updated_at: issue.updated_at,
    })
}
