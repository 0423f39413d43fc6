//! Finding and reading what the real CLIs did on a task: search, `task logs`, `task export`, and the
//! figures for each model.

use super::*;

async fn find_tasks(caller: &Api, words: &str) -> Vec<[String; 2]> {
    let hits = caller.list(&format!("/search?kind=task&q={words}")).await;
    hits.iter()
        .map(|hit| [text(&hit["name"]), text(&hit["snippet"])])
        .collect()
}

#[tokio::test]
async fn a_merged_task_is_found_by_its_files_and_commands_and_reads_as_a_transcript() {
    let shop = ShopFixture::start().await;
    let model = Model::start().await;
    let _worker = shop.cli_agent("coder", Cli::Claude, &model).await;
    let outsider = shop.add_member("outsider").await;
    shop.create_project(json!({ "private": true, "members": ["coder"] }))
        .await;
    let subagent = json!({
        "description": "Look", "prompt": "Look around", "subagent_type": "general-purpose",
        "run_in_background": false,
    });
    model.script(
        "",
        [
            Step::shell("mkdir cart; seq 101 130 | tee cart/prices.tx$(echo t)"),
            Step::tool("Agent", subagent),
            Step::shell("wc --lines notes.txt"),
            Step::say("One line."),
            Step::shell("printf '%s\\n' '```' '# Not a heading'"),
            Step::belay("list_agents", json!({})),
            Step::complete("Added <b>prices</b>"),
            Step::say("Done."),
        ],
    );
    let description = json!({ "description": "Prices first.\n```\nleft open" });
    let key = shop.create_coder_task(description).await;
    shop.completed(&key).await;
    shop.land(&key).await;

    // Only the diff has this path.
    let by_file = find_tasks(&shop, "cart/prices.txt").await;
    assert_eq!(by_file, [["T1", "cart/prices.txt"]]);
    let by_command = find_tasks(&shop, "wc --lines").await;
    assert_eq!(by_command, [["T1", "wc --lines notes.txt"]]);
    assert!(find_tasks(&outsider, "cart/prices.txt").await.is_empty());
    let edit = json!({ "title": "Another title" });
    shop.patch("/tasks/T1", edit).await;
    assert_eq!(find_tasks(&shop, "wc --lines").await, by_command);

    let logs = shop.cli(&["task", "logs", &key]).await.ok();
    assert_contains(&logs, "[subagent] > Bash wc --lines notes.txt");
    assert_contains(&logs, "\n> Bash printf");
    assert_contains(&logs, "T1 is checking");
    assert_contains(&logs, "… 20 more lines");
    let full = shop.cli(&["task", "logs", &key, "--full"]).await.ok();
    assert_contains(&full, "  129\n  130\n");
    assert_contains(&full, "subagent_type: general-purpose");

    let file = shop.scratch.path("T1.md");
    shop.cli(&["task", "export", &key, "-o", file.to_str().unwrap()])
        .await
        .ok();
    let transcript = shop.scratch.read("T1.md");
    assert_eq!(
        shop.cli(&["task", "export", &key]).await.ok().trim(),
        transcript.trim()
    );
    let mut rest = transcript.as_str();
    for part in [
        "# T1: Another title\n",
        "- **State:** merged\n",
        "## Description\n\n> Prices first.\n> ```\n> left open\n",
        "## Summary\n\n> Added &lt;b>prices&lt;/b>\n",
        "### Run 1: coder\n",
        "**Bash** (subagent)\n\n```sh\nwc --lines notes.txt\n```\n\n```text\n1 notes.txt\n```",
        "````text\n```\n# Not a heading\n````",
        "**coder**:\n\n> Done.",
        "## Revisions",
        "+++ b/cart/prices.txt",
    ] {
        let found = rest.split_once(part);
        rest = found
            .unwrap_or_else(|| panic!("no `{part}` in order in:\n{transcript}"))
            .1;
    }
    for printed in [&logs, &full, &transcript] {
        assert_not_contains(printed, "{\"");
    }

    let cost = shop.get("/tasks/T1").await["usage"]["cost_usd"].clone();
    assert!(cost.as_f64() > Some(0.0));
    let report = shop.get("/report").await;
    assert_eq!(report["usage"]["cost_usd"], cost);
    for figures in [&report["agents"][0], &report["models"][0]] {
        assert!(figures["name"].is_string(), "{figures}");
        assert_eq!(
            [&figures["merged"], &figures["first_attempt_passes"]],
            [1, 1]
        );
        assert_eq!(figures["cost_per_merged_task_usd"], cost);
    }
    let report = outsider.get("/report").await;
    assert_eq!(report["usage"]["cost_usd"], 0.0);
    assert_eq!(report["models"], json!([]));
}
