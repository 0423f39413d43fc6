//! The errors that the API and the command line give for common mistakes.

use super::{assert_snapshot, redact, section};
use crate::support::*;

/// One request to a line: the caller, the method, the path and the body, if there is one.
const REFUSED_REQUESTS: &str = r#"
    nobody GET /tasks
    stranger GET /tasks
    nobody POST /sign-in {"name":"alice","password":"a wrong guess"}
    nobody POST /sign-in/link {"code":"unknown"}
    nobody POST /sign-in/oidc {}
    nobody POST /invitations/preview {"code":"unknown"}
    owner GET /no-such-route
    owner DELETE /tasks
    owner GET /my-work
    owner GET /tasks/T99
    owner GET /tasks?state=finished
    owner GET /tasks?limit=5000
    owner GET /tasks?cursor=nonsense
    owner POST /tasks {}
    owner POST /tasks {"title":""}
    owner POST /tasks {"title":7}
    owner POST /tasks {"title":"A","colour":"red"}
    owner POST /tasks {"title":"A","assignee":"nobody"}
    owner POST /tasks {"title":"A","project":"nowhere"}
    owner POST /tasks {"title":"A","max_attempts":0}
    owner PATCH /tasks/T1 {"depends_on":["T2"]}
    owner POST /tasks/T1/verify {}
    owner POST /tasks/T1/unblock {}
    owner POST /tasks/T1/merge {}
    owner POST /tasks/T3/verify {}
    owner POST /tasks/T3/reject {"reason":""}
    owner POST /plans {"tasks":[]}
    owner GET /issues/I9
    owner POST /projects {"name":"default"}
    owner POST /projects {"name":"two words"}
    owner POST /projects {"name":"shop","repo":"relative/path"}
    owner PATCH /projects/default {"private":true}
    owner POST /agents {"name":"alice","worker":"coder-worker","runtime":"coder"}
    owner POST /agents {"name":"new","worker":"nowhere","runtime":"coder"}
    owner POST /agents {"name":"new","worker":"coder-worker","runtime":"claude"}
    owner POST /agents {"name":"new","runtime":"claude"}
    owner POST /agents {"name":"new","runtime":"coder","worker_labels":["gpu"]}
    owner PATCH /agents/coder {"env":{"KEY":{"secret":"MISSING"}}}
    owner PATCH /agents/coder {"skills":["missing"]}
    owner DELETE /agents/coder
    owner POST /teams {"name":"crew","agents":["alice"]}
    owner POST /join-tokens {"ttl_seconds":99999999}
    owner PATCH /members/owner {"role":"member"}
    owner PUT /account/password {"password":"short"}
    owner POST /conversations/nowhere/messages {"body":"Hello"}
    owner POST /tasks/T1/messages {"body":""}
    owner PUT /secrets/bad-name! {"value":"a long enough value"}
    owner PUT /skills/empty {"files":[]}
    owner PUT /budgets {"scope":"agent","name":"nobody","unit":"usd","limit":5}
    owner PUT /budgets {"scope":"organization","unit":"usd","limit":0}
    owner POST /schedules {"name":"nightly","cron":"sometimes","task":{"title":"A"}}
    owner POST /schedules {"name":"nightly","cron":"0 3 * * *","timezone":"Moon/Base","task":{"title":"A"}}
    owner POST /schedules {"name":"nightly","cron":"0 3 * * *"}
    owner POST /destinations {"name":"chat","kind":"slack","url":"not a URL"}
    owner POST /notes {"text":"For nobody"}
    owner GET /search
    owner PATCH /deadlines {"silence_seconds":99999999}
    member POST /invitations {}
    member POST /pause {}
    member POST /agents/coder/stop {}
    member POST /tasks {"title":"A","assignee":"coder"}
    member POST /agents {"name":"mine","worker":"coder-worker","runtime":"coder"}
    member POST /workers/coder-worker/revoke {}
    agent POST /invitations {}
    agent POST /tasks/T1/complete {}
    agent POST /my-work/wait {"tasks":["T4"]}
    agent POST /reminders {"text":"At no time"}
