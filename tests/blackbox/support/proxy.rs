//! A TCP proxy that a test can cut or stall.

use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

#[derive(Clone, Copy, PartialEq)]
enum LinkState {
    Up,
    Silent,
    LosingReplies,
    Cut,
}

pub struct Proxy {
    pub url: String,
    link: watch::Sender<LinkState>,
    listener: JoinHandle<()>,
}

impl Proxy {
    pub async fn to(target: String) -> Self {
        Self::between("127.0.0.1", target).await
    }

    pub async fn between(host: &str, target: String) -> Self {
        let listener = TcpListener::bind((host, 0)).await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (link, state) = watch::channel(LinkState::Up);
        let listener = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(forward(client, target.clone(), state.clone()));
            }
        });
        Self {
            url,
            link,
            listener,
        }
    }

    /// Closes every connection, and each new one. No byte passes after this call.
    pub fn cut(&self) {
        self.link.send_replace(LinkState::Cut);
    }

    /// Keeps the connections open, but forwards nothing until the proxy is restored.
    pub fn silence(&self) {
        self.link.send_replace(LinkState::Silent);
    }

    /// Each new connection forwards its request, and closes when the reply begins. Existing
    /// connections stall.
    pub fn lose_replies(&self) {
        self.link.send_replace(LinkState::LosingReplies);
    }

    pub fn restore(&self) {
        self.link.send_replace(LinkState::Up);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn forward(mut client: TcpStream, target: String, mut link: watch::Receiver<LinkState>) {
    if *link.borrow() == LinkState::LosingReplies {
        let Ok(mut server) = TcpStream::connect(target).await else {
            return;
        };
        let (mut replies, mut requests) = server.split();
        tokio::select! {
            _ = tokio::io::copy(&mut client, &mut requests) => return,
            _ = replies.read_u8() => return,
        }
    }
    let mut copying = std::pin::pin!(async {
        let mut server = TcpStream::connect(target).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await
    });
    loop {
        let now = *link.borrow_and_update();
        if now == LinkState::Cut {
            return;
        }
        tokio::select! {
            biased;
            changed = link.changed() => if changed.is_err() { return },
            _ = &mut copying, if now == LinkState::Up => return,
        }
    }
}
