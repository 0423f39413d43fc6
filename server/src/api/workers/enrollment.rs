//! Creates join tokens, with the shell commands that turn a machine into an online worker.

use std::env::consts::{ARCH, OS};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::{self, EnrollmentStep, EnrollmentStepKind, NewJoinToken};
use belay_protocol::tokens::JOIN_PREFIX;
use url::{Host, Url};

use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, reply};
use crate::app::App;
use crate::db::workers::join_tokens;
use crate::services::validate;
use crate::{Config, Result, config, keys, self_binary};

const DEFAULT_TTL_SECONDS: u32 = 60 * 60;
const MAX_TTL_SECONDS: u32 = 7 * 24 * 60 * 60;

pub fn register(registry: &mut Registry) {
    registry.multi_step::<api::CreateJoinToken, _>(create_join_token);
}

async fn create_join_token(app: Arc<App>, request: Request) -> Result<Reply> {
    let reached_at = request
        .parse::<NewJoinToken>()
        .ok()
        .and_then(|input| input.reached_at);
    let url = external_url(&app.config, reached_at.as_deref());
    // Hashing the binary is slow, so it happens before the write transaction.
    let binary_sha256 = match (&url, self_binary::get()) {
        (Some(_), Some(binary)) => Some(binary.sha256().await?.as_str()),
        _ => None,
    };
    let token = format!("{}.{}", keys::random_token(JOIN_PREFIX), app.fingerprint());
    let listen = app.config.listen;
    app.command(request, move |tx, caller, request| {
        let ttl_seconds = request
            .parse::<NewJoinToken>()?
            .ttl_seconds
            .unwrap_or(DEFAULT_TTL_SECONDS);
        let ttl_seconds = validate::in_range("ttl_seconds", ttl_seconds, MAX_TTL_SECONDS)?;
        let expires_at = tx.now + Duration::from_secs(ttl_seconds.into());
        join_tokens::create(
            tx,
            caller.initiator(),
            caller.org(),
            caller.id(),
            &token,
            expires_at,
        )?;
        let ways = match &url {
            Some(url) => remote_join_methods(url, &token, binary_sha256),
            None => local_join_methods(listen, &token),
        };
        reply(&api::JoinToken {
            token,
            expires_at,
            url,
            ways,
        })
    })
    .await
}

/// The best known URL at which another machine can reach this server: the public URL, the one that
/// the caller used, or the listen address. It must be HTTPS, or a worker will not send its token.
fn external_url(config: &Config, reached_at: Option<&str>) -> Option<String> {
    let reached_url = reached_at.and_then(|text| Url::parse(text).ok());
    let candidates = [
        config.public_url.clone(),
        reached_url,
        listen_url(config.listen),
    ];
    let url = candidates
        .into_iter()
        .flatten()
        .find(|url| url.scheme() == "https" && !is_local(url))?;
    Some(url.origin().ascii_serialization())
}

fn listen_url(listen: SocketAddr) -> Option<Url> {
    let address = if listen.ip().is_unspecified() {
        let host = nix::unistd::gethostname().ok()?;
        format!("{}:{}", host.display(), listen.port())
    } else {
        listen.to_string()
    };
    Url::parse(&format!("https://{address}")).ok()
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.split('.').any(|label| label == "localhost"),
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_unspecified(),
        Some(Host::Ipv6(ip)) => ip.to_canonical().is_loopback() || ip.is_unspecified(),
        None => true,
    }
}

/// A host name may contain characters that are special to a shell.
fn shell_quote(text: &str) -> String {
    shlex::try_quote(text)
        .expect("a URL contains no NUL")
        .into_owned()
}

fn join_and_run_command(executable: &str, url: &str, token: &str) -> String {
    format!(
        "{executable} worker join {} {token} && {executable} worker run",
        shell_quote(url)
    )
}

fn join_method(
    kind: EnrollmentStepKind,
    text: impl Into<String>,
    command: String,
) -> EnrollmentStep {
    EnrollmentStep {
        kind,
        text: text.into(),
        command,
    }
}

/// The methods for a server that other machines can reach at `url`.
fn remote_join_methods(url: &str, token: &str, binary_sha256: Option<&str>) -> Vec<EnrollmentStep> {
    let join_command = join_and_run_command("belay", url, token);
    let mut methods = Vec::new();
    if let Some(sha256) = binary_sha256 {
        methods.push(download_method(url, token, sha256));
    }
    methods.push(join_method(
        EnrollmentStepKind::Installed,
        "If Belay is already installed:",
        join_command.clone(),
    ));
    methods.push(join_method(
        EnrollmentStepKind::Source,
        "On another platform, in a clone of Belay's repository, with Rust and Node.js:",
        format!("cargo install --locked --path . && {join_command}"),
    ));
    methods
}

fn download_method(url: &str, token: &str, sha256: &str) -> EnrollmentStep {
    let checksum_tool = if OS == "macos" {
        "shasum -a 256"
    } else {
        "sha256sum"
    };
    // curl cannot verify a self-signed certificate. The checksum authenticates the file instead,
    // and curl is given no secret.
    let command = format!(
        "b=~/.local/bin/belay && curl -fgk# --create-dirs -o \"$b.new\" {} && \
         echo \"{sha256}  $b.new\" | {checksum_tool} -c - && \
         chmod +x \"$b.new\" && \"$b.new\" --version && mv \"$b.new\" \"$b\" && {}",
        shell_quote(&format!("{url}{}", api::BINARY_ROUTE)),
        join_and_run_command("\"$b\"", url, token),
    );
    let text = format!(
        "On {OS}-{ARCH}, this downloads Belay from the server, verifies it, and starts a worker."
    );
    join_method(EnrollmentStepKind::Download, text, command)
}

/// The methods for a server that only its own machine can reach, including ways to change that.
fn local_join_methods(listen: SocketAddr, token: &str) -> Vec<EnrollmentStep> {
    let local_url = config::local_url(listen);
    let address = local_url.rsplit('/').next().unwrap_or_default();
    vec![
        join_method(
            EnrollmentStepKind::Local,
            "On the server's own machine, unless `belay up` already runs a worker there:",
            join_and_run_command("belay", &local_url, token),
        ),
        join_method(
            EnrollmentStepKind::Listen,
            "No other machine can reach the server yet. To accept their connections, start the \
             server (or `belay up`) like this, and create a new token:",
            format!("belay server --listen 0.0.0.0:{}", listen.port()),
        ),
        join_method(
            EnrollmentStepKind::PublicUrl,
            "If they reach the server through a reverse proxy or by another name, set that address:",
            "belay server --public-url https://belay.example.com".to_owned(),
        ),
        join_method(
            EnrollmentStepKind::Tunnel,
            "Or use an SSH tunnel, and open no port. Install Belay on the other machine, run this \
             on the server's machine, and then run the first command in the shell that opens:",
            format!(
                "ssh -R {} MACHINE",
                shell_quote(&format!("{address}:{address}"))
            ),
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_and_unspecified_hosts_are_local() {
        let cases = [
            ("localhost", true),
            ("belay.localhost", true),
            ("127.0.0.2", true),
            ("0.0.0.0", true),
            ("[::1]", true),
            ("[::ffff:127.0.0.1]", true),
            ("belay.example.com", false),
            ("192.0.2.1", false),
        ];
        for (host, expected) in cases {
            let url = Url::parse(&format!("https://{host}")).unwrap();
            assert_eq!(is_local(&url), expected, "{host}");
        }
    }
}
