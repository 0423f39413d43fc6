//! Forward and reverse proxies, and the operator's own TLS certificates.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::{assert_diagnosis, finding};
use crate::support::*;

const SCRIPT_THAT_CALLS_THE_API: &str =
    "echo before; gate midway; belay api complete_task summary=Through >/dev/null";

/// Starts a CONNECT proxy that requires the login `ada:secret`, and forwards `belay.test` to
/// `target`.
async fn connect_proxy(target: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let mut client = BufReader::new(client);
            let target = target.clone();
            let mut head = String::new();
            tokio::spawn(async move {
                while client.read_line(&mut head).await? > 2 {}
                if !head.starts_with("CONNECT belay.test:443 ")
                    || !head.contains("Basic YWRhOnNlY3JldA==")
                {
                    return client
                        .write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
                        .await;
                }
                let mut server = tokio::net::TcpStream::connect(target).await?;
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                tokio::io::copy_bidirectional(&mut client, &mut server)
                    .await
                    .map(drop)
            });
        }
    });
    address
}

#[tokio::test]
async fn a_worker_and_its_agents_reach_the_server_through_a_connect_proxy() {
    let belay = Belay::start().await;
    let proxy = connect_proxy(belay.port.address()).await;
    let builder = belay
        .worker("w")
        .script("job", SCRIPT_THAT_CALLS_THE_API)
        .url("https://belay.test");
    let worker = builder
        .env("HTTPS_PROXY", &format!("http://ada:secret@{proxy}"))
        .start()
        .await;
    belay.create_agent("coder", "w", "job").await;
    let task = belay.create_task("Tunnel", "coder").await;
    belay.gate("midway").open();
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["summary"],
        "Through"
    );

    let cases = [
        (
            format!("http://ada:hunter2@{proxy}"),
            "authorization required",
        ),
        (format!("socks5://{proxy}"), "only an http:// proxy"),
    ];
    for (wrong, cause) in cases {
        let mut doctor = command_on_worker(&belay, &worker, &["doctor", "--json"]);
        doctor.env("https_proxy", wrong);
        let doctor = run(doctor).await;
        assert_diagnosis(&doctor, "proxy", cause, "HTTPS_PROXY");
        assert!(!doctor.stdout.contains("hunter2"));
    }
}

/// A certificate authority, whose own certificate is `ca.pem` in the scratch folder.
struct CertificateAuthority<'a>(&'a Scratch, CertifiedIssuer<'static, KeyPair>);

impl<'a> CertificateAuthority<'a> {
    fn new(scratch: &'a Scratch) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, "A test's authority");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        fs::write(scratch.path("ca.pem"), issuer.pem()).unwrap();
        Self(scratch, issuer)
    }

    /// Writes `fullchain.pem` and `privkey.pem` for 127.0.0.1, with a new key.
    fn issue(&self, expires: i32) {
        let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        params.not_after = rcgen::date_time_ymd(expires, 1, 1);
        let key = KeyPair::generate().unwrap();
        fs::write(
            self.0.path("fullchain.pem"),
            params.signed_by(&key, &self.1).unwrap().pem(),
        )
        .unwrap();
        fs::write(self.0.path("privkey.pem"), key.serialize_pem()).unwrap();
    }

    fn trusted_by(&self, mut command: Command) -> Command {
        command.env("SSL_CERT_FILE", self.0.path("ca.pem"));
        command
    }
}

#[tokio::test]
async fn the_operators_certificate_is_renewed_without_a_restart_and_breaks_no_worker() {
    let belay = Belay::start().await;
    let url = belay.url.replace("http:", "https:");
    let worker = belay
        .worker("w")
        .script("job", SCRIPT_THAT_CALLS_THE_API)
        .url(&url)
        .start()
        .await;
    let authority = CertificateAuthority::new(&belay.scratch);
    authority.issue(2001);
    let config = format!(
        "public_url = '{url}'\n[tls]\ncertificate = '../fullchain.pem'\nkey = '../privkey.pem'"
    );
    fs::write(belay.data_dir.join("server.toml"), config).unwrap();
    belay.restart().await;
    let doctor = || {
        run(authority.trusted_by(belay.scratch.belay(&[
            "doctor",
            "--json",
            "--data-dir",
            "server",
        ])))
    };
    assert_diagnosis(&doctor().await, "public URL", "expired", "certificate");

    authority.issue(2999);
    assert_eq!(finding(&doctor().await, "public URL")["verdict"], "ok");
    fs::write(
        belay.scratch.path("privkey.pem"),
        KeyPair::generate().unwrap().serialize_pem(),
    )
    .unwrap();
    let halfway = doctor().await;
    assert_eq!(finding(&halfway, "public URL")["verdict"], "ok");
    assert_diagnosis(&halfway, "tls", "do not match", "PEM");

    // Neither the worker nor its agent trusts the certificate authority.
    worker.restart().await;
    belay.create_agent("coder", "w", "job").await;
    let task = belay.create_task("Unbothered", "coder").await;
    belay.gate("midway").open();
    assert_eq!(
        belay.wait_for_task_state(&task, "completed").await["summary"],
        "Through"
    );
}

