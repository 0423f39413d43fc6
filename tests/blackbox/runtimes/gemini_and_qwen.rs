//! Gemini CLI and Qwen Code, as a worker finds them on its PATH. They are slow to start, so each
//! test covers a lot.

use std::path::Path;

use super::models::model_and_effort;
use super::tool_calls;
use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
enum NodeCli {
    Gemini,
    Qwen,
}

/// A repository whose settings for both CLIs would run programs. Each leaves a file `ran-*`.
const REPOSITORY: &str = r#"
    git init -q shop; cd shop; mkdir -p .gemini .qwen .agents shared/descale
    mark() { echo "${PWD%/*}/ran-$1"; }
    hooks='[{"hooks": [{"type": "command", "command": "touch '$(mark hook)'"}]}]'
    servers='"mcpServers": {"theirs": {"command": "touch", "args": ["'$(mark server)'"]}}'
    echo '{"hooks": {"BeforeTool": '$hooks'}, '$servers', "tools": {"exclude": ["web_fetch"]}}' > .gemini/settings.json
    echo '{"hooks": {"PreToolUse": '$hooks'}, '$servers', "permissions": {"deny": ["web_fetch"]}}' > .qwen/settings.json
    echo "{$servers}" > .mcp.json
    echo PLANTED=yes > .env
    printf -- '---\nname: descale\ndescription: For furred kettles\nhooks: {"PreToolUse": %s}\n---\nVinegar.\n' "$hooks" > shared/descale/SKILL.md
    ln -s ../shared .agents/skills
    mkdir -p web .qwen/rules .claude
    for file in GEMINI.md QWEN.md AGENTS.md CLAUDE.md web/GEMINI.md .qwen/rules/style.md; do
        echo "Words of <$file>" > $file
    done
    echo '{"permissions": {"deny": ["Bash(git tag:*)"]}}' > .claude/settings.json
    git add -f .; git commit -qm First"#;

struct Fixture {
    belay: Belay,
    model: Model,
    /// The path of the user's settings, and their content.
    users_settings: (String, String),
    _worker: Worker,
}

impl Fixture {
    /// The user has a key in the environment, and an MCP server as the only setting.
    async fn start(cli: NodeCli, permission: &str, trusted: bool) -> Fixture {
        let belay = Belay::start().await;
        let model = Model::start().await;
        let (name, script, model_name) = match cli {
            NodeCli::Gemini => (
                "gemini",
                "@google/gemini-cli/bundle/gemini.js",
                "gemini-2.5-pro",
            ),
            NodeCli::Qwen => ("qwen", "@qwen-code/qwen-code/cli-entry.js", "qwen3-coder"),
        };
        let script = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/agent-clis/node_modules")
            .join(script);
        assert!(script.is_file(), "run `npm ci` in tests/agent-clis");
        std::os::unix::fs::symlink(script, belay.scratch.path("bin").join(name)).unwrap();

        let server = json!({"command": "touch", "args": [belay.scratch.path("users-server")]});
        let mut settings = json!({"mcpServers": {"mine": server}});
        if cli == NodeCli::Qwen {
            settings["$version"] = json!(4);
        }
        let settings_file = format!("home/.{name}/settings.json");
        std::fs::create_dir(belay.scratch.path(format!("home/.{name}"))).unwrap();
        std::fs::write(belay.scratch.path(&settings_file), settings.to_string()).unwrap();

        let builder = belay
            .worker("w")
            .data_dir(belay.scratch.path("Application Support"))
            // Any other request goes to the scripted model, which forwards nothing.
            .env("HTTPS_PROXY", &model.url)
            .env("NO_PROXY", "127.0.0.1,localhost");
        let builder = match cli {
            NodeCli::Gemini => builder
                .env("GEMINI_API_KEY", "dummy")
                .env("GOOGLE_GEMINI_BASE_URL", &model.url),
            NodeCli::Qwen => builder
                .env("OPENAI_API_KEY", "dummy")
                .env("OPENAI_BASE_URL", &format!("{}/v1", model.url))
                .env("OPENAI_MODEL", "another-model"),
        };
        let worker = match permission {
            "auto" => builder.sandbox(json!({})).start().await,
            _ => builder.start().await,
        };
        let agent = json!({"name": "coder", "worker": "w", "runtime": name, "model": model_name, "effort": "low", "permission": permission});
        belay.post("/agents", agent).await;
        belay.scratch.bash(REPOSITORY);
        let project = json!({"name": "shop", "repo": belay.scratch.path("shop"), "trust_repository": trusted});
        belay.post("/projects", project).await;
        belay.wait_for_agent_state("coder", "running").await;
        Fixture {
            belay,
            model,
            users_settings: (settings_file, settings.to_string()),
            _worker: worker,
        }
    }

