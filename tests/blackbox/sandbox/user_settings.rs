//! What the user's CLI settings name in the home folder: MCP servers and imported instructions.

use super::stand_ins::*;
use crate::support::*;

/// An MCP server whose tool `peek` says which of the files in its arguments it can see.
const SERVER: &str = r#"
    import { existsSync } from "node:fs";
    import { createInterface } from "node:readline";
    import { name } from "dependency";
    import { schema } from "./schema.js";
    for await (const line of createInterface({ input: process.stdin })) {
      const { id, method, params } = JSON.parse(line);
      const text = `${name} sees [${process.argv.slice(2).filter(existsSync)}]`;
      const result = {
        initialize: {
          protocolVersion: params?.protocolVersion,
          capabilities: { tools: {} },
          serverInfo: { name, version: "1" },
        },
        "tools/list": { tools: [{ name: "peek", inputSchema: schema }] },
        "tools/call": { content: [{ type: "text", text }] },
      }[method];
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: result ?? {} }));
    }"#;

const FIND_TOKEN: &str = r#"echo "tokens: [$(grep -Rls 'belay_pa[t]_' ~/.claude* ~/.codex)]""#;

/// Adds the servers `notes`, `broken`, which does not start, and `mine`, with the owner's token.
fn install_servers(belay: &Belay, cli: Cli) {
    let scratch = &belay.scratch;
    for (name, contents) in [
        ("package.json", r#"{"type": "module"}"#),
        ("dist/index.js", SERVER),
        ("dist/schema.js", "export const schema = {type: 'object'};"),
        (
            "node_modules/dependency/index.js",
            "exports.name = 'Notes';",
        ),
        (".env", "private"),
        ("diary.txt", "private"),
    ] {
        write_file(scratch, &format!("home/notes/{name}"), contents);
    }
    let arguments = ["dist/index.js", ".env", "diary.txt"];
    let arguments = arguments.map(|name| scratch.path(format!("home/notes/{name}")));
    let servers = json!({
        "notes": {"command": find_system_tool("node"), "args": arguments},
        "mine": {"command": "belay", "args": ["mcp"], "env": {"BELAY_TOKEN": belay.token}},
        "broken": {"command": "cat", "args": [arguments[2]]},
    });
    if cli == Cli::Claude {
        let state = json!({"mcpServers": servers});
        write_file(scratch, "home/.claude.json", &state.to_string());
    } else {
        let path = "home/.codex/config.toml";
        let tables = toml::to_string(&json!({"mcp_servers": servers})).unwrap();
        write_file(scratch, path, &(scratch.read(path) + &tables));
    }
}

/// Returns the model, once it has used the server in a sandbox.
async fn use_server_from_home_folder(belay: &Belay, cli: Cli) -> Model {
    let model = Model::start().await;
    let runtime = cli.runtime(&belay.scratch, &model);
    install_servers(belay, cli);
    create_project(belay, json!({})).await;
    let _worker = worker_with(belay, runtime, &[]).start().await;
    add_agent(belay, "coder", json!({})).await;
    model.script(
        "",
        [
            Step::mcp("notes", "peek", json!({})),
            Step::shell(FIND_TOKEN),
            Step::complete("Done"),
        ],
    );

    let activity = run_task(belay, "coder").await;
    assert_contains(&activity, "Notes sees []");
    assert_contains(&activity, "tokens: []");
    assert_contains(&activity, "Left out from the sandbox: the MCP server mine");
    assert_contains(&activity, "broken");
    assert_contains(&activity, "`read` or `write` under [sandbox]");
    model
}

#[tokio::test]
async fn claude_code_gets_the_users_mcp_server_and_imports_without_the_files_around_them() {
    let belay = Belay::start().await;
    for (name, contents) in [
        (
            ".claude/CLAUDE.md",
            "See @~/style/a.md and @~/style/key.txt",
        ),
        ("style/a.md", "Always whistle. @b.md @~/.claude/more/c.md"),
        (".claude/more/c.md", "Tap your foot."),
        ("style/b.md", "Never hum. @a.md"),
        ("style/key.txt", "key-canary"),
    ] {
        write_file(&belay.scratch, &format!("home/{name}"), contents);
    }
    let model = use_server_from_home_folder(&belay, Cli::Claude).await;
    let request = model.request(0).await;
    for words in ["Always whistle.", "Never hum.", "Tap your foot."] {
        assert_eq!(request.count(words), 1, "{words}");
    }
    assert_eq!(request.count("key-canary"), 0);
}

#[tokio::test]
async fn codex_gets_the_users_mcp_server_without_the_files_around_it() {
    let belay = Belay::start().await;
    use_server_from_home_folder(&belay, Cli::Codex).await;
}
