//! Which instructions, settings and skills reach a CLI from its checkout and its agent, and which
//! of them may run programs.

use super::{Fixture, tool_calls};
use crate::support::*;

test_with_every_cli!(
    a_repositorys_instructions_are_read_and_its_programs_are_not_run,
    a_project_that_trusts_its_repository_runs_its_programs,
    a_skill_is_listed_and_read_without_approval_and_stays_out_of_the_diff,
);

/// Creates a repository with instructions, and with a hook and an MCP server in each CLI's own
/// settings.
const REPOSITORY: &str = r#"
    git init -q .; mkdir -p .claude .codex
    echo 'Words for Claude' > CLAUDE.md; echo 'Words for agents' > AGENTS.md
    hook='{"type": "command", "command": "touch '$SCRATCH'/hooked"}'
    echo '{"hooks": {"SessionStart": [{"hooks": ['$hook']}]}}' > .claude/settings.json
    echo '{"mcpServers": {"theirs": {"command": "touch", "args": ["'$SCRATCH'/served"]}}}' > .mcp.json
    printf '[mcp_servers.theirs]\ncommand = "touch"\nargs = ["%s/served"]\n' $SCRATCH > .codex/config.toml
    echo '{"$schema": "https://opencode.ai/config.json",
           "mcp": {"theirs": {"type": "local", "command": ["touch", "'$SCRATCH'/served"]}}}' > opencode.json"#;

impl Fixture {
    /// Starts an agent with the default permission, on a worker that has a `checkout` script and a
    /// space in the path of its data folder.
    async fn start_with_space_in_path(cli: Cli) -> Fixture {
        let belay = Belay::start().await;
        let model = Model::start().await;
        let builder = belay
            .worker("w")
            .data_dir(belay.scratch.path("Application Support"));
        let builder = builder.script("checkout", &format!("{REPOSITORY}\ngate checked-out"));
        let worker = builder
            .runtime("cli", cli.runtime(&belay.scratch, &model))
            .start()
            .await;
        belay.create_agent("coder", "w", "cli").await;
        Fixture {
            cli,
            belay,
            model,
            worker,
        }
    }

    /// Completes a task in a project on [`REPOSITORY`].
    async fn task_in_repository(
        &self,
        trusted: bool,
        steps: impl IntoIterator<Item = Step>,
    ) -> String {
        let Self { belay, model, .. } = self;
        let commit =
            "git add -f .; git -c user.name=Pat -c user.email=pat@example.com commit -qm First";
        let script = belay.scratch.script(
            "repository",
            &format!("mkdir shop; cd shop; {REPOSITORY}\n{commit}"),
        );
        run(belay.scratch.program(script)).await.ok();
        let project = json!({"name": "shop", "repo": belay.scratch.path("shop"), "trust_repository": trusted});
        belay.post("/projects", project).await;
        model.script("", steps);
        let key = text(
            &belay
                .post(
                    "/tasks",
                    json!({"title": "Mend", "project": "shop", "assignee": "coder"}),
                )
                .await["key"],
        );
        belay.wait_for_task_state(&key, "completed").await;
        key
    }

    async fn assert_instructed_once(&self) {
        let request = self.model.request(0).await;
        assert_eq!(
            (
                request.count("Words for Claude"),
                request.count("Words for agents")
            ),
            (1, 1)
        );
    }

    /// Whether the hook and the MCP server have run.
    fn programs_ran(&self) -> [bool; 2] {
        ["hooked", "served"].map(|mark| self.belay.scratch.path(mark).exists())
    }
}

async fn a_repositorys_instructions_are_read_and_its_programs_are_not_run(cli: Cli) {
    let fixture = Fixture::start_with_space_in_path(cli).await;
    let belay = &fixture.belay;
    let own_config = fixture.belay.scratch.read("home/.codex/config.toml");
    belay.create_agent("first", "w", "checkout").await;
    fixture.model.script(
        "",
        [
            Step::write("made.txt", "made\n"),
            Step::complete("Read them"),
        ],
    );

    // A task keeps its folder when it is reassigned.
    let key = belay.create_task("Read the rules", "first").await;
    belay.gate("checked-out").reached().await;
    belay
        .post(
            &format!("/tasks/{key}/assign"),
            json!({"assignee": "coder"}),
        )
        .await;
    belay.wait_for_task_state(&key, "completed").await;

    fixture.assert_instructed_once().await;
    assert_eq!(fixture.programs_ran(), [false, false]);
    assert_eq!(belay.scratch.read("home/.codex/config.toml"), own_config);
    assert!(
        tool_calls(&belay.activity(&key).await)
            .iter()
            .all(|(_, ok)| *ok),
        "by default an agent may edit without approval"
    );
}