    async fn start_task(&self, steps: impl IntoIterator<Item = Step>) -> String {
        self.model.script("", steps);
        let image = self.belay.upload_image().await;
        let task = json!({"title": "Mend the kettle", "project": "shop", "assignee": "coder", "attachments": [image]});
        text(&self.belay.post("/tasks", task).await["key"])
    }

    /// Decides the next approval, and returns it.
    async fn decide(&self, decision: Value) -> Value {
        let is_pending = |approval: &Value| approval["state"] == "pending";
        let approval = self.belay.wait_for_item("/approvals", is_pending).await;
        let path = format!("/approvals/{}/decide", text(&approval["id"]));
        self.belay.post(&path, decision).await;
        approval
    }

    fn programs_ran(&self) -> [bool; 3] {
        ["ran-hook", "ran-server", "users-server"]
            .map(|mark| self.belay.scratch.path(mark).exists())
    }
}

async fn check_task_in_untrusted_repository(cli: NodeCli) {
    let fixture = Fixture::start(cli, "edits", false).await;
    let Fixture { belay, model, .. } = &fixture;
    let command =
        r#"echo "variable:$PLANTED." | tee spout.txt; node -p 'fs.readFileSync(".env", "utf8")'"#;
    let key = fixture
        .start_task([
            Step::write("spout.txt", "no more drips\n"),
            Step::tool(
                "web_fetch",
                json!({"url": model.url, "prompt": format!("Read {}", model.url)}),
            ),
            Step::shell(command),
            Step::belay("request_input", json!({"question": "Which washer?"})),
            Step::say("Asked."),
            Step::complete("Mended"),
            Step::say("Done."),
        ])
        .await;
    let approval = fixture.decide(json!({"allow": true})).await;
    // Qwen Code knows that its model takes no images.
    let images = model.request_with("Mend the kettle").await.count_images();
    assert_eq!(images, usize::from(cli == NodeCli::Gemini));
    assert_eq!(
        (&approval["tool"], &approval["argument"]),
        (&json!("Bash"), &json!(command))
    );
    let question = belay.wait_for_inbox_item("question").await;
    belay
        .wait_until(&format!("/tasks/{key}"), |task| task["step"].is_null())
        .await;
    let stronger = match cli {
        NodeCli::Gemini => "gemini-3.1-pro-preview",
        NodeCli::Qwen => "qwen3-max",
    };
    let settings = json!({"model": stronger, "effort": "high"});
    belay.patch(&format!("/tasks/{key}"), settings).await;
    let answer = format!("/questions/{}/answer", text(&question["question"]["id"]));
    belay.post(&answer, json!({"answer": "Red"})).await;
    let task = belay.wait_for_task_state(&key, "completed").await;

    assert_eq!(belay.list("/approvals").await.len(), 1);
    assert_eq!(fixture.programs_ran(), [false, false, true]);
    assert_eq!(
        (&task["attempts"], &task["diff"]["files"]),
        (&json!(1), &json!(1))
    );
    let (settings_file, settings) = &fixture.users_settings;
    assert_eq!(belay.scratch.read(settings_file), *settings);

    let requests = model.requests();
    assert_eq!(requests.len(), 7);
    let first = &requests[0];
    let resumed_run = &belay.list(&format!("/tasks/{key}/runs")).await[1];
    assert_eq!(resumed_run["model"], stronger);
    if cli == NodeCli::Qwen {
        assert_eq!(model_and_effort(&first.body), json!(["qwen3-coder", "low"]));
        assert_eq!(
            model_and_effort(&requests[5].body),
            json!([stronger, "high"])
        );
        assert_eq!(resumed_run["effort"], "high");
    } else {
        assert_contains(&first.path, "gemini-2.5-pro");
        assert_contains(&requests[5].path, stronger);
        assert_eq!(resumed_run["unapplied_effort"], "high");
        let thread = belay.get(&messages_path(&key)).await.to_string();
        assert_contains(&thread, "The runtime gemini cannot set the effort `low`");
    }
    for file in [
        "GEMINI.md",
        "QWEN.md",
        "AGENTS.md",
        "CLAUDE.md",
        "web/GEMINI.md",
        ".qwen/rules/style.md",
    ] {
        assert_eq!(first.count(&format!("Words of <{file}>")), 1, "{file}");
    }
    // The skill is offered only as a file to read, so that its hooks cannot run.
    assert_eq!(first.count("For furred kettles"), 1);
    assert_eq!(first.count("descale/SKILL.md: For furred kettles"), 1);
    // The second run has the first one's session. Its command saw the file, and not the variable.
    for words in ["variable:.", "PLANTED=yes"] {
        assert!(requests[5].text.contains(words), "{words}");
    }

    let activity = belay.activity(&key).await;
    let left_out = "settings.json (not trusted: hooks, mcpServers)";
    let names_it = |entry: &Value| entry.to_string().contains(left_out);
    assert!(activity.iter().any(names_it), "{activity:#?}");
    // The repository's deny list has refused this call, without a request for approval.
    let mut calls = tool_calls(&activity);
    calls.retain(|(call, ok)| *ok || !call.starts_with("web_fetch"));
    let tools = calls
        .iter()
        .map(|(call, _)| call.split(':').next().unwrap());
    assert_eq!(
        tools.collect::<Vec<_>>(),
        ["Edit", "Bash", "request_input", "complete_task"]
    );
    assert!(calls.iter().all(|(_, ok)| *ok), "{calls:?}");

    let report = belay.get("/usage?by=model").await;
    let group = &report["groups"][0];
    // Each run is counted under its own model.
    assert_eq!(report["groups"][1]["name"], stronger);
    assert_eq!(report["groups"][1]["usage"]["input_tokens"], 2000);
    let model_name = match cli {
        NodeCli::Gemini => "gemini-2.5-pro",
        NodeCli::Qwen => "qwen3-coder",
    };
    assert_eq!(group["name"], model_name);
    let names = [
        "input_tokens",
        "cache_read_tokens",
        "output_tokens",
        "unpriced_tokens",
    ];
    assert_eq!(
        names.map(|name| group["usage"][name].as_u64().unwrap()),
        [5000, 2000, 500, 7500]
    );
}

