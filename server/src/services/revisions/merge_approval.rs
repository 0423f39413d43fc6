//! Which tasks wait for a person's merge although merging is automatic: those that change a
//! protected path, those from an untrusted trigger, and those whose verifier may not merge.

use belay_protocol::api::{MergeState, TaskState};
use belay_protocol::ids::ActorId;

use super::stack;
use crate::Result;
use crate::db::agents;
use crate::db::conversations::messages;
use crate::db::identity::actors::Actor;
use crate::db::repositories::{changes, revisions, settings};
use crate::db::tasks::lifecycle::TaskTransition;
use crate::db::tasks::{self, Task};
use crate::domain_events::Initiator;
use crate::services::authz::{task_rights, untrusted};
use crate::store::{Db, Tx};

/// The files that a reviewing agent must not be able to alter together with the code.
const CI_PATHS: [&str; 5] = [
    "/.github/workflows/",
    "/.gitea/workflows/",
    "/.forgejo/workflows/",
    "/.gitlab-ci.yml",
    "/.circleci/",
];
/// The files that decide what a program runs.
const PROGRAM_FILES: [(&str, &[&str]); 10] = [
    ("bun", &["package.json"]),
    ("just", &["justfile"]),
    ("make", &["Makefile"]),
    ("nox", &["noxfile.py"]),
    ("npm", &["package.json"]),
    ("pnpm", &["package.json"]),
    ("pytest", &["conftest.py", "pytest.ini", "pyproject.toml"]),
    ("rake", &["Rakefile"]),
    ("tox", &["tox.ini"]),
    ("yarn", &["package.json"]),
];

/// Whether the task's merge would land anything that only a person may merge.
pub fn needs_person(db: &Db, task: &Task) -> Result<bool> {
    if untrusted::find_trigger(db, task)?.is_some() {
        return Ok(true);
    }
    // This also covers what the revision builds on. A pattern that is newer than the revision may
    // match any of its files.
    if let Some(revision) = revisions::find_current(db, task.id)? {
        let patterns = settings::get_or_default(db, task.project)?
            .protected_paths
            .0;
        let was_compared = |pattern: &String| revision.protected_paths.0.contains(pattern);
        if !revision.protected_files.0.is_empty() || !patterns.iter().all(was_compared) {
            return Ok(true);
        }
    }
    for included in stack::resolve_current(db, task)?.included {
        if untrusted::find_trigger(db, &db.get(included.task)?)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the task is meant to merge without a request. A pull request shows that one was made.
pub fn is_automatic(db: &Db, task: &Task) -> Result<bool> {
    let has_pull_request =
        changes::find(db, task.id)?.is_some_and(|changes| changes.pull_request.is_some());
    Ok(has_pull_request || settings::get_or_default(db, task.project)?.auto_merge)
}

/// Verifies a task. That starts its pending merge only if the verifier may cause one.
pub fn verify(tx: &Tx, verifier: &Actor, task: &Task, note: Option<String>) -> Result<()> {
    let initiator = Initiator::Actor(verifier.id);
    if task.merge_state == Some(MergeState::Pending)
        && !task_rights::is_director(tx, verifier, task)?
    {
        tasks::set_merge_state(tx, initiator, task.id, Some(MergeState::Unmerged))?;
        let notice = format!(
            "{} may not direct the agent of this task, so its merge waits for someone who may.",
            verifier.name
        );
        messages::append_notice(tx, Initiator::System, task.conversation, notice)?;
    }
    tasks::apply(tx, initiator, task.id, TaskTransition::Verify, note)?;
    Ok(())
}

/// The person to ask, if the task's automatic merge was held back. That is the person behind its
/// creator if they may merge it, and otherwise the owner of its agent.
pub fn find_approver(db: &Db, task: &Task) -> Result<Option<ActorId>> {
    let needs_approval = task.state == TaskState::Verified
        && task.merge_state == Some(MergeState::Unmerged)
        && is_automatic(db, task)?
        && (needs_person(db, task)? || !may_verifier_merge(db, task)?);
    if !needs_approval {
        return Ok(None);
    }
    let requester = match task.assignee {
        Some(assignee) if !task_rights::is_director(db, &db.get(task.creator)?, task)? => assignee,
        _ => task.creator,
    };
    match agents::find(db, requester)? {
        Some(agent) => Ok(Some(agent.owner)),
        None => Ok(Some(requester)),
    }
}

fn may_verifier_merge(db: &Db, task: &Task) -> Result<bool> {
    match task.verifier {
        Some(verifier) => task_rights::is_director(db, &db.get(verifier)?, task),
        None => Ok(true),
    }
}

/// Patterns for the scripts that these commands run, and for the files of CI services.
pub fn suggest_protected_paths(commands: &[&str], directory: Option<&str>) -> Vec<String> {
    let is_separator = |character: char| character.is_whitespace() || ";&|()".contains(character);
    let is_path_character =
        |character: char| character.is_alphanumeric() || "._-/".contains(character);
    let mut files = Vec::new();
    for word in commands
        .iter()
        .flat_map(|command| command.split(is_separator))
    {
        if let Some((_, known)) = PROGRAM_FILES.iter().find(|(program, _)| *program == word) {
            files.extend(*known);
        }
        let path = word.trim_start_matches("./");
        let is_file = word.contains(['/', '.'])
            && path.chars().all(is_path_character)
            && path.ends_with(char::is_alphabetic)
            && !path.starts_with(['/', '-'])
            && !path.contains("..");
        if is_file {
            files.push(path);
        }
    }
    let prefix = directory.map_or("/".to_owned(), |directory| format!("/{directory}/"));
    let mut patterns = Vec::new();
    for file in files {
        let pattern = format!("{prefix}{file}");
        if !patterns.contains(&pattern) {
            patterns.push(pattern);
        }
    }
    patterns.extend(CI_PATHS.map(String::from));
    patterns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scripts_that_a_check_runs_are_suggested() {
        let cases: &[(&str, Option<&str>, &[&str])] = &[
            (
                "sh test.sh && ./ci/lint --fix",
                None,
                &["/test.sh", "/ci/lint"],
            ),
            (
                "npm ci; npm test",
                Some("apps/web"),
                &["/apps/web/package.json"],
            ),
            (
                "go test ./... -count=1 >/dev/null; sleep 0.5; $HOME/x.sh",
                None,
                &[],
            ),
        ];
        for (command, directory, expected) in cases {
            let suggested = suggest_protected_paths(&[command], *directory);
            assert_eq!(suggested, [expected, &CI_PATHS[..]].concat());
        }
    }
}
