//! Which hosts a sandbox reaches, and how it reaches Belay.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use tokio::net::UdpSocket;

use super::stand_ins::*;
use crate::support::*;

#[tokio::test]
async fn a_run_and_a_check_reach_only_listed_hosts() {
    let belay = Belay::start().await;
    let listed = StandIn::start(OUTSIDE).await;
    let unlisted = StandIn::start(OUTSIDE).await;
    let private = StandIn::start("127.0.0.3:0").await;
    let host_port = StandIn::start("127.0.0.1:0").await;
    let by_name = host_port.address.replace("127.0.0.1", "localhost");
    let urls = [&listed, &unlisted, &private, &host_port].map(|server| server.url.as_str());
    let try_all = |path: &str| {
        format!(
            "for url in {} http://{by_name}; do
               fetch $url/{path}; fetch --noproxy '*' $url/{path}
               fetch --noproxy '' $url/{path}; fetch --noproxy '' --proxytunnel -i $url/{path}
             done",
            urls.join(" ")
        )
    };
    let allow_hosts = [
        &listed.address,
        &private.address,
        &host_port.address,
        &by_name,
    ];
    let check = with_fetch(&try_all("check"));
    create_project(&belay, json!({"allow_hosts": allow_hosts, "check": check})).await;
    let runtime = script_runtime(&format!("{}; touch change", try_all("run")), json!({}));
    let _worker = worker_with(&belay, runtime, &["*", "127.0.0.2"])
        .start()
        .await;
    add_agent(&belay, "confined", json!({})).await;
    add_agent(&belay, "free", json!({"permission": "all"})).await;

    let activity = run_task(&belay, "confined").await;
    assert_eq!(listed.targets(), [["/run"; 3], ["/check"; 3]].concat());
    for server in [&unlisted, &private, &host_port] {
        assert_eq!(server.targets(), [""; 0]);
    }
    assert_contains(
        &activity,
        &format!("The sandbox allowed {}.", listed.address),
    );
    let not_listed = "which is not in the project's allow_hosts";
    let status_line = format!("403 The sandbox blocked {}, {not_listed}", unlisted.address);
    assert_contains(&activity, &status_line);
    for address in [&private.address, &host_port.address, &by_name] {
        let refusal = format!("blocked {address}, which is on the worker's machine or a private");
        assert_contains(&activity, &refusal);
    }

    run_task(&belay, "free").await;
    for server in [&unlisted, &private, &host_port] {
        let targets = server.targets().concat();
        assert_contains(&targets, "/run");
        assert_contains(&targets, "/check");
    }
}

#[tokio::test]
async fn only_the_set_up_reaches_unlisted_hosts_and_only_within_the_workers_bounds() {
    let belay = Belay::start().await;
    let registry = StandIn::start(OUTSIDE).await;
    let other = StandIn::start(OUTSIDE).await;
    let out_of_bounds = StandIn::start("127.0.0.3:0").await;
    let setup = format!("fetch {}/setup; fetch {}", registry.url, out_of_bounds.url);
    create_project(&belay, json!({"setup": with_fetch(&setup)})).await;
    let script = format!("fetch {}/run; fetch {}", registry.url, other.url);
    let runtime = script_runtime(&script, json!({}));
    let _worker = worker_with(&belay, runtime, &["127.0.0.2"]).start().await;
    add_agent(&belay, "coder", json!({})).await;

    let activity = run_task(&belay, "coder").await;
    assert_eq!(registry.targets(), ["/setup", "/run"]);
    assert_eq!(other.targets(), [""; 0]);
    assert_eq!(out_of_bounds.targets(), [""; 0]);
    assert_contains(&activity, "under [sandbox] in worker.toml");
    let learned = format!("reached {}, so it joins allow_hosts", registry.address);
    assert_contains(&activity, &learned);
}

#[tokio::test]
async fn the_proxy_answers_bad_requests_and_keeps_working() {
    let belay = Belay::start().await;
    let listed = StandIn::start(OUTSIDE).await;
    create_project(&belay, json!({"allow_hosts": [listed.address]})).await;
    let script = format!(
        r#"send() {{
             exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}
             printf '%s\r\n\r\n' "$2" >&3; read -r _ status _ <&3; echo "$1: $status"
           }}
           send nonsense 'nonsense'
           send relative 'GET / HTTP/1.1'
           send portless 'CONNECT {host} HTTP/1.1'
           send scheme 'GET ftp://{address}/ HTTP/1.1'
           fetch -H "Large: $(printf '%0100000d' 0)" {url}/large > /dev/null
           fetch -H 'Host: other.test' {url}/last"#,
        host = "127.0.0.2",
        address = listed.address,
        url = listed.url,
    );
    let runtime = script_runtime(&script, json!({}));
    let _worker = worker_with(&belay, runtime, &["127.0.0.2"]).start().await;
    add_agent(&belay, "coder", json!({})).await;

    let activity = run_task(&belay, "coder").await;
    for case in ["nonsense", "relative", "portless", "scheme"] {
        assert_contains(&activity, &format!("{case}: 400"));
    }
    assert_eq!(listed.targets(), ["/last"]);
    assert_eq!(listed.requests()[0].header("host"), listed.address);
}

