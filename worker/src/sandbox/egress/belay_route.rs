//! Where the server is now. A sandbox always reaches it by plain HTTP on its own loopback, so a run
//! follows a server that moves to another host or scheme.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use belay_protocol::tls;
use belay_protocol::tokens::Fingerprint;
use rustls::ClientConfig;

use crate::sandbox::cli_state::Origin;

pub struct BelayRoute {
    /// The server's address when the run started.
    first: Origin,
    fingerprint: Option<Fingerprint>,
    url_history_file: PathBuf,
}

impl BelayRoute {
    pub fn new(
        url: &str,
        fingerprint: Option<&str>,
        url_history_file: PathBuf,
    ) -> anyhow::Result<Self> {
        let first = Origin::parse(url).with_context(|| format!("`{url}` is not a server's URL"))?;
        let fingerprint = fingerprint.map(str::parse::<Fingerprint>).transpose();
        Ok(Self {
            first,
            fingerprint: fingerprint.map_err(anyhow::Error::msg)?,
            url_history_file,
        })
    }

    /// A server on this machine keeps its address inside, so the links that `belay` prints work.
    pub fn port_inside(&self) -> u16 {
        const FIRST_UNPRIVILEGED_PORT: u16 = 1024;
        let first = &self.first;
        if first.is_localhost() && !first.is_tls && first.port >= FIRST_UNPRIVILEGED_PORT {
            first.port
        } else {
            0
        }
    }

    /// A history that lacks the first address is that of another server.
    pub fn current(&self) -> Origin {
        let history = std::fs::read_to_string(&self.url_history_file).unwrap_or_default();
        let origins: Vec<_> = history.lines().filter_map(Origin::parse).collect();
        match origins.last() {
            Some(last) if origins.contains(&self.first) => last.clone(),
            _ => self.first.clone(),
        }
    }

    pub fn pinned_tls_config(&self) -> Option<Arc<ClientConfig>> {
        let mut config = tls::pinned(self.fingerprint?);
        config.alpn_protocols.retain(|protocol| protocol != b"h2");
        Some(Arc::new(config))
    }
}
