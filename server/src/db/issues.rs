//! The `issues` table. `set_state` is the only writer of an issue's state.

use belay_protocol::api::{IssueState, Priority};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, ConversationId, IssueId, OrgId, ProjectId};
use belay_protocol::time::Time;

use crate::db::projects;
use crate::domain_events::Initiator;
use crate::store::{Db, Json, Scope, Tx, record};
use crate::{Error, Result};

record! {
    Issue in "issues" {
        id: IssueId,
        org: OrgId,
        number: i64,
        project: ProjectId,
        conversation: ConversationId,
        state: IssueState,
        creator: ActorId,
        priority: Priority,
        labels: Json<Vec<String>>,
        created_at: Time,
        updated_at: Time,
        title: String,
        description: String,
    }
}

impl Issue {
    pub fn key(&self) -> String {
        key(self.number)
    }

    /// The issue lifecycle: the states that this issue can move to.
    pub fn next_states(&self) -> &'static [IssueState] {
        use IssueState::*;
        match self.state {
            Open => &[InProgress, Resolved, Withdrawn],
            InProgress => &[Resolved, Open, Withdrawn],
            Resolved => &[Closed, Open],
            Closed | Withdrawn => &[Open],
        }
    }

    fn publish(&self, tx: &Tx, initiator: Initiator, event: Event) {
        tx.publish(initiator, self.org, Scope::Project(self.project), event);
    }
}

pub fn key(number: i64) -> String {
    format!("I{number}")
}

pub fn next_number(db: &Db, org: OrgId) -> Result<i64> {
    db.value(
        "SELECT coalesce(max(number), 0) + 1 FROM issues WHERE org = ?",
        &[&org],
    )
}

pub fn create(tx: &Tx, initiator: Initiator, issue: &Issue) -> Result<()> {
    tx.insert(issue)?;
    issue.publish(tx, initiator, Event::IssueCreated { issue: issue.key() });
    Ok(())
}

pub fn by_key(db: &Db, org: OrgId, key: &str) -> Result<Option<Issue>> {
    let Some(number) = projects::parse_key_number(key, 'I') else {
        return Ok(None);
    };
    db.find("WHERE org = ? AND number = ?", &[&org, &number])
}

pub fn key_of(db: &Db, issue: IssueId) -> Result<String> {
    db.value("SELECT number FROM issues WHERE id = ?", &[&issue])
        .map(key)
}

/// Stores the editable fields.
pub fn edit(tx: &Tx, initiator: Initiator, issue: &Issue) -> Result<()> {
    tx.execute(
        "UPDATE issues SET title = ?, description = ?, priority = ?, labels = ?, updated_at = ? WHERE id = ?",
        &[&issue.title, &issue.description, &issue.priority, &issue.labels, &tx.now, &issue.id],
    )?;
    issue.publish(tx, initiator, Event::IssueUpdated { issue: issue.key() });
    Ok(())
}

pub fn set_state(tx: &Tx, initiator: Initiator, issue: &Issue, to: IssueState) -> Result<()> {
    let key = issue.key();
    let from = issue.state;
    if from == to {
        return Ok(());
    }
    if !issue.next_states().contains(&to) {
        let next: Vec<_> = issue
            .next_states()
            .iter()
            .map(|state| state.as_str())
            .collect();
        return Err(Error::new(
            Code::IllegalTransition,
            format!("{key} is {from}. It can become: {}.", next.join(", ")),
        ));
    }
    tx.execute(
        "UPDATE issues SET state = ?, updated_at = ? WHERE id = ?",
        &[&to, &tx.now, &issue.id],
    )?;
    issue.publish(
        tx,
        initiator,
        Event::IssueStateChanged {
            issue: key,
            from,
            to,
        },
    );
    Ok(())
}
