//! Which tasks only a person may merge: those that change a protected path, and those from an
//! untrusted trigger.

use belay_protocol::api::{MergeState, TaskState};
use belay_protocol::ids::ActorId;

use super::stack;
use crate::Result;
use crate::db::agents;
use crate::db::repositories::{revisions, settings};
use crate::db::tasks::Task;
use crate::services::authz::untrusted;
use crate::store::Db;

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

/// The person to ask, if `auto_merge` would have merged this task but for [`needs_person`].
pub fn find_approver(db: &Db, task: &Task) -> Result<Option<ActorId>> {
    let needs_approval = task.state == TaskState::Verified
        && task.merge_state == Some(MergeState::Unmerged)
        && settings::get_or_default(db, task.project)?.auto_merge
        && needs_person(db, task)?;
    if !needs_approval {
        return Ok(None);
    }
    match agents::find(db, task.creator)? {
        Some(agent) => Ok(Some(agent.owner)),
        None => Ok(Some(task.creator)),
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
