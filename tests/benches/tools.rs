//! The size of Belay's tools in the requests that real agent CLIs make for a task.

use std::path::Path;

use crate::report::{Target, print_result, print_with_target};
use crate::support::*;

const WITH_SEARCH_KB: f64 = 8.0;
const WITHOUT_SEARCH_KB: f64 = 16.0;

#[derive(Clone, Copy)]
enum Program {
    Native(Cli),
    Gemini,
    Qwen,
}

pub async fn tools() {
    use Program::{Gemini, Native, Qwen};
    for (label, program, model, target) in [
        ("Claude Code", Native(Cli::Claude), None, WITH_SEARCH_KB),
        ("Codex", Native(Cli::Codex), None, WITH_SEARCH_KB),
        (
            "Claude Code, with no tool search",
            Native(Cli::Claude),
            Some("claude-3-5-haiku-20241022"),
            WITHOUT_SEARCH_KB,
        ),
        (
            "Codex, with no tool search",
            Native(Cli::Codex),
            Some("a-local-model"),
            WITHOUT_SEARCH_KB,
        ),
        ("opencode", Native(Cli::Opencode), None, WITHOUT_SEARCH_KB),
        (
            "Gemini CLI",
            Gemini,
            Some("gemini-2.5-pro"),
            WITHOUT_SEARCH_KB,
        ),
        ("Qwen Code", Qwen, Some("qwen3-coder"), WITHOUT_SEARCH_KB),
    ] {
        let baseline = measure(program, model, json!({"full_tools": true})).await;
        print_result(&format!("{label}, with full_tools"), baseline, "KB");
        let size = measure(program, model, json!({})).await;
        print_with_target(label, size, "KB", Target::Under(target));
    }
}

/// The most that any request of one task holds, in KB.
async fn measure(program: Program, model_name: Option<&str>, settings: Value) -> f64 {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let runtime = merge_json(runtime(program, &belay, &model), settings);
    let _worker = belay.worker("bench").runtime("cli", runtime).start().await;
    let agent = json!({"name": "coder", "worker": "bench", "runtime": "cli", "model": model_name});
    belay.post("/agents", agent).await;
    model.script("", [Step::complete("Done")]);
    let task = belay.create_task("Work", "coder").await;
    belay.wait_for_task_state(&task, "completed").await;

    let requests = model.requests();
    let sizes = requests.iter().map(|request| request.belay_tool_bytes());
    sizes.max().unwrap() as f64 / 1000.0
}

fn runtime(program: Program, belay: &Belay, model: &Model) -> Value {
    let url = &model.url;
    let (script, env) = match program {
        Program::Native(cli) => return cli.runtime(&belay.scratch, model),
        Program::Gemini => (
            "@google/gemini-cli/bundle/gemini.js",
            json!({"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}),
        ),
        Program::Qwen => (
            "@qwen-code/qwen-code/cli-entry.js",
            json!({"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": format!("{url}/v1"), "OPENAI_MODEL": "qwen3-coder"}),
        ),
    };
    let modules = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agent-clis/node_modules");
    // Any other request goes to the scripted model, which forwards nothing.
    let proxy = json!({"HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1,localhost"});
    json!({"kind": "acp", "command": [modules.join(script), "--acp"], "env": merge_json(env, proxy)})
}
