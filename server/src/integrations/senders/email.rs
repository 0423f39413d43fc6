//! E-mail over SMTP. `smtps://` is TLS from the start, and `smtp://` insists on STARTTLS unless it says `?tls=off`.

use std::net::SocketAddr;

use lettre::message::header::ContentType;
use lettre::message::{Mailbox, MessageBuilder};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use percent_encoding::percent_decode_str;

use super::attempt::PATIENCE;
use super::{Address, Failure, Message};

const MOST_RECIPIENTS: usize = 50;

pub fn check(address: &Address) -> Result<(), String> {
    let url = &address.url;
    Err(match (url.scheme(), url.query()) {
        _ if address.host().is_empty() => "`url` must name the mail server, as smtp://mail.example.com:587 does.",
        _ if url.username().is_empty() != password(address).is_none() => {
            "A login needs both a user in `url` and a password in `secret`."
        }
        ("smtp", Some("tls=off")) if password(address).is_some() => "A password is not sent without TLS.",
        ("smtp", None | Some("tls=off")) | ("smtps", None) => return headers(address).map(drop),
        _ => "`url` must begin with smtp:// or smtps://, and its only option is `?tls=off` with smtp://.",
    }
    .to_owned())
}

pub fn port(address: &Address) -> u16 {
    address.url.port().unwrap_or(if address.url.scheme() == "smtps" { 465 } else { 587 })
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn password(address: &Address) -> Option<String> {
    address.secret.clone().or(address.url.password().map(decoded))
}

fn headers(address: &Address) -> Result<MessageBuilder, String> {
    let mailbox = |text: &String| {
        let parsed = text.parse::<Mailbox>().ok().filter(|_| !text.contains(char::is_control));
        parsed.ok_or_else(|| format!("`{}` is not an e-mail address.", belay_protocol::limits::clip(text, 200)))
    };
    let from = address.from.as_ref().filter(|_| (1..=MOST_RECIPIENTS).contains(&address.to.len()));
    let from = from.ok_or_else(|| format!("E-mail needs `from`, and 1 to {MOST_RECIPIENTS} addresses in `to`."))?;
    let builder = lettre::Message::builder().from(mailbox(from)?);
    address.to.iter().try_fold(builder, |builder, to| Ok(builder.to(mailbox(to)?)))
}

pub async fn send(address: &Address, reached: &[SocketAddr], message: &Message) -> Result<(), Failure> {
    let mail = headers(address)
        .map_err(Failure::for_good)?
        .message_id(Some(format!("<{}@belay>", message.id)))
        .subject(message.title())
        .header(ContentType::TEXT_PLAIN)
        .body(message.plain_text())
        .map_err(|error| Failure::for_good(format!("The mail cannot be written: {error}.")))?;
    let failure = |error: lettre::transport::smtp::Error| Failure {
        error: format!("The mail was not taken: {error}."),
        for_good: error.is_permanent() || error.is_client(),
    };
    let certificate_of_host = || TlsParameters::new(address.host().to_owned()).map_err(failure);
    let tls = match (address.url.scheme(), address.url.query()) {
        ("smtps", _) => Tls::Wrapper(certificate_of_host()?),
        (_, None) => Tls::Required(certificate_of_host()?),
        _ => Tls::None,
    };

    let mut outcome = Err(Failure::passing("Its name has no address."));
    for server in reached {
        let mut transport = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(server.ip().to_string())
            .port(server.port())
            .tls(tls.clone())
            .timeout(Some(PATIENCE / 3));
        if let Some(password) = password(address) {
            transport = transport.credentials(Credentials::new(decoded(address.url.username()), password));
        }
        outcome = transport.build::<Tokio1Executor>().send(mail.clone()).await.map(drop).map_err(failure);
        if !matches!(outcome, Err(Failure { for_good: false, .. })) {
            break;
        }
    }
    outcome
}
