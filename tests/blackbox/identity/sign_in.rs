//! Passwords, browser sessions, one-time links, personal tokens and account recovery.

use super::run_on_data_folder;
use crate::support::*;

async fn alice_in_a_browser(belay: &Belay) -> Browser {
    belay.add_member("alice").await;
    let mut browser = Browser::new(belay);
    browser.sign_in("alice", PASSWORD).await.ok();
    browser
}

#[tokio::test]
async fn a_session_cookie_survives_a_restart_and_ends_at_sign_out() {
    let belay = Belay::start().await;
    belay.add_member("alice").await;
    let mut browser = Browser::new(&belay);
    browser.get("/me").await.expect_error("unauthenticated");
    let unknown = browser
        .sign_in("nobody", PASSWORD)
        .await
        .expect_error("wrong_password");
    assert_eq!(
        browser
            .sign_in("alice", "not the password")
            .await
            .expect_error("wrong_password"),
        unknown
    );

    let reply = browser.sign_in("Alice", PASSWORD).await;
    let cookie = reply.headers["set-cookie"].to_str().unwrap().to_owned();
    assert!(
        cookie.contains("HttpOnly")
            && cookie.contains("SameSite=Strict")
            && !cookie.contains("Secure"),
        "{cookie}"
    );
    assert_eq!(
        reply.ok(),
        json!({ "name": "alice", "organization": "default", "token": null })
    );

    belay.restart().await;
    assert_eq!(
        browser
            .send("POST", "/tasks", json!({ "title": "Mine" }))
            .await
            .ok()["creator"],
        "alice"
    );
    let stream = browser
        .request("GET", "/events")
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap();
    let copied = browser.clone();
    browser.send("POST", "/sign-out", json!({})).await.ok();
    assert!(
        with_timeout("the stream to end", stream.text())
            .await
            .unwrap()
            .contains("stream.ready")
    );
    assert!(browser.cookie.ends_with('='), "{}", browser.cookie);
    copied.get("/me").await.expect_error("unauthenticated");

    let behind_tls = browser
        .request("POST", "/sign-in")
        .header("X-Forwarded-Proto", "https");
    let reply =
        Reply::send(behind_tls.json(&json!({ "name": "alice", "password": PASSWORD }))).await;
    assert!(
        reply.headers["set-cookie"]
            .to_str()
            .unwrap()
            .ends_with("; Secure")
    );
}