"#;

/// One command line to a line.
const FAILING_COMMANDS: &str = "
    tsak
    task create
    task create Title --priority soon
    task create Title --assignee nobody
    task create Title --attach missing.txt
    task show T99
    task show T99 --json
    task verify T1
    agent show nobody
    approval allow T1
    api create_tsak
    api get_task
    api get_task T1
    api get_task task=T1 colour=red
    api create_task --input [1]
    plan apply missing.yaml
    file upload missing.txt
    worker run --data-dir empty
    worker join not-an-address not-a-token --data-dir empty
    server --listen nowhere
    server --config missing.toml
    config --data-dir misconfigured
    backup out.tar --data-dir empty
    restore missing.tar --data-dir empty
    restore misconfigured/server.toml --data-dir empty
    recover --data-dir empty
";

fn table_rows(table: &str) -> impl Iterator<Item = &str> {
    table.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// A server with the agent `coder`, an open task T1, a task T2 that depends on it, a task T3 that
/// the owner has completed, and a task T4 that the agent is working on.
async fn start_with_tasks() -> Belay {
    let belay = Belay::start().await;
    belay.scripted_agent("coder", PAUSING_AGENT).await;
    belay.post("/tasks", json!({ "title": "First" })).await;
    belay
        .post("/tasks", json!({ "title": "Second", "depends_on": ["T1"] }))
        .await;
    belay.create_task("Third", "owner").await;
    belay.post("/tasks/T3/complete", json!({})).await;
    belay.create_task("Fourth", "coder").await;
    belay
}

#[tokio::test]
async fn errors_of_the_api() {
    let belay = start_with_tasks().await;
    let (agent, _) = belay.next_paused_run().await;
    let member = belay.add_member("alice").await;

    let mut snapshot = String::new();
    let mut unrefused = Vec::new();
    for row in table_rows(REFUSED_REQUESTS) {
        let words: Vec<_> = row.splitn(4, ' ').collect();
        let caller = match words[0] {
            "owner" => belay.owner.clone(),
            "member" => member.clone(),
            "agent" => agent.clone(),
            "stranger" => belay.with_token("belay_pat_unknown"),
            _ => belay.with_token(""),
        };
        let body = match words.get(3) {
            Some(body) => serde_json::from_str(body).unwrap(),
            None => Value::Null,
        };
        let reply = caller.call(words[1], words[2], body).await;
        if !(400..500).contains(&reply.status) {
            unrefused.push(format!("`{row}` answered {}", reply.status));
            continue;
        }
        snapshot += &format!(
            "{row}\n    {} {}: {}\n",
            reply.status,
            text(&reply.body["code"]),
            text(&reply.body["detail"])
        );
    }
    assert!(unrefused.is_empty(), "{unrefused:#?}");
    assert_snapshot("errors_api", &redact(&belay, &snapshot));
}

#[tokio::test]
async fn errors_of_the_command_line() {
    let belay = start_with_tasks().await;
    belay
        .scratch
        .bash("mkdir misconfigured && echo 'behind_proxy = \"yes\"' > misconfigured/server.toml");
    let describe = |title: &str, finished: Finished| {
        assert_ne!(
            finished.code,
            Some(0),
            "`{title}` succeeded: {}",
            finished.stdout
        );
        section(
            &format!("{title} (exit code {})", finished.code.unwrap()),
            &finished.stderr,
        )
    };

    let mut snapshot = String::new();
    for row in table_rows(FAILING_COMMANDS) {
        let words: Vec<_> = row.split(' ').collect();
        snapshot += &describe(&format!("belay {row}"), belay.cli(&words).await);
    }
    let mut with_wrong_token = belay.command(&["task", "list"]);
    with_wrong_token.env("BELAY_TOKEN", "belay_pat_unknown");
    snapshot += &describe(
        "belay task list, with a wrong token",
        run(with_wrong_token).await,
    );
    assert_snapshot("errors_command_line", &redact(&belay, &snapshot));
}
