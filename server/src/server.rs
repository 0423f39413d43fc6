//! Starts the server: opens the data folder, and runs the listener and the background loops.

use anyhow::Context;
use axum::Router;
use belay_protocol::tokens::Fingerprint;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::admin::data_folder::{self, DataFolder};
use crate::admin::{backup, integrity};
use crate::app::App;
use crate::blob_store::Blobs;
use crate::blob_store::bucket::Bucket;
use crate::config::local_url;
use crate::keys::Keys;
use crate::store::Store;
use crate::transport::{grpc, http, listener, mcp};
use crate::{Config, background, reactions};

/// A running server. Dropping it stops it at once, which loses nothing.
pub struct Server {
    url: String,
    fingerprint: Fingerprint,
    tasks: JoinSet<()>,
    _folder: DataFolder,
}

impl Server {
    /// `console` serves every path that is not the API's. The binary passes it in, so that this crate
    /// builds without Node.js.
    pub async fn start(mut config: Config, console: Router) -> anyhow::Result<Self> {
        let folder = DataFolder::lock(&config.data_dir)?;
        integrity::require_usable_database(&config)?;
        folder.create_database()?;
        let socket = TcpListener::bind(config.listen)
            .await
            .with_context(|| format!("cannot listen on {}", config.listen))?;
        config.listen = socket.local_addr()?;
        let url = local_url(config.listen);

        let (tls, fingerprint) = folder.tls(&config.tls)?;
        let keys = Keys::new(&folder.master_key()?, fingerprint);
        let blobs = Blobs::open(&folder.blobs(), Bucket::open(&config.blobs)?)
            .context("cannot open the blob store")?;
        backup::before_migration(&config).await?;
        let store = Store::open(&folder.database(), reactions::REACTIONS)
            .context("cannot open the database")?;
        let app = App::new(config.clone(), store, keys, blobs);
        app.start(data_folder::owner_token_saver(&config.data_dir))
            .await?;
        folder.mark_initialized()?;
        folder.write_server_info(&url, config.public_url.as_ref(), fingerprint)?;

        let web = http::with_telemetry(
            http::router(app.clone(), console).merge(mcp::router(app.clone())),
            app.clone(),
        );
        let router = grpc::router(app.clone()).merge(web);
        let mut tasks = JoinSet::new();
        tasks.spawn(listener::serve(socket, tls, router, config.behind_proxy));
        let console_url = config
            .public_url
            .as_ref()
            .map_or_else(|| url.clone(), |url| url.origin().ascii_serialization());
        background::spawn(&app, console_url, &mut tasks);
        Ok(Self {
            url,
            fingerprint,
            tasks,
            _folder: folder,
        })
    }

    /// The URL for clients on this machine.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    pub async fn run_until(mut self, shutdown: CancellationToken) -> anyhow::Result<()> {
        tokio::select! {
            () = shutdown.cancelled() => {}
            ended = self.tasks.join_next() => anyhow::bail!("a server task stopped unexpectedly: {ended:?}"),
        }
        self.tasks.shutdown().await;
        Ok(())
    }
}
