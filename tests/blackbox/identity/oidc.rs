//! Signing in through a real OpenID Connect provider.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use reqwest::Url;

use super::run_on_data_folder;
use crate::support::*;

const PUBLIC_URL: &str = "https://belay.example.com";

async fn start_provider(belay: &Belay, port: &Port) -> Running {
    let mut node = belay.scratch.program("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/receivers/identity.js"));
    node.args([
        port.number.to_string(),
        format!("{PUBLIC_URL}/sign-in/oidc"),
    ]);
    let mut node = Running::start(node);
    node.wait_for_line("listening").await;
    node
}

fn configure(server: &mut Command, provider: &Port) {
    server.args([
        "--public-url",
        PUBLIC_URL,
        "--oidc-client-id",
        "belay",
        "--oidc-name",
        "Acme ID",
    ]);
    server.args(["--oidc-issuer", &format!("http://{}", provider.address())]);
    server.envs([
        ("BELAY_OIDC_CLIENT_SECRET", "dummy-secret"),
        ("BELAY_OIDC_JOIN_DOMAINS", "Acme.test,b.test"),
    ]);
}

async fn start_server(provider: &Port) -> Belay {
    Belay::start_with(|server, _| configure(server, provider)).await
}

/// Follows an authorization request through the provider's pages as `login`. Returns the body with
/// which the console would finish the sign-in.
async fn authorize(authorization: &Value, login: &str) -> Value {
    let mut url = Url::parse(&text(&authorization["url"])).unwrap();
    let mut cookies = BTreeMap::new();
    while !url.as_str().starts_with(PUBLIC_URL) {
        let jar: Vec<_> = cookies
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let login = url
            .path()
            .starts_with("/interaction/")
            .then_some(("login", login));
        let reply = Reply::send(
            http()
                .get(url.clone())
                .query(login.as_slice())
                .header("Cookie", jar.join("; ")),
        )
        .await;
        for cookie in reply.headers.get_all("set-cookie") {
            let (name, value) = cookie
                .to_str()
                .unwrap()
                .split(';')
                .next()
                .unwrap()
                .split_once('=')
                .unwrap();
            cookies.insert(name.to_owned(), value.to_owned());
        }
        let next = reply
            .headers
            .get("location")
            .unwrap_or_else(|| panic!("the provider stopped: {reply:?}"));
        url = url.join(next.to_str().unwrap()).unwrap();
    }
    let answer: BTreeMap<_, _> = url.query_pairs().into_owned().collect();
    assert!(answer.contains_key("code"), "{url}");
    json!({ "ticket": authorization["ticket"], "state": answer["state"], "code": answer["code"] })
}

impl Browser {
    async fn through_provider(&mut self, path: &str, body: Value, login: &str) -> Reply {
        let authorization = self.send("POST", path, body).await.ok();
        self.finish(authorize(&authorization, login).await).await
    }

    async fn sign_in_as(&mut self, login: &str) -> Reply {
        self.through_provider("/sign-in/oidc", json!({}), login)
            .await
    }

    async fn finish(&mut self, callback: Value) -> Reply {
        self.send("POST", "/sign-in/oidc/finish", callback).await
    }
}

#[tokio::test]
async fn people_join_by_their_domain_by_an_invitation_or_by_linking_and_never_by_a_name() {
    let port = Port::reserve();
    let belay = start_server(&port).await;
    let _provider = start_provider(&belay, &port).await;
    let mut browser = Browser::new(&belay);
    assert_eq!(
        browser.get("/sign-in/options").await.ok()["provider"],
        "Acme ID"
    );

    // By a domain. A subject with a new address is the same person, and the address's next owner
    // gets a new account.
    let joined = browser.sign_in_as("1 ada@acme.test").await.ok();
    assert_eq!(
        joined,
        json!({ "name": "ada", "organization": "default", "token": null })
    );
    assert_eq!(browser.get("/me").await.ok()["role"], "member");
    assert_eq!(
        browser.sign_in_as("1 lovelace@elsewhere.test").await.ok()["name"],
        "ada"
    );
    browser
        .send("DELETE", "/account/oidc", Value::Null)
        .await
        .expect_error("conflict");
    assert_eq!(
        browser.sign_in_as("2 ada@acme.test").await.ok()["name"],
        "ada-2"
    );
    assert_eq!(
        browser.sign_in_as("owner@acme.test").await.ok()["name"],
        "owner-2"
    );
    assert!(
        browser
            .sign_in_as("unverified@acme.test")
            .await
            .expect_error("forbidden")
            .contains("not verified")
    );
    assert!(
        browser
            .sign_in_as("eve@notacme.test")
            .await
            .expect_error("forbidden")
            .contains("invitation")
    );
    belay.delete("/members/ada").await;
    assert!(
        browser
            .sign_in_as("1 ada@acme.test")
            .await
            .expect_error("forbidden")
            .contains("was removed")
    );

    // By an invitation, which works once.
    let invited = json!({ "invitation": belay.post("/invitations", json!({ "role": "admin" })).await["code"] });
    let competing = authorize(
        &browser
            .send("POST", "/sign-in/oidc", invited.clone())
            .await
            .ok(),
        "eve@notacme.test",
    )
    .await;
    assert_eq!(
        browser
            .through_provider("/sign-in/oidc", invited, "1 a+b@elsewhere.test")
            .await
            .ok()["name"],
        "a-b"
    );
    browser.finish(competing).await.expect_error("token_spent");
    assert_eq!(browser.get("/me").await.ok()["role"], "admin");
    let invited = json!({ "invitation": belay.create_organization("other").await.post("/invitations", json!({})).await["code"] });
    let joined = browser
        .through_provider("/sign-in/oidc", invited, "1 a+b@elsewhere.test")
        .await
        .ok();
    assert_eq!([&joined["name"], &joined["organization"]], ["a-b", "other"]);

    // By linking, which only a browser session may do or undo.
    belay
        .add_member("bob")
        .await
        .call("POST", "/account/oidc", Value::Null)
        .await
        .expect_error("wrong_caller");
    browser.sign_in("bob", PASSWORD).await.ok();
    browser
        .through_provider("/account/oidc", json!({}), "2 ada@acme.test")
        .await
        .expect_error("conflict");
    browser
        .through_provider("/account/oidc", json!({}), "bob@home.test")
        .await
        .ok();
    assert_eq!(
        browser.get("/account").await.ok()["oidc_identity"],
        "bob@home.test"
    );
    assert_eq!(
        Browser::new(&belay).sign_in_as("bob@home.test").await.ok()["name"],
        "bob"
    );
    browser
        .send("DELETE", "/account/oidc", Value::Null)
        .await
        .ok();
    Browser::new(&belay)
        .sign_in_as("bob@home.test")
        .await
        .expect_error("forbidden");

    // Recovering an account removes its link, and cancels the authorization requests that its
    // sessions started.
    browser
        .through_provider("/account/oidc", json!({}), "bob@home.test")
        .await
        .ok();
    let pending = authorize(
        &browser.send("POST", "/account/oidc", json!({})).await.ok(),
        "bob@home.test",
    )
    .await;
    run_on_data_folder(&belay, &["recover", "bob"]).await;
    browser
        .finish(pending)
        .await
        .expect_error("unauthenticated");
    browser
        .sign_in_as("bob@home.test")
        .await
        .expect_error("forbidden");
}