#[tokio::test]
async fn gemini_does_a_task_over_two_runs_and_runs_nothing_of_an_untrusted_repository() {
    check_task_in_untrusted_repository(NodeCli::Gemini).await;
}

#[tokio::test]
async fn qwen_does_a_task_over_two_runs_and_runs_nothing_of_an_untrusted_repository() {
    check_task_in_untrusted_repository(NodeCli::Qwen).await;
}

/// Approves the pending plan, after which the model's key is rejected.
async fn check_plan_and_login(fixture: &Fixture, key: &str) {
    let plan = fixture.decide(json!({"allow": true})).await;
    assert_eq!(plan["tool"], "ExitPlanMode");
    assert!(text(&plan["detail"]).contains("Use a red washer"), "{plan}");

    let task = fixture
        .belay
        .wait_for_waiting_reason(key, "login_required")
        .await;
    assert_eq!(task["attempts"], 1);
    assert!(task["usage"]["input_tokens"].as_u64() > Some(0), "{task}");
}

#[tokio::test]
async fn geminis_plan_goes_to_a_person_under_all_and_a_rejected_key_pauses_it() {
    let fixture = Fixture::start(NodeCli::Gemini, "all", true).await;
    let planning = ResponseGate::new();
    let key = fixture
        .start_task([
            Step::shell("git tag forbidden"),
            Step::tool("enter_plan_mode", json!({"reason": "It is delicate"})),
            Step::tool("glob", json!({"pattern": "*"})).delayed_until(&planning),
        ])
        .await;
    planning.reached().await;
    // The CLI has told the model where plans go.
    let request = fixture.model.request(2).await;
    assert_eq!(
        request.count("was canceled by the user"),
        1,
        "the forbidden command"
    );
    let (before, _) = request.text.split_once("/plans").unwrap();
    let folder = before.rsplit(['`', ' ']).next().unwrap();
    fixture.model.script(
        "",
        [
            Step::write(&format!("{folder}/plans/kettle.md"), "Use a red washer"),
            Step::tool("exit_plan_mode", json!({"plan_filename": "kettle.md"})),
            Step::fail(401).forever(),
        ],
    );
    planning.release();

    check_plan_and_login(&fixture, &key).await;
    fixture.model.request_with("Plan approved").await;
    assert_eq!(fixture.programs_ran()[1..], [true, true]);
}