#[tokio::test]
async fn a_run_follows_the_server_to_a_new_address_and_scheme() {
    let belay = Belay::start().await;
    let first_address = Proxy::between("127.0.0.2", belay.port.address()).await;
    create_project(&belay, json!({})).await;
    let script = "belay task show $BELAY_TASK > /dev/null && echo before
                  until belay task show $BELAY_TASK | grep -q Moved; do sleep 0.1; done";
    let runtime = script_runtime(script, json!({}));
    let worker = worker_with(&belay, runtime, &["*"]).via(&first_address);
    let worker = worker.start().await;
    add_agent(&belay, "coder", json!({})).await;
    let key = start_task(&belay, "coder").await;
    belay.wait_for_output(&key, "before").await;

    first_address.cut();
    let new_url = format!("https://{}", belay.port.address());
    let set_url = command_on_worker(&belay, &worker, &["worker", "set-url", &new_url]);
    run(set_url).await.ok();
    worker.restart().await;
    belay
        .patch(&format!("/tasks/{key}"), json!({"title": "Moved"}))
        .await;
    finish_task(&belay, &key).await;
}

/// Answers that no name exists, and returns the queries so far, as text.
async fn start_name_server(scratch: &Scratch) -> Arc<Mutex<String>> {
    replace_system_file(scratch, "resolv.conf", "nameserver 127.0.0.1\n");
    let socket = UdpSocket::bind("127.0.0.1:53").await.unwrap();
    let queries = Arc::<Mutex<String>>::default();
    let log = queries.clone();
    tokio::spawn(async move {
        let mut message = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut message).await {
            *log.lock().unwrap() += &String::from_utf8_lossy(&message[..length]);
            let no_such_name = [0x81, 0x83];
            message[2..4].copy_from_slice(&no_such_name);
            socket.send_to(&message[..length], client).await.unwrap();
        }
    });
    queries
}

#[test]
#[ignore = "needs root: creates network and mount namespaces"]
fn names_are_resolved_only_if_allowed_and_the_workers_own_proxy_is_followed() {
    run_in_namespaces(async || {
        let belay = Belay::start().await;
        let queries = start_name_server(&belay.scratch).await;
        run_system_command("ip address add 203.0.113.7/32 dev lo");
        let hosts =
            "127.0.0.1 localhost\n127.0.0.2 mirror.corp.test inward.test\n203.0.113.7 self.test\n";
        replace_system_file(&belay.scratch, "hosts", hosts);
        let machine = StandIn::start("0.0.0.0:80").await;
        let proxy = StandIn::answering(OUTSIDE, |_| async {
            StatusCode::IM_A_TEAPOT.into_response()
        });
        let proxy = proxy.await;

        let allow_hosts = ["registry.test", "*.corp.test", "inward.test", "self.test"];
        create_project(&belay, json!({"allow_hosts": allow_hosts})).await;
        let script = "fetch http://registry.test/plain; fetch https://registry.test
                      fetch http://mirror.corp.test/direct; fetch http://inward.test; fetch http://self.test
                      fetch http://unlisted.test; fetch https://unlisted.test";
        let proxy_url = format!("http://pat:secret@{}", proxy.address);
        let runtime = script_runtime(script, json!({}));
        let worker = worker_with(&belay, runtime, &["*", "mirror.corp.test"])
            .env("http_proxy", &proxy_url)
            .env("HTTPS_PROXY", &proxy_url)
            .env("NO_PROXY", "corp.test");
        let _worker = worker.start().await;
        add_agent(&belay, "coder", json!({})).await;

        let activity = run_task(&belay, "coder").await;
        assert_eq!(
            proxy.targets(),
            ["http://registry.test/plain", "registry.test:443"]
        );
        assert_eq!(proxy.requests()[1].method, "CONNECT");
        for request in proxy.requests() {
            assert_eq!(
                request.header("proxy-authorization"),
                "Basic cGF0OnNlY3JldA=="
            );
        }
        assert_eq!(machine.targets(), ["/direct"]);
        assert_contains(
            &activity,
            "blocked inward.test, which is on the worker's machine",
        );
        assert_contains(
            &activity,
            "blocked self.test, which is on the worker's machine",
        );
        let queries = queries.lock().unwrap().clone();
        assert_contains(&queries, "registry");
        assert_not_contains(&queries, "unlisted");
    });
}
