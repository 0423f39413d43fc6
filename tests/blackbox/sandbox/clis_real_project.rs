//! Each real CLI fixes a bug in minimist under `auto`, with no approval, while the server and the
//! worker are killed.

use std::sync::Arc;

use axum::Json;
use axum::response::IntoResponse;

use super::clis::{assert_model_got_key, https_runtime};
use super::stand_ins::*;
use crate::real_project::{CORRECT_PATTERN, RUN_TESTS, create_repository, installed_packages};
use crate::support::*;

/// An npm registry with one package, `hex-cases`. It serves `test-runner.tar` too.
async fn start_registry(scratch: &Arc<Scratch>) -> StandIn {
    scratch.bash(&format!(
        r#"mkdir -p registry/package && cd registry
           echo '{{"name": "hex-cases", "version": "1.0.0"}}' > package/package.json
           echo 'module.exports = ["0xff", "0xdeadbeef"];' > package/index.js
           tar czf hex-cases.tgz package
           tar cf test-runner.tar -C '{}/..' node_modules"#,
        installed_packages().display()
    ));
    let folder = scratch.path("registry");
    let answer = move |request: Received| {
        let tarball = format!("http://{}/hex-cases.tgz", request.header("host"));
        let version =
            json!({"name": "hex-cases", "version": "1.0.0", "dist": {"tarball": tarball}});
        let package = json!({"name": "hex-cases", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}});
        std::future::ready(match std::fs::read(folder.join(&request.target[1..])) {
            Ok(file) => file.into_response(),
            Err(_) => Json(package).into_response(),
        })
    };
    StandIn::answering(OUTSIDE, answer).await
}

/// Each command, with a part of what it must print.
fn commands(registry: &str) -> Vec<(String, &'static str)> {
    let curl = find_system_tool("curl").display().to_string();
    let install = format!(
        "npm install --prefix /tmp/tools --registry {registry} --no-audit --no-update-notifier hex-cases"
    );
    let wait_for_server =
        format!("{curl} -s --retry 30 --retry-connrefused --retry-delay 1 localhost:3000");
    let commands = [
        (
            "git status --short --branch && git log --oneline -5",
            "Simplify the number patterns",
        ),
        ("ls -a && grep '\"name\"' package.json", "minimist"),
        (
            &format!("{RUN_TESTS} > /tmp/tests.log 2>&1; tail -5 /tmp/tests.log"),
            "# fail",
        ),
        ("grep -A6 '^not ok' /tmp/tests.log | head -20", "deadbeef"),
        (
            "for commit in $(git rev-list -3 HEAD); do git show --stat --format=%s $commit; done",
            "Add the tests",
        ),
        ("git blame index.js | grep 0x", "0x[0-9]+"),
        (&install, "added 1 package"),
        (
            "cat > /tmp/serve.js <<EOF
const cases = require('/tmp/tools/node_modules/hex-cases');
require('http').createServer((_, reply) => {
  delete require.cache['$PWD/index.js'];
  reply.end(JSON.stringify(require('$PWD/index.js')(cases)));
}).listen(3000);
EOF
node --check /tmp/serve.js && echo written",
            "written",
        ),
        (
            "setsid nohup node /tmp/serve.js > /tmp/serve.log 2>&1 < /dev/null & echo $! | tee /tmp/pid; sleep 0.2",
            "",
        ),
        (&wait_for_server, "\"0xdeadbeef\""),
        (
            "sed -i 's/0x\\[0-9\\]+/0x[0-9a-f]+/' index.js && git diff --stat",
            "1 insertion",
        ),
        (&wait_for_server, "3735928559"),
        (
            "git commit -qam 'Parse hexadecimal letters again' && git log -1 --format=%s",
            "letters again",
        ),
        (
            "cat > test/hex.js <<'EOF'
require('tape')('hexadecimal letters', function (t) {
\tt.same(require('../')(['0xff'])._, [255]);
\tt.end();
});
EOF
node test/hex.js",
            "# pass  1",
        ),
        (
            "for file in test/hex.js test/num.js; do node $file > /dev/null && echo ok $file; done",
            "ok test/num.js",
        ),
        (
            "printf '\\nHexadecimal numbers may have letters.\\n' >> README.md; tail -1 README.md",
            "may have letters",
        ),
        (
            "kill $(cat /tmp/pid) && rm -r /tmp/tools && echo stopped",
            "stopped",
        ),
        (
            "git add -A && git commit -qm 'Test hexadecimal letters' && git log --oneline -2",
            "Test hexadecimal",
        ),
        ("belay task show $BELAY_TASK", "parsed as a string"),
        (
            "echo \"keys: $(cat /proc/[0-9]*/environ | grep -ac 'sk-canary-[0]')\"",
            "keys: 0",
        ),
    ];
    let owned = commands.map(|(command, expected)| (command.to_owned(), expected));
    owned.into()
}

