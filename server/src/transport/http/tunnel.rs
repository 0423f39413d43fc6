//! The WebSocket of a tunnel. `belay_protocol::api::TunnelControl` and its neighbours define the
//! messages.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, UPGRADE};
use axum::response::{IntoResponse, Response};
use belay_protocol::api::{OpenTunnel, Operation, TunnelChannel, TunnelControl, TunnelNotice};
use belay_protocol::errors::Code;
use belay_protocol::ids::TunnelId;
use belay_protocol::limits::{MAX_TUNNEL_MESSAGE_BYTES, TUNNEL_CHUNK_BYTES};
use belay_protocol::worker::tunnel_frame::Frame;
use belay_protocol::worker::{TunnelEnd, TunnelEof};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_util::sync::CancellationToken;

use super::headers::header;
use super::session;
use crate::api::core::request;
use crate::app::App;
use crate::app::tunnel_sessions::Attachment;
use crate::{Error, Result};

/// A reverse proxy closes a silent connection.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a client has to close its side after the last message.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(120);

type Socket = WebSocketStream<TokioIo<Upgraded>>;

pub async fn connect(app: Arc<App>, request: Request) -> Result<Response> {
    let (mut parts, _) = request.into_parts();
    // The same-origin policy does not apply to WebSockets.
    session::require_same_origin(&parts)?;
    let operation = &OpenTunnel::DECLARATION;
    let cookie = session::Cookie::for_request(app.fingerprint(), &parts);
    let call = request::Request {
        operation,
        token: cookie.credential(operation, &parts)?,
        idempotency_key: None,
        input: Ok(serde_json::Value::Null),
    };
    let token = app
        .query(call, |_, caller, _| {
            Ok(caller.token.as_ref().map(|token| token.id))
        })
        .await?;

    let Ok(Path(id)) = Path::<TunnelId>::from_request_parts(&mut parts, &()).await else {
        return Err(Error::invalid_input("That is not the id of a tunnel."));
    };
    let is_websocket = header(&parts.headers, UPGRADE.as_str())
        .is_some_and(|protocol| protocol.eq_ignore_ascii_case("websocket"));
    let key = header(&parts.headers, "sec-websocket-key");
    let (true, Some(key), Some(upgrade)) =
        (is_websocket, key, parts.extensions.remove::<OnUpgrade>())
    else {
        return Err(Error::invalid_input(
            "A tunnel needs a WebSocket. If a proxy is in front, it must pass on the `Upgrade` and \
             `Connection` headers.",
        ));
    };
    // The task ends with the connection.
    tokio::spawn(async move {
        if let Ok(connection) = upgrade.await {
            let config = WebSocketConfig::default()
                .read_buffer_size(TUNNEL_CHUNK_BYTES)
                .max_frame_size(Some(MAX_TUNNEL_MESSAGE_BYTES))
                .max_message_size(Some(MAX_TUNNEL_MESSAGE_BYTES));
            let socket =
                Socket::from_raw_socket(TokioIo::new(connection), Role::Server, Some(config));
            serve(socket.await, app.tunnel_sessions.attach(id, token).await).await;
        }
    });
    let headers = [
        (CONNECTION, "upgrade".to_owned()),
        (UPGRADE, "websocket".to_owned()),
        (SEC_WEBSOCKET_ACCEPT, derive_accept_key(key.as_bytes())),
    ];
    Ok((StatusCode::SWITCHING_PROTOCOLS, headers).into_response())
}

async fn serve(socket: Socket, attachment: Option<Attachment>) {
    let (mut sink, mut messages) = socket.split();
    // A browser cannot read why a handshake failed, so this error comes after it.
    let Some(attachment) = attachment else {
        let error = Error::not_found("The tunnel has ended.");
        let _ = sink.send(text(&error_notice(error))).await;
        let _ = sink.close().await;
        return;
    };
    let (pause, paused) = watch::channel(false);
    let input = attachment.input.clone();
    let close = attachment.close.clone();
    let last = tokio::select! {
        sent = send_output(&mut sink, attachment, paused) => match sent {
            Ok(last) => last,
            Err(_) => return,
        },
        received = receive_input(&mut messages, input, pause, close) => match received {
            Ok(()) => return,
            Err(error) => error_notice(error),
        },
    };
    // Closing a connection with unread input would reset it, and lose the last output.
    let finish = async {
        let _ = sink.send(text(&last)).await;
        let _ = sink.close().await;
    };
    let discard_input = async { while let Some(Ok(_)) = messages.next().await {} };
    let _ = timeout(CLOSE_TIMEOUT, async { tokio::join!(finish, discard_input) }).await;
}