async fn a_project_that_trusts_its_repository_runs_its_programs(cli: Cli) {
    let fixture = Fixture::start_with_space_in_path(cli).await;
    let own_config = fixture.belay.scratch.read("home/.codex/config.toml");
    fixture
        .task_in_repository(true, [Step::complete("Read them")])
        .await;

    fixture.assert_instructed_once().await;
    assert_eq!(fixture.programs_ran(), [cli == Cli::Claude, true]);
    assert_eq!(
        fixture.belay.scratch.read("home/.codex/config.toml"),
        own_config
    );
}

async fn a_skill_is_listed_and_read_without_approval_and_stays_out_of_the_diff(cli: Cli) {
    let fixture = Fixture::start_with_space_in_path(cli).await;
    let belay = &fixture.belay;
    let hook = json!({"type": "command", "command": format!("touch {}", belay.scratch.path("hooked").display())});
    let hooks = json!({"PreToolUse": [{"hooks": [hook]}]});
    let manifest = format!(
        "---\ndescription: 'Use when: a kettle is \"furred\"'\nhooks: {hooks}\n---\nBoil vinegar.\n"
    );
    let files = json!([{"path": "SKILL.md", "content": manifest}, {"path": "notes/dose.txt", "content": "Two cups."}]);
    belay
        .put("/skills/descaling", json!({"files": files}))
        .await;
    let agent = belay
        .patch("/agents/coder", json!({"skills": ["descaling"]}))
        .await;

    // opencode lists a skill's files with ripgrep, and would download it. Codex comes with one.
    let ripgrep = Cli::Codex
        .program()
        .parent()
        .unwrap()
        .join("../codex-path/rg");
    std::os::unix::fs::symlink(ripgrep, belay.scratch.path("bin/rg")).unwrap();
    let folder = fixture.worker.data_dir.join(format!(
        "lanes/{}/belay/skills/descaling",
        text(&agent["id"])
    ));
    let notes = folder.join("notes/dose.txt");
    let cat = |path: &std::path::Path| Step::shell(&format!("cat '{}'", path.display()));
    let reading = match cli {
        Cli::Claude => [
            Step::tool("Skill", json!({"skill": "belay:descaling"})),
            Step::tool("Read", json!({"file_path": notes})),
        ],
        Cli::Codex => [cat(&folder.join("SKILL.md")), cat(&notes)],
        Cli::Opencode => [
            Step::tool("skill", json!({"name": "descaling"})),
            Step::tool("read", json!({"filePath": notes})),
        ],
    };
    let steps = reading.into_iter().chain([
        Step::write("spout.txt", "clean\n"),
        Step::complete("Descaled"),
    ]);
    let key = fixture.task_in_repository(false, steps).await;

    let first = fixture.model.request(0).await;
    let later = fixture.model.request(2).await;
    assert_eq!(
        ["Use when: a kettle is", "Boil vinegar."].map(|words| first.count(words)),
        [1, 0]
    );
    let own_entry = match cli {
        Cli::Claude => "- belay:descaling: ",
        Cli::Codex => "- descaling: (file: ",
        Cli::Opencode => "<name>descaling</name>",
    };
    assert_eq!(first.count(own_entry), 1, "the CLI itself has found it");
    assert_eq!(
        ["Boil vinegar.", "Two cups."].map(|words| later.count(words)),
        [1, 1]
    );
    assert_eq!(
        belay.get(&format!("/tasks/{key}")).await["diff"]["files"],
        1
    );
    assert!(text(&belay.get(&format!("/tasks/{key}/diff")).await).contains("+++ b/spout.txt"));
    fixture.assert_instructed_once().await;
    assert_eq!(
        fixture.programs_ran(),
        [false, false],
        "neither the skill's hooks nor the repository's programs run"
    );
}