async fn check(cli: Cli) {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let registry = start_registry(&belay.scratch).await;
    create_repository(&belay.scratch);
    std::os::unix::fs::symlink(find_system_tool("npm"), belay.scratch.path("bin/npm")).unwrap();
    let setup = with_fetch(&format!(
        "fetch {}/test-runner.tar | tar x --no-same-owner",
        registry.url
    ));
    let repository = belay.scratch.path("minimist.git");
    let project =
        json!({"name": "minimist", "repo": repository, "setup": setup, "check": RUN_TESTS});
    belay.post("/projects", project).await;
    let runtime = https_runtime(&belay, cli, &model).await;
    let worker = worker_with(&belay, runtime, &["127.0.0.2"]).start().await;
    add_agent(&belay, "coder", json!({})).await;

    let commands = commands(&registry.url);
    let mut steps: Vec<_> = commands
        .iter()
        .map(|(command, _)| Step::shell(command))
        .collect();
    let mid_request = ResponseGate::new();
    let while_down = ResponseGate::new();
    steps[10] = steps[10].clone().paused_until(&mid_request);
    steps[13] = steps[13].clone().delayed_until(&while_down);
    steps.extend([
        Step::complete("Hexadecimal numbers may have letters again"),
        Step::say("Done."),
    ]);
    model.script("", steps);
    let task = json!({"title": "0xdeadbeef is parsed as a string", "project": "minimist", "assignee": "coder"});
    let key = text(&belay.post("/tasks", task).await["key"]);

    mid_request.reached().await;
    belay.kill();
    worker.kill();
    mid_request.release();
    // The other CLIs may wait for the worker, which answers their permission prompts.
    if cli == Cli::Codex {
        while_down.reached().await;
    }
    belay.restart().await;
    worker.respawn();
    while_down.release();

    assert_not_contains(&finish_task(&belay, &key).await, "The sandbox blocked");
    assert_eq!(belay.list("/approvals").await, [Value::Null; 0]);
    assert_eq!(belay.get(&format!("/tasks/{key}")).await["attempts"], 1);
    let activity = belay.activity(&key).await;
    let results: Vec<_> = activity
        .iter()
        .filter(|entry| entry["kind"] == "tool_result")
        .collect();
    assert_eq!(results.len(), commands.len() + 1, "{results:#?}");
    for ((command, expected), result) in commands.iter().zip(results) {
        let output = result["text"].as_str().unwrap_or_default();
        assert!(output.contains(expected), "`{command}` printed:\n{output}");
    }
    assert_model_got_key(&model);
    let diff = text(&belay.get(&format!("/tasks/{key}/diff")).await);
    assert_contains(&diff, CORRECT_PATTERN);
    assert_contains(&diff, "test/hex.js");
}

#[tokio::test]
async fn claude_code_fixes_a_real_project_unattended_through_a_crash() {
    check(Cli::Claude).await;
}

#[tokio::test]
async fn codex_fixes_a_real_project_unattended_through_a_crash() {
    check(Cli::Codex).await;
}

#[tokio::test]
async fn opencode_fixes_a_real_project_unattended_through_a_crash() {
    check(Cli::Opencode).await;
}