#[tokio::test]
async fn an_authorization_works_once_only_for_the_browser_that_began_it_and_errors_name_their_cause()
 {
    let port = Port::reserve();
    let belay = start_server(&port).await;
    let mut browser = Browser::new(&belay);
    assert!(
        browser
            .send("POST", "/sign-in/oidc", json!({}))
            .await
            .expect_error("unavailable")
            .contains("Acme ID")
    );
    let _provider = start_provider(&belay, &port).await;
    let begin = async || belay.with_token("").post("/sign-in/oidc", json!({})).await;

    let mine = authorize(&begin().await, "ada@acme.test").await;
    let theirs = authorize(&begin().await, "eve@acme.test").await;
    for (field, value, cause) in [
        ("state", &theirs["state"], "did not start"),
        ("ticket", &json!("AAAA"), "did not start"),
        ("code", &theirs["code"], "invalid_grant"),
    ] {
        let mut mixed = mine.clone();
        mixed[field] = value.clone();
        let detail = browser.finish(mixed).await.expect_error("unauthenticated");
        assert!(detail.contains(cause), "{detail}");
    }
    let mut altered = begin().await;
    altered["url"] = text(&altered["url"]).replace("nonce=", "nonce=x").into();
    let detail = browser
        .finish(authorize(&altered, "ada@acme.test").await)
        .await
        .expect_error("unauthenticated");
    assert!(detail.contains("ID token is not valid"), "{detail}");
    assert_eq!(belay.list("/members").await.len(), 1);

    belay.restart().await;
    browser.finish(mine.clone()).await.ok();
    browser.finish(mine).await.expect_error("unauthenticated");

    belay
        .server
        .set_env("BELAY_OIDC_CLIENT_SECRET", "mistyped-secret");
    belay.restart().await;
    assert!(
        browser
            .sign_in_as("ada@acme.test")
            .await
            .expect_error("unauthenticated")
            .contains("invalid_client")
    );
    assert!(
        !belay.server.log().contains("-secret")
            && !any_file_contains(&belay.data_dir, "dummy-secret")
    );
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused_and_the_secret_is_never_shown() {
    let scratch = Scratch::new();
    let config = async |file: &str| {
        std::fs::write(scratch.path("server.toml"), file).unwrap();
        run(scratch.belay(&["config", "--data-dir", "."])).await
    };
    let table =
        "[oidc]\nissuer = 'https://id.example.com'\nclient_id = 'belay'\nclient_secret = 'hush'\n";
    let shown = config(&format!("public_url = '{PUBLIC_URL}'\n{table}"))
        .await
        .ok();
    assert!(
        shown.contains("\"https://id.example.com\"") && !shown.contains("hush"),
        "{shown}"
    );
    for (file, cause) in [
        (table, "`public_url`"),
        ("[oidc]\nclient_id = 'belay'", "`oidc.issuer`"),
        ("[oidc]\nissuer = 'http://id.example.com'", "only loopback"),
        ("[oidc]\njoin_domains = ['@example.com']", "not a domain"),
    ] {
        let detail = config(file).await.failed();
        assert!(detail.contains(cause), "{detail}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_sign_in_must_end_within_10_minutes() {
    let port = Port::reserve();
    let belay =
        FakeClockServer::start_with(FrozenClocks::WallClock, |server| configure(server, &port))
            .await;
    let _provider = start_provider(&belay, &port).await;
    let mut browser = Browser::new(&belay);
    let in_time = authorize(
        &browser.send("POST", "/sign-in/oidc", json!({})).await.ok(),
        "ada@acme.test",
    )
    .await;
    let late = authorize(
        &browser.send("POST", "/sign-in/oidc", json!({})).await.ok(),
        "ada@acme.test",
    )
    .await;
    belay.advance_to(599).await;
    browser.finish(in_time).await.ok();
    belay.advance_to(601).await;
    assert_contains(
        &browser.finish(late).await.expect_error("token_spent"),
        "10 minutes",
    );
}
