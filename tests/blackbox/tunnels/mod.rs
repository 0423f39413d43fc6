//! Tunnels: commands, terminals and forwarded ports in a task's folder.

mod commands;
mod rights;
mod sandbox;
mod terminals;

use futures_util::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::support::*;

/// A server whose agent `coder` has completed T1, and has left `result.txt` in its folder.
async fn start_with_completed_task() -> (Belay, Worker) {
    let belay = Belay::start().await;
    let worker = belay
        .scripted_agent("coder", "echo made > result.txt")
        .await;
    let task = belay.create_task("Make it", "coder").await;
    belay.wait_for_task_state(&task, "completed").await;
    (belay, worker)
}

fn exec(belay: &Belay, script: &str) -> std::process::Command {
    belay.command(&["task", "exec", "T1", "--", "bash", "-c", script])
}

/// Starts a command that never ends and reads nothing. Returns it with the remote process's id.
async fn start_sleeper(belay: &Belay, caller: &Api) -> (Running, i32) {
    let mut command = exec(belay, "trap '' HUP; echo pid $$; exec sleep 6000");
    command.env("BELAY_TOKEN", &caller.token);
    let mut running = Running::start(command);
    let line = running.wait_for_line("pid ").await;
    (running, line["pid ".len()..].parse().unwrap())
}

async fn open_tunnel(caller: &Api, fields: Value) -> Reply {
    caller.call("POST", "/tasks/T1/tunnels", fields).await
}

/// A tunnel's WebSocket, as a program of a user's would use it.
struct Socket(WebSocketStream<TcpStream>);

impl Socket {
    async fn connect(caller: &Api, tunnel: &Value) -> Self {
        Self::connect_from(caller, tunnel, &caller.url)
            .await
            .unwrap()
    }

    /// Fails with the HTTP status.
    async fn connect_from(caller: &Api, tunnel: &Value, origin: &str) -> Result<Self, u16> {
        let address = caller.url.trim_start_matches("http://");
        let url = format!("ws://{address}/api/v1/tunnels/{}", text(&tunnel["id"]));
        let mut request = url.into_client_request().unwrap();
        let headers = request.headers_mut();
        headers.insert(
            "authorization",
            format!("Bearer {}", caller.token).parse().unwrap(),
        );
        headers.insert("origin", origin.parse().unwrap());
        let connection = TcpStream::connect(address).await.unwrap();
        match tokio_tungstenite::client_async(request, connection).await {
            Ok((socket, _)) => Ok(Self(socket)),
            Err(tungstenite::Error::Http(response)) => Err(response.status().as_u16()),
            Err(error) => panic!("the handshake failed: {error}"),
        }
    }

    async fn type_keys(&mut self, keys: &str) {
        self.0.send(Message::binary(keys.to_owned())).await.unwrap();
    }

    async fn control(&mut self, message: Value) {
        self.0
            .send(Message::text(message.to_string()))
            .await
            .unwrap();
    }

    async fn next(&mut self) -> Message {
        with_timeout("a message", self.0.next())
            .await
            .unwrap()
            .unwrap()
    }

    /// Reads output until it contains `part`, and returns it.
    async fn read_until(&mut self, part: &str) -> String {
        let mut output = String::new();
        while !output.contains(part) {
            match self.next().await {
                Message::Binary(bytes) => output += &String::from_utf8_lossy(&bytes[1..]),
                Message::Text(notice) => panic!("{notice} came before `{part}`, after:\n{output}"),
                _ => {}
            }
        }
        output
    }

    /// Skips output, and returns the next text message.
    async fn notice(&mut self) -> Value {
        loop {
            if let Message::Text(json) = self.next().await {
                return serde_json::from_str(&json).unwrap();
            }
        }
    }
}
