//! Who gets a tunnel, and for how long.

use super::*;

#[tokio::test]
async fn only_a_person_who_may_direct_the_agent_gets_a_tunnel_and_keeps_it() {
    let belay = Belay::start().await;
    belay.scripted_agent("coder", PAUSING_AGENT).await;
    belay.create_task("Work", "coder").await;
    let (agent, _) = belay.next_paused_run().await;
    let alice = belay.add_member("alice").await;
    let admin = belay.add_member_as("root", "admin").await;
    let share_with = async |names: Value| {
        belay
            .patch("/agents/coder", json!({ "shared_with": names }))
            .await
    };

    open_tunnel(&agent, json!({}))
        .await
        .expect_error("wrong_caller");
    for person in [&alice, &admin] {
        assert_eq!(person.get("/tasks/T1").await["can_open_tunnel"], false);
        for fields in [json!({}), json!({ "port": 80 })] {
            let refusal = open_tunnel(person, fields).await.expect_error("forbidden");
            assert_contains(&refusal, "coder is private to owner");
        }
    }
    assert!(
        belay
            .list("/audit?type=pm.task.tunnel_opened")
            .await
            .is_empty()
    );

    // The process ends although it ignores SIGHUP, and although its input is backed up.
    share_with(json!(["alice"])).await;
    assert_eq!(alice.get("/tasks/T1").await["can_open_tunnel"], true);
    let (client, pid) = start_sleeper(&belay, &alice).await;
    let (owners_client, owners_pid) = start_sleeper(&belay, &belay).await;
    let flooded = json!({ "command": ["bash", "-c", "echo $$ started; exec sleep 6000"] });
    let mut flooded = Socket::connect(&alice, &open_tunnel(&alice, flooded).await.ok()).await;
    let started = flooded.read_until(" started").await;
    let flooded_pid = started.split(' ').next().unwrap().parse().unwrap();
    let chunk = "x".repeat(128 * KIB);
    let is_taken = async |socket: &mut Socket| {
        let sending = socket.type_keys(&chunk);
        tokio::time::timeout(std::time::Duration::from_millis(300), sending)
            .await
            .is_ok()
    };
    while is_taken(&mut flooded).await {}
    share_with(json!([])).await;
    assert_contains(
        &client.finish().await.failed(),
        "The tunnel is closed: coder is private",
    );
    eventually("her commands to end", || {
        !is_alive(pid) && !is_alive(flooded_pid)
    })
    .await;
    assert!(is_alive(owners_pid));
    drop(owners_client);

    let token = belay.post("/tokens", json!({ "name": "laptop" })).await;
    let (client, pid) = start_sleeper(&belay, &belay.with_token(&text(&token["token"]))).await;
    belay
        .delete(&format!("/tokens/{}", text(&token["id"])))
        .await;
    assert_contains(&client.finish().await.failed(), "may have been revoked");
    eventually("the revoked token's command to end", || !is_alive(pid)).await;

    // Taking the task from its agent does not give access to that agent's worker.
    admin
        .post("/tasks/T1/assign", json!({ "assignee": "root" }))
        .await;
    open_tunnel(&admin, json!({}))
        .await
        .expect_error("forbidden");
}

#[tokio::test]
async fn a_websocket_needs_the_token_that_opened_its_tunnel_and_the_consoles_origin() {
    let (belay, _worker) = start_with_completed_task().await;
    belay
        .patch("/agents/coder", json!({ "shared": true }))
        .await;
    let alice = belay.add_member("alice").await;
    let tunnel = open_tunnel(&belay, json!({ "command": ["cat", "result.txt"] }))
        .await
        .ok();

    let anonymous = Socket::connect_from(&belay.with_token(""), &tunnel, &belay.url).await;
    assert_eq!(anonymous.err(), Some(401));
    let other_port = Socket::connect_from(&belay, &tunnel, "http://127.0.0.1:5173").await;
    assert_eq!(other_port.err(), Some(403));
    assert_eq!(
        Socket::connect(&alice, &tunnel).await.notice().await["code"],
        "not_found"
    );
    let path = format!("/tunnels/{}", text(&tunnel["id"]));
    let plain = belay.call("GET", &path, Value::Null).await;
    assert_contains(&plain.expect_error("invalid_input"), "`Upgrade`");

    let mut socket = Socket::connect(&belay, &tunnel).await;
    socket.read_until("made").await;
    assert_eq!(socket.notice().await["exit_code"], 0);
    assert_eq!(
        Socket::connect(&belay, &tunnel).await.notice().await["code"],
        "not_found"
    );
}
