//! Relays between a tunnel and a TCP port.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Context, bail};
use belay_protocol::worker::tunnel_frame::Frame;
use belay_protocol::worker::{TunnelEnd, TunnelEof};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

use super::channel::{Input, Output, closed_error, read_chunk};
use super::permit::Permit;
use crate::sandbox::ports;
use crate::worker_state::{WorkerState, run_blocking};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// In the order of `ports::open_sockets`. A server on `localhost` may listen on only one of them.
const LOOPBACKS: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

/// For a confined folder, this tries each of its sandboxes, and never the machine.
pub async fn connect(
    worker: &WorkerState,
    folder: &str,
    permit: &Permit,
    port: u16,
) -> anyhow::Result<TcpStream> {
    if !permit.is_confined() {
        let connection = connect_to_loopback(ports::open_sockets()?, port).await;
        return connection.with_context(|| format!("Nothing listens on port {port}."));
    }
    let servers = worker.data_dir.sandbox_folder(folder).join(ports::FOLDER);
    for server in run_blocking(move || ports::list_servers(&servers)).await {
        if let Ok(sockets) = run_blocking(move || ports::request_sockets(&server, port)).await
            && let Some(connection) = connect_to_loopback(sockets, port).await
        {
            return Ok(connection);
        }
    }
    bail!(
        "Nothing listens on port {port} in the sandbox of the task's run, or of a shell in its folder."
    )
}

async fn connect_to_loopback(sockets: Vec<OwnedFd>, port: u16) -> Option<TcpStream> {
    for (socket, address) in sockets.into_iter().zip(LOOPBACKS) {
        let socket = std::net::TcpStream::from(socket);
        socket.set_nonblocking(true).ok()?;
        let connecting = TcpSocket::from_std_stream(socket).connect(SocketAddr::new(address, port));
        if let Ok(Ok(connection)) = timeout(CONNECT_TIMEOUT, connecting).await {
            return Some(connection);
        }
    }
    None
}

/// Each direction ends by itself, as in TCP.
pub async fn relay(
    mut connection: TcpStream,
    input: &mut Input,
    output: &Output,
) -> anyhow::Result<TunnelEnd> {
    connection.set_nodelay(true)?;
    let (mut reader, mut writer) = connection.split();
    let receive = async {
        // After a failed write, what the other end has sent is still read.
        while let Frame::Data(bytes) = input.next().await.ok_or_else(closed_error)? {
            if writer.write_all(&bytes).await.is_err() {
                break;
            }
        }
        let _ = writer.shutdown().await;
        anyhow::Ok(())
    };
    let send = async {
        loop {
            let chunk = read_chunk(&mut reader)
                .await
                .context("The connection has failed")?;
            if chunk.is_empty() {
                return output.send(Frame::Eof(TunnelEof {})).await;
            }
            output.send(Frame::Data(chunk)).await?;
        }
    };
    tokio::try_join!(receive, send)?;
    Ok(TunnelEnd::default())
}
