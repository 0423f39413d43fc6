//! Invitations, member roles, and removing a member.

use crate::support::*;

fn acceptance(invitation: &Value, name: &str) -> Value {
    json!({ "code": invitation["code"], "name": name, "password": PASSWORD, "token_name": "test" })
}

async fn accept(belay: &Belay, acceptance: Value) -> Reply {
    belay
        .with_token("")
        .call("POST", "/invitations/accept", acceptance)
        .await
}

#[tokio::test]
async fn an_invitation_admits_one_person_once() {
    let belay = Belay::start().await;
    let invitation = belay
        .cli(&["member", "invite", "for Alice", "--role", "admin", "--json"])
        .await
        .json();
    assert_eq!(
        text(&invitation["link"]),
        format!("/invitation#code={}", text(&invitation["code"]))
    );
    let guest = belay.with_token("");
    let preview = guest
        .post(
            "/invitations/preview",
            json!({ "code": invitation["code"] }),
        )
        .await;
    assert_eq!(
        [
            &preview["organization"],
            &preview["role"],
            &preview["inviter"]
        ],
        ["default", "admin", "owner"]
    );

    // A failed attempt does not use up the invitation.
    accept(&belay, acceptance(&invitation, "owner"))
        .await
        .expect_error("name_taken");
    accept(&belay, acceptance(&invitation, "two words"))
        .await
        .expect_error("invalid_input");
    accept(
        &belay,
        json!({ "code": invitation["code"], "name": "alice", "password": "x" }),
    )
    .await
    .expect_error("invalid_input");

    let with_key = |key| {
        let request = guest
            .request("POST", "/invitations/accept")
            .header("Idempotency-Key", key);
        Reply::send(request.json(&acceptance(&invitation, "alice")))
    };
    let joined = with_key("first").await.ok();
    assert_eq!(with_key("first").await.ok(), joined);
    with_key("second").await.expect_error("token_spent");
    accept(&belay, acceptance(&invitation, "bob"))
        .await
        .expect_error("token_spent");
    assert_eq!(
        belay.with_token(&text(&joined["token"])).get("/me").await["role"],
        "admin"
    );
    let listed = &belay.list("/invitations").await[0];
    assert_eq!(
        [&listed["state"], &listed["accepted_by"], &listed["note"]],
        ["accepted", "alice", "for Alice"]
    );
}

#[tokio::test]
async fn only_one_of_several_concurrent_acceptances_succeeds() {
    let belay = Belay::start().await;
    let invitation = belay.post("/invitations", json!({})).await;
    let attempts = (0..4).map(|n| accept(&belay, acceptance(&invitation, &format!("person{n}"))));
    let mut statuses: Vec<_> = futures_util::future::join_all(attempts)
        .await
        .iter()
        .map(|reply| reply.status)
        .collect();
    statuses.sort();
    assert_eq!(statuses, [200, 410, 410, 410]);
    assert_eq!(belay.list("/members").await.len(), 2);
}

#[tokio::test]
async fn an_invitation_ends_when_it_expires_or_is_revoked_or_its_inviter_is_demoted() {
    let belay = Belay::start().await;
    let expired = belay
        .post("/invitations", json!({ "ttl_seconds": 1 }))
        .await;
    let revoked = belay.post("/invitations", json!({})).await;
    belay
        .cli(&["invitation", "revoke", &text(&revoked["id"])])
        .await
        .ok();
    let orphaned = belay
        .add_member_as("alice", "admin")
        .await
        .post("/invitations", json!({ "role": "admin" }))
        .await;
    belay.cli(&["member", "role", "alice", "member"]).await.ok();
    wait_until_past(&expired["expires_at"]).await;

    let listed = belay.list("/invitations").await;
    for (invitation, state) in [
        (expired, "expired"),
        (revoked, "revoked"),
        (orphaned, "revoked"),
    ] {
        assert!(
            accept(&belay, acceptance(&invitation, "bob"))
                .await
                .expect_error("token_spent")
                .contains(state)
        );
        assert_eq!(
            listed
                .iter()
                .find(|entry| entry["id"] == invitation["id"])
                .unwrap()["state"],
            state
        );
    }
}

