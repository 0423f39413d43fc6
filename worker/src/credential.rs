//! Joining a server, and the file that remembers it.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use belay_protocol::tokens::Fingerprint;
use belay_protocol::worker::{CheckReply, CheckRequest, JoinRequest, PROTOCOL, SILENCE};
use serde::{Deserialize, Serialize};

use crate::dial::{self, Address};
use crate::home::{Durability, Home, write_private};
use crate::saved_state::{self, DecodeError};
use crate::uplink;

#[derive(Clone, Serialize, Deserialize)]
pub struct Credential {
    pub url: String,
    pub fingerprint: String,
    pub name: String,
    pub token: String,
}

impl Credential {
    pub async fn connect(&self) -> anyhow::Result<dial::Client> {
        dial::connect(&self.url.parse()?, self.fingerprint.parse().map_err(anyhow::Error::msg)?).await
    }

    /// Asks the server whether it knows this worker, without disturbing its link.
    pub async fn check(&self) -> anyhow::Result<CheckReply> {
        let mut request = tonic::Request::new(CheckRequest {});
        request.metadata_mut().insert("authorization", uplink::bearer(&self.token)?);
        let mut client = self.connect().await?;
        let reply = tokio::time::timeout(SILENCE, client.check(request)).await;
        Ok(reply.with_context(|| format!("{} did not answer", self.url))?.map_err(dial::explain)?.into_inner())
    }
}

#[derive(Clone, Debug)]
pub struct Joined {
    /// The name that the server knows this worker by.
    pub name: String,
    pub url: String,
    /// Of the server's certificate.
    pub fingerprint: String,
}

/// Trades a join token for this worker's own, and saves that in `data_dir` in place of any earlier one.
/// The name defaults to the machine's.
pub async fn join(data_dir: &Path, url: &str, token: &str, name: Option<&str>) -> anyhow::Result<Joined> {
    let token = token.trim();
    let fingerprint = Fingerprint::in_join_token(token)
        .context("that is not a whole join token; one looks like `belay_join_<secret>.<fingerprint>`")?;
    let address: Address = url.parse()?;
    // Before the token is spent, so that a folder that cannot be used does not cost it.
    let home = Home::at(data_dir)?;
    let _lock = home.lock(Duration::ZERO).await?;

    let name = name.map_or_else(default_name, str::to_owned);
    let request = JoinRequest { join_token: token.to_owned(), name, protocol: PROTOCOL };
    let mut client = dial::connect(&address, fingerprint).await?;
    let reply = tokio::time::timeout(SILENCE, client.join(request))
        .await
        .map_err(|_| anyhow!("{address} did not answer"))?
        .map_err(|status| anyhow!("{address} refused the join: {}", status.message()))?
        .into_inner();
    let (url, fingerprint) = (address.to_string(), fingerprint.to_string());
    save(&home, &Credential { url, fingerprint, name: reply.name, token: reply.token })?;
    // They were another server's addresses.
    let _ = std::fs::remove_file(home.moves());
    joined(data_dir)
}

/// Which server `data_dir` has joined, and under what name.
pub fn joined(data_dir: &Path) -> anyhow::Result<Joined> {
    load(&Home::at(data_dir)?).map(|Credential { name, url, fingerprint, .. }| Joined { name, url, fingerprint })
}

pub fn is_joined(data_dir: &Path) -> bool {
    Home::at(data_dir).is_ok_and(|home| home.credential().exists())
}

/// Whether the server that `data_dir` has joined answers at `url`.
pub async fn check_url(data_dir: &Path, url: &str) -> anyhow::Result<()> {
    Credential { url: url.to_owned(), ..load(&Home::at(data_dir)?)? }.check().await.map(drop)
}

/// Points a joined worker and its runs at the server's new address. The fingerprint stays pinned.
pub fn set_url(data_dir: &Path, url: &str) -> anyhow::Result<()> {
    let home = Home::at(data_dir)?;
    let (credential, url) = (load(&home)?, url.parse::<Address>()?.to_string());
    if credential.url == url {
        return Ok(());
    }
    let earlier = std::fs::read_to_string(home.moves()).unwrap_or_default();
    let mut moves: Vec<_> = earlier.lines().filter(|one| *one != url && *one != credential.url).collect();
    moves.extend([credential.url.as_str(), url.as_str(), ""]);
    write_private(&home.moves(), moves.join("\n").as_bytes(), Durability::Crash)
        .with_context(|| format!("cannot write {}", home.moves().display()))?;
    save(&home, &Credential { url, ..credential })
}

pub fn set_token(home: &Home, token: &str) -> anyhow::Result<()> {
    save(home, &Credential { token: token.to_owned(), ..load(home)? })
}

pub fn load(home: &Home) -> anyhow::Result<Credential> {
    let path = home.credential();
    let bytes = match std::fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("{} has not joined a server; run `belay worker join URL TOKEN` first", home.folder().display())
        }
        other => other.with_context(|| format!("cannot read {}", path.display()))?,
    };
    saved_state::decode(&bytes).map_err(|error| {
        let context = match error {
            DecodeError::NewerVersion(_) => format!("cannot read {}", path.display()),
            DecodeError::Damaged(_) => format!("{} is damaged; join the server again", path.display()),
        };
        anyhow::Error::new(error).context(context)
    })
}

fn save(home: &Home, credential: &Credential) -> anyhow::Result<()> {
    let path = home.credential();
    write_private(&path, saved_state::encode(credential).as_bytes(), Durability::PowerCut)
        .with_context(|| format!("cannot write {}", path.display()))
}

pub fn hostname() -> String {
    nix::unistd::gethostname().map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
}

fn default_name() -> String {
    let host = hostname().to_ascii_lowercase();
    let label = host.split('.').next().unwrap_or_default().replace(|one: char| !one.is_ascii_alphanumeric(), "-");
    Some(label.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("worker").to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_credential_of_version_1_is_read() {
        let saved = include_bytes!("fixtures/v1/credential.json");
        crate::saved_state::assert_round_trips::<super::Credential>(saved);
    }
}
