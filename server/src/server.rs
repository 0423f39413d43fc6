//! Puts the parts together, and serves.

use anyhow::Context;
use belay_protocol::tokens::Fingerprint;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::admin::backup;
use crate::admin::data_folder::{self, DataFolder};
use crate::app::App;
use crate::blob_store::Blobs;
use crate::blob_store::bucket::Bucket;
use crate::config::local_url;
use crate::keys::Keys;
use crate::store::Store;
use crate::transport::{grpc, http, listener, mcp};
use crate::{Config, background, reactions};

/// A server that is serving. Dropping it stops it at once, which loses nothing.
pub struct Server {
    url: String,
    fingerprint: Fingerprint,
    tasks: JoinSet<()>,
    _folder: DataFolder,
}

impl Server {
    pub async fn start(mut config: Config) -> anyhow::Result<Self> {
        let folder = DataFolder::lock(&config.data_dir)?;
        let socket =
            TcpListener::bind(config.listen).await.with_context(|| format!("cannot listen on {}", config.listen))?;
        config.listen = socket.local_addr()?;
        let url = local_url(config.listen);

        let (tls, fingerprint) = folder.tls(&config.tls)?;
        let keys = Keys::new(&folder.master_key()?, fingerprint);
        let blobs = Blobs::open(&folder.blobs(), Bucket::open(&config.blobs)?).context("cannot open the blob store")?;
        backup::before_migration(&config).await?;
        let store = Store::open(&folder.database(), reactions::REACTIONS).context("cannot open the database")?;
        let app = App::new(config.clone(), store, keys, blobs);
        app.start(data_folder::owner_token_saver(&config.data_dir)).await?;
        folder.announce(&url, config.public_url.as_ref(), fingerprint)?;

        let web = http::observed(
            http::router(app.clone(), belay_console::router()).merge(mcp::router(app.clone())),
            app.clone(),
        );
        let router = grpc::router(app.clone()).merge(web);
        let mut tasks = JoinSet::new();
        tasks.spawn(listener::serve(socket, tls, router, config.behind_proxy));
        let console = config.public_url.as_ref().map_or_else(|| url.clone(), |url| url.origin().ascii_serialization());
        background::spawn(&app, console, &mut tasks);
        Ok(Self { url, fingerprint, tasks, _folder: folder })
    }

    /// Where a client on this machine reaches it.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    pub async fn run_until(mut self, shutdown: CancellationToken) -> anyhow::Result<()> {
        tokio::select! {
            () = shutdown.cancelled() => {}
            ended = self.tasks.join_next() => anyhow::bail!("a part of the server stopped by itself: {ended:?}"),
        }
        self.tasks.shutdown().await;
        Ok(())
    }
}
