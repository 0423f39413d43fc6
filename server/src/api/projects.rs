//! Handlers for projects and their members.

use belay_protocol::api::{
    self, Done, NewProject, Page, Paging, ProjectAction, ProjectChanges, ProjectMember, RetryModel,
    RetryModels,
};
use belay_protocol::ids::ProjectId;
use belay_protocol::limits::MAX_NAME_CHARS;

use crate::api::core::registry::Registry;
use crate::api::repositories::project_settings;
use crate::api::tasks::handlers::MAX_ATTEMPTS_LIMIT;
use crate::api::teams::elastic;
use crate::db::identity::actors;
use crate::db::paging::PageRequest;
use crate::db::projects::{self, Project};
use crate::db::tasks;
use crate::services::authz::caller::Caller;
use crate::services::jobs::kinds::cleanup;
use crate::services::jobs::kinds::probe;
use crate::services::jobs::warm;
use crate::services::{resolve, validate};
use crate::store::{Db, Json, Tx};
use crate::{Error, Result};

const MAX_RETRY_MODELS: usize = 20;

pub fn register(registry: &mut Registry) {
    registry.command::<api::CreateProject>(create);
    registry.query::<api::ListProjects>(list);
    registry.query::<api::GetProject>(|db, caller, input| {
        view(db, caller, resolve::project(db, caller, &input.project)?)
    });
    registry.command::<api::UpdateProject>(update);
    registry.command::<api::AddProjectMember>(add_member);
    registry.command::<api::RemoveProjectMember>(remove_member);
    registry.command::<api::TestRepository>(|tx, caller, input| {
        let project = resolve_managed_project(tx, caller, &input.project)?;
        probe::enqueue_probes(tx, caller.initiator(), &project, caller.id())?;
        warm::refresh_project(tx, project.id)?;
        view(tx, caller, project)
    });
    registry.command::<api::CleanProject>(|tx, caller, input| {
        let project = resolve_managed_project(tx, caller, &input.project)?;
        cleanup::delete_folders_now(tx, project.id);
        Ok(Done {})
    });
}

fn create(tx: &Tx, caller: &Caller, input: NewProject) -> Result<api::Project> {
    let settings = input.settings();
    let project = Project {
        id: ProjectId::new(),
        org: caller.org(),
        name: validate::name("project", &input.name)?,
        description: validate::text("description", input.description.unwrap_or_default())?,
        private: input.private.unwrap_or(false),
        is_default: false,
        retry_models: Json(validate_retry_models(
            input.retry_models.unwrap_or_default(),
        )?),
        creator: caller.id(),
        created_at: tx.now,
    };
    projects::create(tx, caller.initiator(), &project)?;
    projects::add_member(
        tx,
        caller.initiator(),
        &project,
        caller.id(),
        &caller.actor.name,
    )?;
    for name in &input.members {
        add_by_name(tx, caller, &project, name)?;
    }
    project_settings::configure(tx, caller, &project, settings)?;
    view(tx, caller, project)
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Project>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    projects::list_visible(db, &caller.actor, &page)?.into_page(|project| view(db, caller, project))
}

/// The people who are members of a project manage it, and so does an admin who can see it.
pub(super) fn can_manage(db: &Db, caller: &Caller, project: &Project) -> Result<bool> {
    Ok(caller.actor.is_admin()
        || (!caller.actor.is_agent()
            && projects::list_members(db, project.id)?.contains(&caller.id())))
}

fn resolve_managed_project(db: &Db, caller: &Caller, name: &str) -> Result<Project> {
    let project = resolve::project(db, caller, name)?;
    if !can_manage(db, caller, &project)? {
        return Err(Error::forbidden(format!(
            "Only its members or an admin may change {}.",
            project.name
        )));
    }
    Ok(project)
}