#[tokio::test]
async fn nobody_acts_above_their_role_and_the_last_owner_cannot_be_removed() {
    let belay = Belay::start().await;
    let admin = belay.add_member_as("alice", "admin").await;
    let member = belay.add_member("bob").await;
    let role = |role| json!({ "role": role });
    member
        .call("POST", "/invitations", json!({}))
        .await
        .expect_error("forbidden");
    member
        .call("PATCH", "/members/bob", role("admin"))
        .await
        .expect_error("forbidden");
    member
        .call("DELETE", "/members/alice", Value::Null)
        .await
        .expect_error("forbidden");
    admin
        .call("POST", "/invitations", role("owner"))
        .await
        .expect_error("forbidden");
    admin
        .call("PATCH", "/members/alice", role("owner"))
        .await
        .expect_error("forbidden");
    admin
        .call("PATCH", "/members/owner", role("member"))
        .await
        .expect_error("forbidden");
    admin
        .call("DELETE", "/members/owner", Value::Null)
        .await
        .expect_error("forbidden");
    admin
        .call("POST", "/organizations", json!({ "name": "mine" }))
        .await
        .expect_error("forbidden");
    let offered = |entry: &Value| json!([entry["name"], entry["roles"], entry["removable"]]);
    let seen: Value = admin.list("/members").await.iter().map(offered).collect();
    assert_eq!(
        seen,
        json!([
            ["alice", ["member"], true],
            ["bob", ["admin"], true],
            ["owner", [], false]
        ])
    );

    belay
        .call("PATCH", "/members/owner", role("admin"))
        .await
        .expect_error("last_owner");
    belay
        .call("DELETE", "/members/owner", Value::Null)
        .await
        .expect_error("last_owner");
    belay.patch("/members/alice", role("owner")).await;
    belay.delete("/members/owner").await;
    admin
        .call("DELETE", "/members/alice", Value::Null)
        .await
        .expect_error("last_owner");
    member.delete("/members/bob").await;
    assert_eq!(admin.list("/members").await.len(), 1);
}

#[tokio::test]
async fn removing_a_member_ends_their_access_and_strands_no_work() {
    let belay = Belay::start().await;
    let alice = belay.add_member_as("alice", "admin").await;
    let script = r#"gate working "$BELAY_TOKEN""#;
    let _shared = belay.worker("shared").script("coder", script).start().await;
    belay
        .patch("/workers/shared", json!({ "shared": true }))
        .await;
    let _own = belay.worker("laptop").owner(&alice).start().await;
    alice.create_agent("coder", "shared", "coder").await;
    alice
        .patch("/agents/coder", json!({ "shared": true }))
        .await;
    alice
        .post("/projects", json!({ "name": "hers", "private": true }))
        .await;
    alice
        .post("/channels", json!({ "name": "talk", "members": ["owner"] }))
        .await;
    let assigned = belay.create_task("For Alice", "alice").await;
    let _running = alice.create_task("For her agent", "coder").await;
    let her_run = belay.with_token(&belay.gate("working").reached().await);
    let invitation = alice.post("/invitations", json!({})).await;
    let mut stream = alice.events().await;

    belay.cli(&["member", "remove", "alice"]).await.ok();
    while let Some(event) = stream.next().await {
        assert!(!text(&event["type"]).starts_with("identity."), "{event}");
    }
    alice
        .call("GET", "/me", Value::Null)
        .await
        .expect_error("unauthenticated");
    her_run
        .call("GET", "/me", Value::Null)
        .await
        .expect_error("unauthenticated");
    accept(&belay, acceptance(&invitation, "alice"))
        .await
        .expect_error("token_spent");
    let sign_in = json!({ "name": "alice", "password": PASSWORD });
    belay
        .with_token("")
        .call("POST", "/sign-in", sign_in)
        .await
        .expect_error("wrong_password");

    assert_eq!(
        belay.get(&format!("/tasks/{assigned}")).await["assignee"],
        Value::Null
    );
    assert_eq!(
        belay.get("/projects/hers").await["members"],
        json!(["owner"])
    );
    assert_eq!(belay.get("/workers/laptop").await["status"], "revoked");
    belay.wait_for_agent_state("coder", "stopped").await;
    belay
        .call("POST", "/agents/coder/start", Value::Null)
        .await
        .expect_error("conflict");
    assert_eq!(
        belay.patch("/agents/coder", json!({})).await["owner"],
        "owner"
    );
    belay.post("/agents/coder/start", Value::Null).await;

    // The name can be reused, and gives no access to the removed member's resources.
    belay
        .add_member("alice")
        .await
        .call("GET", "/projects/hers", Value::Null)
        .await
        .expect_error("not_found");
}