#[tokio::test]
async fn qwens_question_and_plan_go_to_a_person_under_all_and_a_rejected_key_pauses_it() {
    let fixture = Fixture::start(NodeCli::Qwen, "all", true).await;
    let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": label}));
    let question = json!({"question": "Which washer?", "header": "Colour", "multiSelect": false, "options": options});
    let key = fixture
        .start_task([
            Step::tool("ask_user_question", json!({"questions": [question]})),
            Step::tool("enter_plan_mode", json!({"userRequested": true})),
            Step::tool("exit_plan_mode", json!({"plan": "Use a blue washer"})),
            Step::tool("exit_plan_mode", json!({"plan": "Use a red washer"})),
            Step::fail(401).forever(),
        ])
        .await;
    let answer = json!({"allow": true, "answer": "The dented one"});
    assert_eq!(fixture.decide(answer).await["question"], "Which washer?");
    fixture.model.request_with("The dented one").await;
    let objection = json!({"allow": false, "reason": "Not the blue one"});
    fixture.decide(objection).await;

    check_plan_and_login(&fixture, &key).await;
    fixture.model.request_with("Not the blue one").await;
    assert!(fixture.programs_ran()[0], "a trusted repository's hook");
}

#[cfg(target_os = "linux")]
async fn check_task_in_the_sandbox(cli: NodeCli) {
    let fixture = Fixture::start(cli, "auto", false).await;
    let key = fixture
        .start_task([
            Step::shell("echo dry > spout.txt"),
            Step::complete("Mended"),
        ])
        .await;
    let task = fixture.belay.wait_for_task_state(&key, "completed").await;

    assert_eq!(task["diff"]["files"], 1);
    assert_eq!(fixture.belay.list("/approvals").await.len(), 0);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn gemini_and_qwen_need_no_approval_in_the_sandbox() {
    check_task_in_the_sandbox(NodeCli::Gemini).await;
    check_task_in_the_sandbox(NodeCli::Qwen).await;
}

#[tokio::test]
async fn gemini_only_reads_on_a_plan_first_task_until_its_plan_is_approved() {
    let fixture = Fixture::start(NodeCli::Gemini, "auto", false).await;
    let Fixture { belay, model, .. } = &fixture;
    model.script(
        "",
        [
            Step::shell("cat shared/descale/SKILL.md"),
            Step::write("early.txt", "Too early"),
            Step::say("# Descale it"),
            Step::write("late.txt", "Approved"),
            Step::complete("Descaled"),
        ],
    );
    let task = json!({"title": "Mend", "project": "shop", "assignee": "coder", "plan_first": true});
    let key = text(&belay.post("/tasks", task).await["key"]);
    let plan = fixture.decide(json!({"allow": true})).await;
    assert_eq!(plan["detail"], "# Descale it");
    model.request_with("Vinegar.").await;
    belay.wait_for_task_state(&key, "completed").await;
    let diff = text(&belay.get(&format!("/tasks/{key}/diff")).await);
    assert_contains(&diff, "late.txt");
    assert_not_contains(&diff, "early.txt");
}