fn update(tx: &Tx, caller: &Caller, input: ProjectChanges) -> Result<api::Project> {
    let mut project = resolve_managed_project(tx, caller, &input.project)?;
    project_settings::configure(tx, caller, &project, input.settings())?;
    if let Some(description) = input.description {
        project.description = validate::text("description", description)?;
    }
    if let Some(models) = input.retry_models {
        project.retry_models.0 = validate_retry_models(models)?;
    }
    project.private = input.private.unwrap_or(project.private);
    if project.private {
        projects::add_member(
            tx,
            caller.initiator(),
            &project,
            caller.id(),
            &caller.actor.name,
        )?;
    }
    projects::edit(tx, caller.initiator(), &project)?;
    view(tx, caller, project)
}

fn validate_retry_models(models: RetryModels) -> Result<RetryModels> {
    if models.len() > MAX_RETRY_MODELS {
        return Err(Error::invalid_input(format!(
            "`retry_models` may name at most {MAX_RETRY_MODELS} runtimes."
        )));
    }
    let mut valid = RetryModels::new();
    for (runtime, retry) in models {
        let runtime = validate::line("runtime", &runtime, MAX_NAME_CHARS)?;
        let runtime = validate::required_text("runtime", runtime)?;
        let from_attempt = retry.first_attempt();
        if !(2..=MAX_ATTEMPTS_LIMIT).contains(&from_attempt) {
            return Err(Error::invalid_input(format!(
                "`from_attempt` must be from 2 to {MAX_ATTEMPTS_LIMIT}, not {from_attempt}."
            )));
        }
        let model = validate::model(&retry.model.unwrap_or_default())?;
        if model.is_none() && retry.effort.is_none() {
            return Err(Error::invalid_input(format!(
                "The retry model for {runtime} needs a `model` or an `effort`."
            )));
        }
        let retry = RetryModel {
            model,
            effort: retry.effort,
            from_attempt: Some(from_attempt),
        };
        valid.insert(runtime, retry);
    }
    Ok(valid)
}

fn add_member(tx: &Tx, caller: &Caller, input: ProjectMember) -> Result<api::Project> {
    let project = resolve_managed_project(tx, caller, &input.project)?;
    add_by_name(tx, caller, &project, &input.member)?;
    view(tx, caller, project)
}

fn add_by_name(tx: &Tx, caller: &Caller, project: &Project, name: &str) -> Result<()> {
    if let Some(team) = elastic::find_by_name(tx, caller, name)? {
        return projects::add_team(tx, caller.initiator(), project, &team);
    }
    let member = resolve::active_actor(tx, caller, name)?;
    projects::add_member(tx, caller.initiator(), project, member.id, &member.name)
}

fn remove_member(tx: &Tx, caller: &Caller, input: ProjectMember) -> Result<api::Project> {
    let project = resolve_managed_project(tx, caller, &input.project)?;
    if let Some(team) = elastic::find_by_name(tx, caller, &input.member)? {
        projects::remove_team(tx, caller.initiator(), &project, &team)?;
        return view(tx, caller, project);
    }
    let member = resolve::actor(tx, caller, &input.member)?;
    projects::remove_member(tx, caller.initiator(), &project, member.id, &member.name)?;
    if project.private && !projects::has_human_member(tx, project.id)? {
        let detail = format!(
            "{} is the last person in {}. Add another first.",
            member.name, project.name
        );
        return Err(Error::conflict(detail));
    }
    view(tx, caller, project)
}

fn view(db: &Db, caller: &Caller, project: Project) -> Result<api::Project> {
    Ok(api::Project {
        id: project.id,
        members: actors::names(db, &projects::list_members(db, project.id)?)?,
        teams: projects::list_team_names(db, project.id)?,
        unfinished_tasks: tasks::count_unfinished(db, project.id)?,
        settings: project_settings::settings_view(db, project.id)?,
        actions: if can_manage(db, caller, &project)? {
            vec![ProjectAction::Edit]
        } else {
            Vec::new()
        },
        name: project.name,
        description: project.description,
        private: project.private,
        default: project.is_default,
        retry_models: project.retry_models.0,
        created_at: project.created_at,
    })
}
