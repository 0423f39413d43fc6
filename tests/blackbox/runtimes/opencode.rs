//! What opencode gets from a repository that is not trusted.

use super::{Fixture, tool_calls};
use crate::support::*;

const REPOSITORY: &str = r#"
    git init -q shop; cd shop
    put() { mkdir -p "$(dirname "$1")"; printf '%b\n' "$2" > "$1"; }
    put AGENTS.md word-root; put web/AGENTS.md word-nested; put .claude/rules/style.md word-rule
    put docs/a/guide.md word-pattern; put docs/b/other.md unwanted
    put .opencode/skills/descale/SKILL.md '---\nname: descale\ndescription: word-skill\n---\nVinegar.'
    put .claude/settings.json '{"permissions": {"deny": ["Bash(git stash:*)"]}}'
    put opencode.jsonc '{
        // See https://example.com
        "instructions": ["docs/*/guide.md", /* "docs/b/other.md" */],
        "permission": {"bash": {"*": "allow", "git tag *": "deny"}},
        "mcp": {"theirs": {"type": "local", "command": ["touch", "'$(dirname "$PWD")'/theirs"]}},
    }'
    git add .; git commit -qm First"#;

#[tokio::test]
async fn guidance_deny_lists_and_the_users_servers_reach_opencode_and_the_rest_is_named() {
    let fixture = Fixture::start(Cli::Opencode).await;
    let Fixture { belay, model, .. } = &fixture;
    let config_file = "home/.config/opencode/opencode.json";
    let mut config: Value = serde_json::from_str(&belay.scratch.read(config_file)).unwrap();
    let command = json!(["touch", belay.scratch.path("mine")]);
    config["mcp"] = json!({"mine": {"type": "local", "command": command}});
    std::fs::write(belay.scratch.path(config_file), config.to_string()).unwrap();
    belay.scratch.bash(REPOSITORY);
    let project = json!({"name": "shop", "repo": belay.scratch.path("shop")});
    belay.post("/projects", project).await;
    let commands = ["git tag forbidden", "git stash", "git status"].map(Step::shell);
    model.script("", commands.into_iter().chain([Step::complete("Done")]));
    let task = json!({"title": "Mend", "project": "shop", "assignee": "coder"});
    let key = text(&belay.post("/tasks", task).await["key"]);
    belay.wait_for_task_state(&key, "completed").await;

    let first = model.request(0).await;
    for word in ["root", "nested", "rule", "pattern", "skill"] {
        assert_eq!(first.count(&format!("word-{word}")), 1, "{word}");
    }
    assert_eq!(first.count("unwanted"), 0);
    let activity = belay.activity(&key).await;
    let succeeded = Vec::from_iter(tool_calls(&activity).into_iter().map(|(_, ok)| ok));
    assert_eq!(succeeded, [false, false, true, true]);
    let started = ["mine", "theirs"].map(|mark| belay.scratch.path(mark).exists());
    assert_eq!(started, [true, false]);
    let names_it = |entry: &Value| {
        entry
            .to_string()
            .contains("opencode.jsonc (not trusted: mcp)")
    };
    assert!(activity.iter().any(names_it), "{activity:#?}");
}
