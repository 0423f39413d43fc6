//! Join tokens, and the lines that take a machine from one to an online worker.

use std::env::consts::{ARCH, OS};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::{self, JoinWay, JoinWayKind, NewJoinToken};
use belay_protocol::tokens::JOIN_PREFIX;
use url::{Host, Url};

use crate::api::core::registry::Registry;
use crate::api::core::request::{Reply, Request, reply};
use crate::app::App;
use crate::db::workers::join_tokens;
use crate::services::validate;
use crate::transport::http::self_binary;
use crate::{Config, Result, config, keys};

const DEFAULT_TTL_SECONDS: u32 = 60 * 60;
const LONGEST_TTL_SECONDS: u32 = 7 * 24 * 60 * 60;

pub fn register(registry: &mut Registry) {
    registry.steps::<api::CreateJoinToken, _>(create);
}

async fn create(app: Arc<App>, request: Request) -> Result<Reply> {
    let reached_at = request.parse::<NewJoinToken>().ok().and_then(|input| input.reached_at);
    let url = url_for_others(&app.config, reached_at.as_deref());
    // Reading the binary takes a moment, which the writer must not wait for.
    let sha256 = match (&url, self_binary::own()) {
        (Some(_), Some(program)) => Some(program.sha256().await?.as_str()),
        _ => None,
    };
    let (token, listen) = (format!("{}.{}", keys::random_token(JOIN_PREFIX), app.fingerprint()), app.config.listen);
    app.command(request, move |tx, caller, request| {
        let ttl = request.parse::<NewJoinToken>()?.ttl_seconds.unwrap_or(DEFAULT_TTL_SECONDS);
        let expires_at =
            tx.now + Duration::from_secs(validate::within("ttl_seconds", ttl, LONGEST_TTL_SECONDS)?.into());
        join_tokens::create(tx, caller.initiator(), caller.org(), caller.id(), &token, expires_at)?;
        let ways = match &url {
            Some(url) => from_afar(url, &token, sha256),
            None => from_nearby(listen, &token),
        };
        reply(&api::JoinToken { token, expires_at, url, ways })
    })
    .await
}

/// The best known address that means this server to another machine, and that a worker will send its token to.
fn url_for_others(config: &Config, reached_at: Option<&str>) -> Option<String> {
    let bound = match config.listen.ip().is_unspecified() {
        true => nix::unistd::gethostname().ok().map(|host| format!("{}:{}", host.display(), config.listen.port())),
        false => Some(config.listen.to_string()),
    };
    let guesses = [reached_at.map(str::to_owned), bound.map(|bound| format!("https://{bound}"))];
    let guesses = guesses.into_iter().flatten().filter_map(|text| Url::parse(&text).ok());
    let url =
        config.public_url.clone().into_iter().chain(guesses).find(|url| url.scheme() == "https" && !is_local(url));
    url.map(|url| url.origin().ascii_serialization())
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.split('.').any(|label| label == "localhost"),
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_unspecified(),
        Some(Host::Ipv6(ip)) => ip.to_canonical().is_loopback() || ip.is_unspecified(),
        None => true,
    }
}

/// A host name may hold characters that a shell would act on.
fn word(text: &str) -> String {
    shlex::try_quote(text).expect("a URL holds no NUL").into_owned()
}

fn join_and_run(belay: &str, url: &str, token: &str) -> String {
    format!("{belay} worker join {} {token} && {belay} worker run", word(url))
}

fn way(kind: JoinWayKind, text: impl Into<String>, command: String) -> JoinWay {
    JoinWay { kind, text: text.into(), command }
}

fn from_afar(url: &str, token: &str, sha256: Option<&str>) -> Vec<JoinWay> {
    let download = sha256.map(|sha256| {
        let check = if OS == "macos" { "shasum -a 256" } else { "sha256sum" };
        // curl cannot know a self-made certificate. The checksum vouches for the file, and curl is given no secret.
        let command = format!(
            "b=~/.local/bin/belay && curl -fgk# --create-dirs -o \"$b.new\" {} && \
             echo \"{sha256}  $b.new\" | {check} -c - && chmod +x \"$b.new\" && \"$b.new\" --version && \
             mv \"$b.new\" \"$b\" && {}",
            word(&format!("{url}{}", api::BINARY_ROUTE)),
            join_and_run("\"$b\"", url, token),
        );
        let text = format!("On {OS}-{ARCH}, this fetches Belay from the server, verifies it, and starts a worker.");
        way(JoinWayKind::Download, text, command)
    });
    let join = join_and_run("belay", url, token);
    let others = [
        way(JoinWayKind::Installed, "Where Belay is installed already:", join.clone()),
        way(
            JoinWayKind::Source,
            "On another platform, in a clone of Belay's repository, with Rust and Node.js:",
            format!("cargo install --locked --path . && {join}"),
        ),
    ];
    download.into_iter().chain(others).collect()
}

fn from_nearby(listen: SocketAddr, token: &str) -> Vec<JoinWay> {
    let port = listen.port();
    let local = config::local_url(listen);
    let address = local.rsplit('/').next().unwrap_or_default();
    vec![
        way(JoinWayKind::Local, "On the server's own machine:", join_and_run("belay", &local, token)),
        way(
            JoinWayKind::Listen,
            "No other machine can reach the server yet. To let them in, start it (or `belay up`) like this, and make \
             a new token:",
            format!("belay server --listen 0.0.0.0:{port}"),
        ),
        way(
            JoinWayKind::PublicUrl,
            "If they reach it through a reverse proxy or by another name, tell it that address:",
            "belay server --public-url https://belay.example.com".to_owned(),
        ),
        way(
            JoinWayKind::Tunnel,
            "Or open no port. Run this on the server's machine, and the first line in the shell that it opens, once Belay is \
             installed there:",
            format!("ssh -R {} MACHINE", word(&format!("{address}:{address}"))),
        ),
    ]
}