#[tokio::test]
async fn another_sites_page_can_neither_use_a_session_nor_open_one() {
    let belay = Belay::start().await;
    let browser = alice_in_a_browser(&belay).await;
    for (header, value) in [
        ("Origin", "http://elsewhere.example"),
        ("Origin", "http://belay.lan:3000"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
    ] {
        let forged = browser
            .request("POST", "/tasks")
            .header(header, value)
            .body(r#"{"title":"Forged"}"#);
        Reply::send(forged).await.expect_error("cross_site");
        let sign_in = Browser::new(&belay)
            .request("POST", "/sign-in")
            .header(header, value);
        Reply::send(sign_in.json(&json!({ "name": "alice", "password": PASSWORD })))
            .await
            .expect_error("cross_site");
    }
    assert_eq!(belay.list("/tasks").await, [] as [Value; 0]);

    let proxied = browser
        .request("POST", "/tasks")
        .header("Origin", "http://front.lan");
    Reply::send(
        proxied
            .header("X-Forwarded-Host", "front.lan")
            .json(&json!({ "title": "Real" })),
    )
    .await
    .ok();
}

#[tokio::test]
async fn password_guessing_is_throttled_across_a_restart_and_under_concurrency() {
    let belay = Belay::start().await;
    let signed_in = alice_in_a_browser(&belay).await;
    belay.add_member("bob").await;
    let guess = async |_| {
        Browser::new(&belay)
            .sign_in("alice", "a wrong guess")
            .await
            .body["code"]
            .clone()
    };
    let codes = futures_util::future::join_all((0..12).map(guess)).await;
    assert_eq!(
        codes
            .iter()
            .filter(|code| *code == "wrong_password")
            .count(),
        5,
        "{codes:?}"
    );

    belay.restart().await;
    Browser::new(&belay)
        .sign_in("ALICE", PASSWORD)
        .await
        .expect_error("throttled");
    Browser::new(&belay).sign_in("bob", PASSWORD).await.ok();
    signed_in.get("/me").await.ok();
}

#[tokio::test]
async fn a_new_password_needs_the_old_one_and_ends_the_other_sessions() {
    let belay = Belay::start().await;
    let mut here = alice_in_a_browser(&belay).await;
    let mut there = Browser::new(&belay);
    there.sign_in("alice", PASSWORD).await.ok();

    let change = |new, current| json!({ "password": new, "current_password": current });
    here.send("PUT", "/account/password", change("short", Some(PASSWORD)))
        .await
        .expect_error("invalid_input");
    here.send("PUT", "/account/password", change("a new password", None))
        .await
        .expect_error("invalid_input");
    here.send(
        "PUT",
        "/account/password",
        change("a new password", Some("wrong")),
    )
    .await
    .expect_error("wrong_password");
    for _retry in 0..2 {
        let request = here
            .request("PUT", "/account/password")
            .header("Idempotency-Key", "change");
        Reply::send(request.json(&change("a new password", Some(PASSWORD))))
            .await
            .ok();
    }
    here.get("/me").await.ok();
    there.get("/me").await.expect_error("unauthenticated");
    there
        .sign_in("alice", PASSWORD)
        .await
        .expect_error("wrong_password");
    there.sign_in("alice", "a new password").await.ok();
}

#[tokio::test]
async fn each_belay_up_prints_a_fresh_link_that_works_once() {
    let belay = Belay::start().await;
    let older = run_on_data_folder(&belay, &["up", "--no-browser"]).await;
    let newer = run_on_data_folder(&belay, &["up", "--no-browser"]).await;
    assert!(text(&newer["link"]).starts_with(&belay.url));

    let mut browser = Browser::new(&belay);
    browser
        .open_link(&older["link"])
        .await
        .expect_error("unauthenticated");
    assert_eq!(
        browser.open_link(&newer["link"]).await.ok()["name"],
        "owner"
    );
    assert_eq!(browser.get("/me").await.ok()["role"], "owner");
    Browser::new(&belay)
        .open_link(&newer["link"])
        .await
        .expect_error("token_spent");
}

#[tokio::test]
async fn the_operator_recovers_a_locked_out_owner_from_the_data_folder() {
    let belay = Belay::start().await;
    belay
        .put("/account/password", json!({ "password": "soon forgotten" }))
        .await;
    let mut stolen = Browser::new(&belay);
    stolen.sign_in("owner", "soon forgotten").await.ok();
    let mut browser = Browser::new(&belay);
    for _ in 0..5 {
        browser
            .sign_in("owner", "was it this")
            .await
            .expect_error("wrong_password");
    }

    belay.kill();
    let recovered = run_on_data_folder(&belay, &["recover"]).await;
    belay.restart().await;
    stolen.get("/me").await.expect_error("unauthenticated");
    belay
        .call("GET", "/me", Value::Null)
        .await
        .expect_error("unauthenticated");
    assert_eq!(
        run_on_data_folder(&belay, &["whoami"]).await["role"],
        "owner"
    );

    browser.open_link(&recovered["link"]).await.ok();
    browser
        .send(
            "PUT",
            "/account/password",
            json!({ "password": "written down" }),
        )
        .await
        .ok();
    Browser::new(&belay)
        .sign_in("owner", "written down")
        .await
        .ok();
}

#[tokio::test]
async fn a_session_switches_between_organizations_and_a_token_stays_in_its_own() {
    let belay = Belay::start().await;
    let acme = belay.create_organization("acme").await;
    belay.create_organization("other").await;
    let mut browser = alice_in_a_browser(&belay).await;
    let alice_at_acme = acme.add_member_as("alice", "admin").await;
    belay.post("/tasks", json!({ "title": "At home" })).await;

    let to = |organization| json!({ "organization": organization });
    assert_eq!(
        browser.get("/account").await.ok()["organizations"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    browser
        .send("POST", "/account/switch", to("other"))
        .await
        .expect_error("not_found");
    browser
        .send("POST", "/account/switch", to("acme"))
        .await
        .ok();
    assert_eq!(browser.get("/me").await.ok()["role"], "admin");
    browser.get("/tasks/T1").await.expect_error("not_found");

    alice_at_acme
        .call("POST", "/account/switch", to("default"))
        .await
        .expect_error("wrong_caller");
    let only = json!([{ "name": "acme", "role": "admin", "current": true }]);
    assert_eq!(alice_at_acme.get("/account").await["organizations"], only);
    acme.call(
        "PUT",
        "/account/password",
        json!({ "password": "a way across" }),
    )
    .await
    .expect_error("forbidden");
    acme.call("POST", "/organizations", json!({ "name": "more" }))
        .await
        .expect_error("forbidden");

    acme.delete("/members/alice").await;
    browser.get("/me").await.expect_error("unauthenticated");
    assert_eq!(
        browser.sign_in("alice", PASSWORD).await.ok()["organization"],
        "default"
    );
}

#[tokio::test]
async fn a_personal_token_works_until_it_is_revoked_or_expires() {
    let belay = Belay::start().await;
    let alice = belay.add_member("alice").await;
    let issued = belay
        .cli(&["token", "create", "ci", "--expires-in", "90d", "--json"])
        .await
        .json();
    let ci = belay.with_token(&text(&issued["token"]));
    assert_eq!(
        ci.post("/tokens", json!({ "name": "forever" })).await["expires_at"],
        issued["expires_at"]
    );
    let listed = Value::from(belay.list("/tokens").await).to_string();
    assert!(
        listed.contains(&text(&issued["id"])) && !listed.contains("belay_pat_"),
        "{listed}"
    );

    let mut stream = ci.events().await;
    alice
        .call(
            "DELETE",
            &format!("/tokens/{}", text(&issued["id"])),
            Value::Null,
        )
        .await
        .expect_error("not_found");
    belay
        .cli(&["token", "revoke", &text(&issued["id"])])
        .await
        .ok();
    assert_eq!(stream.next().await, None);
    ci.call("GET", "/me", Value::Null)
        .await
        .expect_error("unauthenticated");

    let short_lived = belay
        .post("/tokens", json!({ "name": "short", "ttl_seconds": 1 }))
        .await;
    wait_until_past(&short_lived["expires_at"]).await;
    let refusal = belay
        .with_token(&text(&short_lived["token"]))
        .call("GET", "/me", Value::Null)
        .await;
    assert!(refusal.expect_error("unauthenticated").contains("expired"));
}

#[tokio::test]
async fn the_command_line_sets_a_password_and_logs_in_with_it() {
    let belay = Belay::start().await;
    let run_with_input = async |command, lines| {
        let mut running = Running::start(command);
        running.write(lines).await;
        running.finish().await
    };
    run_with_input(belay.command(&["password"]), "the first one\n")
        .await
        .ok();
    run_with_input(
        belay.command(&["password"]),
        "the first one\nthe second one\n",
    )
    .await
    .ok();
    run_with_input(
        belay
            .scratch
            .belay(&["login", &belay.url, "--name", "owner"]),
        "the second one\n",
    )
    .await
    .ok();
    assert_eq!(
        run(belay.scratch.belay(&["whoami", "--json"])).await.json()["name"],
        "owner"
    );
}
