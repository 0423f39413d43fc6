//! Opens a tunnel, and copies between its WebSocket and local streams.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use belay_protocol::api::{
    NewTunnel, OpenTunnel, PREFIX, TUNNEL_ROUTE, TerminalSize, Tunnel, TunnelChannel,
    TunnelControl, TunnelNotice,
};
use belay_protocol::errors::{Code, Problem};
use belay_protocol::limits::TUNNEL_CHUNK_BYTES;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, Stream, StreamExt};
use reqwest::{Upgraded, Version};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::retry::AttemptError;
use super::{Client, RESPONSE_TIMEOUT, build_http};

/// The server gives up on a client that sends nothing for a minute.
const PING_INTERVAL: Duration = Duration::from_secs(15);
/// The server pings more often than this.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);

type Socket = WebSocketStream<Upgraded>;

/// A client that speaks only HTTP/1.1, which a WebSocket's handshake needs.
#[derive(Clone)]
pub struct TunnelClient(Client);

pub struct TunnelConnection(Socket);

pub struct TunnelEnd {
    /// `None` for a port.
    pub exit_code: Option<i32>,
    pub detail: Option<String>,
}

impl TunnelClient {
    pub fn new(client: &Client) -> Result<Self> {
        Ok(Self(Client {
            http: build_http(&client.url, client.fingerprint.as_deref(), Version::HTTP_11)?,
            ..client.clone()
        }))
    }

    /// Nothing runs, and no port is connected to, before [`Self::connect`].
    pub async fn open(&self, input: NewTunnel) -> Result<Tunnel, Problem> {
        self.0.call::<OpenTunnel>(input).await
    }

    pub async fn connect(&self, tunnel: &Tunnel) -> Result<TunnelConnection, Problem> {
        let client = &self.0;
        let route = TUNNEL_ROUTE.replace("{tunnel}", &tunnel.id.to_string());
        let request = client
            .http
            .get(format!("{}{PREFIX}{route}", client.url()))
            .timeout(RESPONSE_TIMEOUT)
            .bearer_auth(&client.token)
            .header("Connection", "upgrade")
            .header("Upgrade", "websocket")
            .header("Sec-WebSocket-Version", "13")
            .header("Sec-WebSocket-Key", generate_key());
        let response = client
            .send_once(request)
            .await
            .map_err(AttemptError::into_problem)?;
        let Ok(connection) = response.upgrade().await else {
            return Err(client.unexpected_response("no WebSocket"));
        };
        let config = WebSocketConfig::default().read_buffer_size(TUNNEL_CHUNK_BYTES);
        let socket = Socket::from_raw_socket(connection, Role::Client, Some(config));
        Ok(TunnelConnection(socket.await))
    }
}

impl TunnelConnection {
    /// Copies in both directions until the tunnel ends. A failed write is an `io::Error`.
    pub async fn relay(
        self,
        input: impl AsyncRead + Unpin,
        sizes: impl Stream<Item = TerminalSize> + Unpin,
        output: impl AsyncWrite + Unpin,
        errors: impl AsyncWrite + Unpin,
    ) -> Result<TunnelEnd> {
        let (sink, messages) = self.0.split();
        tokio::select! {
            never = send_input(sink, input, sizes) => match never {},
            ended = receive_output(messages, output, errors) => ended,
        }
    }
}

/// If the connection fails, the output reports that, after what has already arrived.
async fn send_input(
    mut sink: SplitSink<Socket, Message>,
    mut input: impl AsyncRead + Unpin,
    mut sizes: impl Stream<Item = TerminalSize> + Unpin,
) -> Infallible {
    let text = |control| Message::text(serde_json::json!(control).to_string());
    let mut buffer = vec![0; TUNNEL_CHUNK_BYTES];
    let mut has_input = true;
    loop {
        let message = tokio::select! {
            read = input.read(&mut buffer), if has_input => match read {
                Ok(count @ 1..) => Message::binary(buffer[..count].to_vec()),
                _ => {
                    has_input = false;
                    text(TunnelControl::Eof)
                }
            },
            Some(size) = sizes.next() => text(TunnelControl::Resize(size)),
            () = tokio::time::sleep(PING_INTERVAL) => Message::Ping(Default::default()),
        };
        if sink.send(message).await.is_err() {
            return std::future::pending().await;
        }
    }
}

async fn receive_output(
    mut messages: SplitStream<Socket>,
    mut output: impl AsyncWrite + Unpin,
    mut errors: impl AsyncWrite + Unpin,
) -> Result<TunnelEnd> {
    while let Ok(Some(Ok(message))) = tokio::time::timeout(SILENCE_TIMEOUT, messages.next()).await {
        match message {
            Message::Binary(bytes) => match bytes.split_first() {
                Some((&TunnelChannel::DATA, bytes)) => write_now(&mut output, bytes).await?,
                Some((&TunnelChannel::STDERR, bytes)) => write_now(&mut errors, bytes).await?,
                _ => {}
            },
            // A newer server may send other notices.
            Message::Text(json) => match serde_json::from_str(&json) {
                Ok(TunnelNotice::Eof) => output.shutdown().await?,
                Ok(TunnelNotice::End { exit_code, detail }) => {
                    return Ok(TunnelEnd { exit_code, detail });
                }
                Ok(TunnelNotice::Error { code, detail }) => {
                    return Err(code.with_detail(detail).into());
                }
                Err(_) => {}
            },
            _ => {}
        }
    }
    let detail = "The tunnel is closed: the connection to the server was lost.";
    Err(Code::Unavailable.with_detail(detail).into())
}

async fn write_now(writer: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> std::io::Result<()> {
    writer.write_all(bytes).await?;
    writer.flush().await
}
