//! Resolves and authorizes the name that a request gives as a task's assignee.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use belay_protocol::ids::{ProjectId, TeamId};

use crate::db::identity::actors::{self, Actor};
use crate::db::projects::{self, Project};
use crate::db::reads::visibility;
use crate::db::teams::{self, Team};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::resolve;
use crate::store::Db;
use crate::{Error, Result};

pub enum Assignee {
    Nobody,
    Actor(Box<Actor>),
    Team(TeamId),
}

impl Assignee {
    pub fn resolve(db: &Db, caller: &Caller, project: ProjectId, name: &str) -> Result<Self> {
        // If an actor and a team have the same name, the name means the actor.
        if let Some(team) = teams::by_name(db, caller.org(), name.trim())?
            && actors::by_name(db, caller.org(), &team.name)?.is_none()
        {
            access::require_can_direct_team(db, &caller.actor, team.id)?;
            require_team_can_see_project(db, &team, project)?;
            return Ok(Self::Team(team.id));
        }
        let actor = resolve::participant(db, caller, project, Some(name))?;
        Ok(actor.map_or(Self::Nobody, |actor| Self::Actor(Box::new(actor))))
    }
}

/// Resolving a team checks each of its agents, so a request that creates many tasks resolves each
/// name once.
#[derive(Default)]
pub struct AssigneeCache(HashMap<(ProjectId, String), Assignee>);

impl AssigneeCache {
    pub fn resolve(
        &mut self,
        db: &Db,
        caller: &Caller,
        project: ProjectId,
        name: &str,
    ) -> Result<&Assignee> {
        Ok(match self.0.entry((project, name.to_owned())) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Assignee::resolve(db, caller, project, name)?),
        })
    }
}

fn require_team_can_see_project(db: &Db, team: &Team, project: ProjectId) -> Result<()> {
    // An elastic team may have no agents yet.
    if teams::elastic::find(db, team.id)?.is_some()
        && (!db.get::<Project>(project)?.private
            || projects::list_team_names(db, project)?.contains(&team.name))
    {
        return Ok(());
    }
    for agent in teams::list_agents(db, team.id)? {
        if visibility::has_project_access(db, agent.id, project)? {
            return Ok(());
        }
    }
    Err(Error::conflict(format!(
        "No agent of {} can see the task's project.",
        team.name
    )))
}