/// Starts nginx with the shipped example configuration, after these replacements. It buffers
/// replies, and closes connections that are idle for a second.
async fn nginx(belay: &Belay, port: &Port, edits: &[(&str, &str)]) -> Running {
    let folder = belay.scratch.path("").display().to_string();
    let front = format!("listen {}", port.address());
    let back = belay.port.address();
    let test_paths = [
        ("listen 443", front.as_str()),
        ("127.0.0.1:7420", &back),
        ("/etc/ssl/belay/", &folder),
    ];
    let example = include_str!("../../../packaging/nginx.conf").to_owned();
    let site = edits
        .iter()
        .chain(&test_paths)
        .fold(example, |site, (old, new)| site.replace(old, new));
    let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
         http {{
             access_log off; {paths} proxy_buffering on; proxy_read_timeout 1s; grpc_read_timeout 1s;
             keepalive_timeout 1s;
             {site}
         }}"
    );
    fs::write(belay.scratch.path("nginx.conf"), config).unwrap();
    let mut command = belay.scratch.program(find_system_tool("nginx"));
    command.args(["-p", &folder, "-c", "nginx.conf", "-e", "logs/nginx.log"]);
    let nginx = Running::start(command);
    eventually("nginx to listen", || {
        TcpStream::connect(port.address()).is_ok()
    })
    .await;
    nginx
}

#[tokio::test]
async fn everything_works_behind_nginx_and_doctor_names_a_wrong_nginx_setting() {
    let belay = Belay::start().await;
    let port = Port::reserve();
    let url = format!("https://{}", port.address());
    let authority = CertificateAuthority::new(&belay.scratch);
    authority.issue(2999);
    let long_timeout = [(
        "client_max_body_size 0;",
        "client_max_body_size 0; grpc_read_timeout 60s; proxy_read_timeout 60s;",
    )];
    let mut proxy = nginx(&belay, &port, &long_timeout).await;
    let builder = belay.worker("w").script(
        "job",
        &format!("head -c 3000000 /dev/zero | tr '\\0' x; echo; {SCRIPT_THAT_CALLS_THE_API}"),
    );
    let worker = builder
        .url(&url)
        .env(
            "SSL_CERT_FILE",
            belay.scratch.path("ca.pem").to_str().unwrap(),
        )
        .start()
        .await;
    belay.create_agent("coder", "w", "job").await;
    let mut create =
        authority.trusted_by(belay.command(&["task", "create", "Behind", "-a", "coder", "--wait"]));
    create.env("BELAY_URL", &url);
    let mut watching = Running::start(create);
    watching.wait_for_line("before").await;
    let agent = belay.gate("midway").reached_pid().await;
    let mut exec =
        authority.trusted_by(belay.command(&["task", "exec", "T1", "--", "echo", "Tunnel"]));
    exec.env("BELAY_URL", &url);
    assert_eq!(run(exec).await.ok(), "Tunnel\n");

    let doctor = || command_on_worker(&belay, &worker, &["doctor", "--json"]);
    assert_diagnosis(
        &run(doctor()).await,
        "certificate",
        "does not otherwise trust it",
        "SSL_CERT_FILE",
    );
    let mistakes = [
        (" http2;", ";", "offers no HTTP/2"),
        (
            "grpc_pass grpc:",
            "proxy_pass http:",
            "passes this call on as HTTP/1",
        ),
        (
            "grpc_pass grpc://127.0.0.1:7420",
            "return 401",
            "answered 401",
        ),
    ];
    for (right, wrong, cause) in mistakes {
        proxy.interrupt().await;
        proxy = nginx(&belay, &port, &[(right, wrong)]).await;
        assert_diagnosis(
            &run(authority.trusted_by(doctor())).await,
            "connection",
            cause,
            "gRPC",
        );
    }
    // A 401 from the proxy must not be taken for a revocation.
    eventually("the worker to receive the 401", || {
        worker.log().contains("answered 401")
    })
    .await;
    assert!(is_alive(agent));

    proxy.interrupt().await;
    authority.issue(2998);
    let mut events = belay.events().await;
    let _proxy = nginx(&belay, &port, &[]).await;
    events.next_of("workforce.worker.online").await;
    events.next_of("workforce.worker.offline").await;
    belay.gate("midway").open();
    assert_eq!(watching.finish().await.ok().matches("before").count(), 1);
    let done = belay.wait_for_task_state("T1", "completed").await;
    assert_eq!(
        (&done["summary"], &done["attempts"]),
        (&json!("Through"), &json!(1))
    );
    assert_contains(&worker.log(), "agents keep running");
}
