//! Sends e-mail over SMTP. `smtps://` uses TLS from the start. `smtp://` requires STARTTLS, unless
//! the URL ends in `?tls=off`.

use std::net::SocketAddr;

use belay_protocol::limits::truncate;
use lettre::message::header::ContentType;
use lettre::message::{Mailbox, MessageBuilder};
use lettre::transport::smtp;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use percent_encoding::percent_decode_str;

use super::attempt::ATTEMPT_TIMEOUT;
use super::{Address, OutgoingMessage, SendError};

const MAX_RECIPIENTS: usize = 50;

pub fn validate(address: &Address) -> Result<(), String> {
    if address.host().is_empty() {
        return Err(
            "`url` must name the mail server, as in smtp://mail.example.com:587.".to_owned(),
        );
    }
    let has_user = !address.url.username().is_empty();
    let has_password = password(address).is_some();
    if has_user != has_password {
        return Err("A login needs both a user in `url` and a password in `secret`.".to_owned());
    }
    match (address.url.scheme(), address.url.query()) {
        ("smtp", Some("tls=off")) if has_password => {
            Err("A password is not sent without TLS.".to_owned())
        }
        ("smtp", None | Some("tls=off")) | ("smtps", None) => {
            build_headers(address)?;
            Ok(())
        }
        _ => Err(
            "`url` must begin with smtp:// or smtps://. Its only option is `?tls=off`, with \
                  smtp://."
                .to_owned(),
        ),
    }
}

pub fn port(address: &Address) -> u16 {
    let default_port = if address.url.scheme() == "smtps" {
        465
    } else {
        587
    };
    address.url.port().unwrap_or(default_port)
}

fn percent_decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn password(address: &Address) -> Option<String> {
    address
        .secret
        .clone()
        .or(address.url.password().map(percent_decode))
}

fn parse_mailbox(text: &str) -> Result<Mailbox, String> {
    match text.parse() {
        Ok(mailbox) if !text.contains(char::is_control) => Ok(mailbox),
        _ => Err(format!(
            "`{}` is not an e-mail address.",
            truncate(text, 200)
        )),
    }
}

/// Starts a mail with its `From` and `To` headers.
fn build_headers(address: &Address) -> Result<MessageBuilder, String> {
    let from = match &address.from {
        Some(from) if (1..=MAX_RECIPIENTS).contains(&address.to.len()) => from,
        _ => {
            return Err(format!(
                "E-mail needs `from`, and 1 to {MAX_RECIPIENTS} addresses in `to`."
            ));
        }
    };
    let mut builder = lettre::Message::builder().from(parse_mailbox(from)?);
    for recipient in &address.to {
        builder = builder.to(parse_mailbox(recipient)?);
    }
    Ok(builder)
}

/// Tries each server in turn, until one accepts the mail or rejects it permanently.
pub async fn send(
    address: &Address,
    servers: &[SocketAddr],
    message: &OutgoingMessage,
) -> Result<(), SendError> {
    let mail = build_headers(address)
        .map_err(SendError::permanent)?
        .message_id(Some(format!("<{}@belay>", message.id)))
        .subject(message.title())
        .header(ContentType::TEXT_PLAIN)
        .body(message.plain_text())
        .map_err(|error| SendError::permanent(format!("Cannot build the mail: {error}.")))?;
    let tls = tls_mode(address).map_err(smtp_error)?;

    let mut last_error = SendError::temporary("The mail server's name has no IP address.");
    for server in servers {
        // The transport connects to the checked IP address. `tls` verifies the host name.
        let mut transport =
            AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(server.ip().to_string())
                .port(server.port())
                .tls(tls.clone())
                .timeout(Some(ATTEMPT_TIMEOUT / 3));
        if let Some(password) = password(address) {
            transport = transport.credentials(Credentials::new(
                percent_decode(address.url.username()),
                password,
            ));
        }
        match transport.build::<Tokio1Executor>().send(mail.clone()).await {
            Ok(_) => return Ok(()),
            Err(error) => last_error = smtp_error(error),
        }
        if last_error.permanent {
            break;
        }
    }
    Err(last_error)
}

fn tls_mode(address: &Address) -> Result<Tls, smtp::Error> {
    let parameters = || TlsParameters::new(address.host().to_owned());
    Ok(match (address.url.scheme(), address.url.query()) {
        ("smtps", _) => Tls::Wrapper(parameters()?),
        (_, None) => Tls::Required(parameters()?),
        _ => Tls::None,
    })
}

fn smtp_error(error: smtp::Error) -> SendError {
    SendError {
        message: format!("The mail was not accepted: {error}."),
        permanent: error.is_permanent() || error.is_client(),
    }
}