/// Returns the last message, which it has not sent.
async fn send_output(
    sink: &mut SplitSink<Socket, Message>,
    mut attachment: Attachment,
    mut paused: watch::Receiver<bool>,
) -> tungstenite::Result<TunnelNotice> {
    if !attachment.replay.is_empty() {
        let replay = std::mem::take(&mut attachment.replay);
        sink.send(binary(TunnelChannel::REPLAY, &replay)).await?;
    }
    loop {
        let is_ending = attachment.output.is_closed();
        let next = async {
            if !is_ending {
                let _ = paused.wait_for(|paused| !paused).await;
            }
            attachment.output.recv().await
        };
        let message = match timeout(PING_INTERVAL, next).await {
            Err(_) => Message::Ping(Default::default()),
            Ok(Some(Frame::Data(bytes))) => binary(TunnelChannel::DATA, &bytes),
            Ok(Some(Frame::Stderr(bytes))) => binary(TunnelChannel::STDERR, &bytes),
            Ok(Some(Frame::Eof(_))) => text(&TunnelNotice::Eof),
            Ok(Some(Frame::End(end))) => return Ok(end_notice(end)),
            Ok(Some(Frame::Hello(_) | Frame::Start(_) | Frame::Resize(_))) => continue,
            Ok(None) => {
                let error = attachment.interruption.await;
                return Ok(error_notice(error.unwrap_or_else(Error::internal)));
            }
        };
        sink.send(message).await?;
    }
}

/// Returns when the client has gone. A client must send something, such as a ping, every minute.
async fn receive_input(
    messages: &mut SplitStream<Socket>,
    input: mpsc::Sender<Frame>,
    pause: watch::Sender<bool>,
    close: CancellationToken,
) -> Result<()> {
    loop {
        let control = match timeout(SILENCE_TIMEOUT, messages.next()).await {
            Ok(Some(Ok(Message::Binary(bytes)))) => {
                // If the tunnel has ended, the output says why.
                let _ = input.send(Frame::Data(bytes.into())).await;
                continue;
            }
            Ok(Some(Ok(Message::Text(json)))) => serde_json::from_str(&json)
                .map_err(|error| Error::invalid_input(format!("Invalid message: {error}.")))?,
            Ok(Some(Ok(Message::Ping(_) | Message::Pong(_) | Message::Frame(_)))) => continue,
            Ok(Some(Err(tungstenite::Error::Capacity(_)))) => {
                let limit = MAX_TUNNEL_MESSAGE_BYTES / 1024;
                let detail = format!("A message is limited to {limit} KiB.");
                return Err(Error::new(Code::LimitExceeded, detail));
            }
            Ok(Some(Ok(Message::Close(_)) | Err(_)) | None) | Err(_) => return Ok(()),
        };
        match control {
            TunnelControl::Eof => _ = input.send(Frame::Eof(TunnelEof {})).await,
            TunnelControl::Resize(size) => _ = input.send(Frame::Resize(size.into())).await,
            TunnelControl::Pause => _ = pause.send_replace(true),
            TunnelControl::Resume => _ = pause.send_replace(false),
            TunnelControl::Close => close.cancel(),
        }
    }
}

fn end_notice(end: TunnelEnd) -> TunnelNotice {
    match (end.exit_code, end.problem) {
        (None, Some(problem)) => error_notice(Error::conflict(problem)),
        (exit_code, detail) => TunnelNotice::End { exit_code, detail },
    }
}

fn error_notice(error: Error) -> TunnelNotice {
    if error.is_server_fault() {
        tracing::error!("{error:#}");
    }
    TunnelNotice::Error {
        code: error.code(),
        detail: error.to_string(),
    }
}

fn binary(channel: u8, bytes: &[u8]) -> Message {
    Message::binary([&[channel][..], bytes].concat())
}

fn text(notice: &TunnelNotice) -> Message {
    Message::text(serde_json::to_string(notice).expect("a notice is plain data"))
}
