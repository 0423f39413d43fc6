//! A TCP link that a test can cut, or make silent.

use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up,
    Silent,
    LosingReplies,
    Cut,
}

pub struct Proxy {
    pub url: String,
    link: watch::Sender<Link>,
    listener: JoinHandle<()>,
}

impl Proxy {
    pub async fn to(target: String) -> Self {
        Self::between("127.0.0.1", target).await
    }

    pub async fn between(host: &str, target: String) -> Self {
        let listener = TcpListener::bind((host, 0)).await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (link, state) = watch::channel(Link::Up);
        let listener = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(carry(client, target.clone(), state.clone()));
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
        self.link.send_replace(Link::Cut);
    }

    /// Keeps the connections open, but carries nothing until it is restored.
    pub fn silence(&self) {
        self.link.send_replace(Link::Silent);
    }

    /// Each new connection carries a request, and is closed when its reply begins. Older ones fall silent.
    pub fn lose_replies(&self) {
        self.link.send_replace(Link::LosingReplies);
    }

    pub fn restore(&self) {
        self.link.send_replace(Link::Up);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn carry(mut client: TcpStream, target: String, mut link: watch::Receiver<Link>) {
    if *link.borrow() == Link::LosingReplies {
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
        if now == Link::Cut {
            return;
        }
        tokio::select! {
            biased;
            changed = link.changed() => if changed.is_err() { return },
            _ = &mut copying, if now == Link::Up => return,
        }
    }
}
