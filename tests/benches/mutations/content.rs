//! Files, notes, skills, roles, secrets and approval rules.

use super::*;

pub async fn measure(bench: &Bench) {
    files(bench).await;
    notes(bench).await;
    skills_and_roles(bench).await;

    bench
        .measure(
            "set_secret",
            json!({ "secret": "key", "value": text_of(16 * KIB) }),
        )
        .await;
    bench
        .measure("delete_secret", json!({ "secret": "key" }))
        .await;
    let pattern = text_of(16 * KIB);
    bench
        .measure("create_global_rule", json!({ "pattern": pattern }))
        .await;
    let rule = bench
        .measure(
            "create_rule",
            json!({ "project": "default", "pattern": pattern }),
        )
        .await;
    bench
        .measure(
            "update_rule",
            json!({ "rule": rule["id"], "pattern": pattern }),
        )
        .await;
    bench
        .measure("delete_rule", json!({ "rule": rule["id"] }))
        .await;
}

/// A file's bytes never pass through the writer, so these are small.
async fn files(bench: &Bench) {
    let upload = bench
        .request("POST", "/files?name=data.txt")
        .body(long_text());
    let file = bench
        .measure_reply("create_file", Reply::send(upload))
        .await["id"]
        .clone();
    bench
        .measure(
            "upload_file",
            json!({ "name": "notes.txt", "text": long_text() }),
        )
        .await;
    bench
        .measure("download_file", json!({ "file": file }))
        .await;
    bench
        .measure(
            "attach_file",
            json!({ "file": file, "conversation": "alerts", "body": long_text() }),
        )
        .await;
    bench.measure("delete_file", json!({ "file": file })).await;

    let transfer = json!({ "name": "data.bin", "size": 2 });
    let id = text(&bench.measure("create_transfer", transfer.clone()).await["id"]);
    let write = bench
        .request("PUT", &format!("/transfers/{id}/content?offset=0"))
        .body("ab");
    bench
        .measure_reply("write_transfer", Reply::send(write))
        .await;
    let unused = bench.post("/transfers", transfer).await;
    bench
        .measure("cancel_transfer", json!({ "transfer": unused["id"] }))
        .await;
}

async fn notes(bench: &Bench) {
    let others =
        (0..999).map(|number| json!({ "agent": "busy", "text": format!("Fact {number}") }));
    crate::client::Client::from_api(bench)
        .post_all("/notes", others)
        .await;
    let note = bench
        .measure(
            "remember",
            json!({ "agent": "busy", "text": text_of(4 * KIB) }),
        )
        .await["key"]
        .clone();
    bench
        .measure(
            "revise_note",
            json!({ "note": note, "text": text_of(4 * KIB - 1) }),
        )
        .await;
    for operation in ["share_note", "forget_note", "roll_back_note"] {
        bench.measure(operation, json!({ "note": note })).await;
    }
    let task = bench.create_task("Learn", "busy").await;
    send_message(bench, &task, "Use tabs.").await;
    bench.measure("reflect", json!({ "agent": "busy" })).await;
}

async fn skills_and_roles(bench: &Bench) {
    let manifest = json!({ "path": "SKILL.md", "content": "---\ndescription: Large\n---\n" });
    let others = names("file", 99)
        .into_iter()
        .map(|path| json!({ "path": path, "content": text_of(5 * KIB) }));
    let files: Vec<_> = others.chain([manifest]).collect();
    bench
        .measure("set_skill", json!({ "skill": "large", "files": files }))
        .await;
    bench
        .measure("delete_skill", json!({ "skill": "large" }))
        .await;

    let skills = names("skill", 50);
    for name in &skills {
        bench
            .create_skill(name, "A skill", &text_of(20 * KIB))
            .await;
    }
    let fields = json!({ "instructions": long_text(), "skills": skills });
    bench
        .measure(
            "create_role",
            merge_json(json!({ "name": "large" }), fields.clone()),
        )
        .await;
    bench
        .measure(
            "update_role",
            merge_json(json!({ "role": "large" }), fields),
        )
        .await;
    bench
        .measure("delete_role", json!({ "role": "large" }))
        .await;
}
