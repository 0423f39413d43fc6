//! Accounts, members, projects and conversations.

use super::bench::TEAM_SIZE;
use super::*;

pub async fn measure(bench: &Bench) {
    let member = members(bench).await;
    sessions(bench, &member).await;
    conversations(bench, &member).await;
    projects(bench).await;

    bench.add_backlog(json!({ "assignee": "ann" })).await;
    bench
        .measure("remove_member: with many tasks", json!({ "member": "ann" }))
        .await;
}

/// Returns a client of the new member `ann`.
async fn members(bench: &Bench) -> Api {
    let unused = bench
        .measure("create_invitation", json!({ "note": text_of(64) }))
        .await;
    bench
        .measure("revoke_invitation", json!({ "invitation": unused["id"] }))
        .await;
    let code = bench.post("/invitations", json!({})).await["code"].clone();
    let guest = bench.with_token("");
    bench
        .measure_as(&guest, "preview_invitation", json!({ "code": code }))
        .await;
    let acceptance =
        json!({ "code": code, "name": "ann", "password": PASSWORD, "token_name": "bench" });
    let accepted = bench
        .measure_as(&guest, "accept_invitation", acceptance)
        .await;
    bench
        .measure("set_role", json!({ "member": "ann", "role": "admin" }))
        .await;
    bench
        .measure("create_organization", json!({ "name": "other" }))
        .await;
    let token = bench
        .measure("create_token", json!({ "name": "spare" }))
        .await;
    bench
        .measure("revoke_token", json!({ "token": token["id"] }))
        .await;
    bench.with_token(&text(&accepted["token"]))
}

async fn sessions(bench: &Bench, member: &Api) {
    let passwords = json!({ "password": PASSWORD, "current_password": PASSWORD });
    bench.measure_as(member, "set_password", passwords).await;
    let mut browser = Browser::new(bench);
    bench
        .measure_reply("sign_in", browser.sign_in("ann", PASSWORD))
        .await;
    let switch = browser.send(
        "POST",
        "/account/switch",
        json!({ "organization": "default" }),
    );
    bench.measure_reply("switch_organization", switch).await;
    bench
        .measure_reply("sign_out", browser.send("POST", "/sign-out", json!({})))
        .await;

    bench.add_member("locked-out").await;
    let folder = bench.data_dir.to_str().unwrap();
    let recover = bench
        .scratch
        .belay(&["recover", "locked-out", "--json", "--data-dir", folder]);
    let link = run(recover).await.json()["link"].clone();
    bench
        .measure_reply("sign_in_by_link", browser.open_link(&link))
        .await;
}

async fn conversations(bench: &Bench, member: &Api) {
    let channel = json!({ "name": "hall", "topic": title(), "private": true, "members": names("crew", TEAM_SIZE) });
    bench.measure("create_channel", channel).await;
    let busy_in_hall = json!({ "conversation": "hall", "member": "busy" });
    bench
        .measure("add_channel_member", busy_in_hall.clone())
        .await;
    bench
        .measure(
            "set_conversation_project",
            json!({ "conversation": "hall", "project": "" }),
        )
        .await;
    bench
        .measure(
            "follow",
            json!({ "conversation": "hall", "following": true }),
        )
        .await;
    bench.measure("open_dm", json!({ "with": "busy" })).await;

    let mentions = format!("@{} ", names("crew", 50).join(" @"));
    let body = format!("{mentions}{}", text_of(256 * KIB - mentions.len()));
    let message = json!({ "conversation": "hall", "body": body });
    bench.measure("preview_message", message.clone()).await;
    bench
        .measure("post_message: 256 KiB for 50 agents", message)
        .await;
    let unknown = format!("@{}", names("nobody", 50).join(" @"));
    bench
        .measure(
            "post_message: 50 unknown names",
            json!({ "conversation": "hall", "body": unknown }),
        )
        .await;
    let alert = json!({ "conversation": "alerts", "body": "@busy One more" });
    bench
        .measure("post_message: behind many unread", alert)
        .await;

    bench.post("/channels", json!({ "name": "lobby" })).await;
    let early = send_message(bench, "lobby", &format!("@busy {}", text_of(255 * KIB))).await;
    bench
        .measure("deliver_now", json!({ "message": early["id"] }))
        .await;
    bench.add_messages(bench, "hall", "@busy News").await;
    bench
        .measure("remove_channel_member: with many unread", busy_in_hall)
        .await;

    bench.add_messages(member, "alerts", "@owner Look").await;
    bench
        .measure(
            "mark_read: many mentions",
            json!({ "conversation": "alerts" }),
        )
        .await;
}

async fn projects(bench: &Bench) {
    let project = json!({ "name": "vault", "description": long_text(), "private": true, "members": names("crew", TEAM_SIZE) });
    bench.measure("create_project", project).await;
    let busy_in_vault = json!({ "project": "vault", "member": "busy" });
    bench
        .measure("add_project_member", busy_in_vault.clone())
        .await;
    bench
        .add_backlog(json!({ "project": "vault", "assignee": "busy" }))
        .await;
    let settings = json!({ "project": "vault", "check": text_of(16 * KIB), "protected_paths": names("path", 200) });
    bench
        .measure("update_project: with many tasks", settings)
        .await;
    bench
        .measure("remove_project_member: with many tasks", busy_in_vault)
        .await;
}
