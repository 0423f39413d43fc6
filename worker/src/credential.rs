//! Enrolls the worker with a server, and stores the resulting credential.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use belay_protocol::tokens::Fingerprint;
use belay_protocol::worker::{CheckReply, CheckRequest, JoinRequest, PROTOCOL, SILENCE_TIMEOUT};
use serde::{Deserialize, Serialize};

use crate::data_dir::{DataDir, Durability, write_private};
use crate::dial::{self, Address};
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
        dial::connect(
            &self.url.parse()?,
            self.fingerprint.parse().map_err(anyhow::Error::msg)?,
        )
        .await
    }

    /// Asks the server whether it knows this worker, without disturbing its link.
    pub async fn check(&self) -> anyhow::Result<CheckReply> {
        let mut request = tonic::Request::new(CheckRequest {});
        request
            .metadata_mut()
            .insert("authorization", uplink::bearer(&self.token)?);
        let mut client = self.connect().await?;
        let reply = tokio::time::timeout(SILENCE_TIMEOUT, client.check(request)).await;
        Ok(reply
            .with_context(|| format!("{} did not answer", self.url))?
            .map_err(dial::status_to_error)?
            .into_inner())
    }
}

#[derive(Clone, Debug)]
pub struct Enrollment {
    /// The name that the server knows this worker by.
    pub name: String,
    pub url: String,
    /// The fingerprint of the server's certificate.
    pub fingerprint: String,
}

/// Exchanges a join token for the worker's own token, and saves that in the data folder in place of
/// any earlier one. The name defaults to the machine's.
pub async fn join(
    data_path: &Path,
    url: &str,
    token: &str,
    name: Option<&str>,
) -> anyhow::Result<Enrollment> {
    let token = token.trim();
    let fingerprint = Fingerprint::in_join_token(token).context(
        "that is not a complete join token; one looks like \
             `belay_join_<secret>.<fingerprint>`",
    )?;
    let address: Address = url.parse()?;
    // Lock before the token is used, so that an unusable folder does not waste it.
    let data_dir = DataDir::new(data_path)?;
    let _lock = data_dir.lock(Duration::ZERO).await?;

    let name = name.map_or_else(default_name, str::to_owned);
    let request = JoinRequest {
        join_token: token.to_owned(),
        name,
        protocol: PROTOCOL,
    };
    let mut client = dial::connect(&address, fingerprint).await?;
    let reply = tokio::time::timeout(SILENCE_TIMEOUT, client.join(request))
        .await
        .map_err(|_| anyhow!("{address} did not answer"))?
        .map_err(|status| anyhow!("{address} refused the join: {}", status.message()))?
        .into_inner();
    let url = address.to_string();
    let fingerprint = fingerprint.to_string();
    save(
        &data_dir,
        &Credential {
            url,
            fingerprint,
            name: reply.name,
            token: reply.token,
        },
    )?;
    let _ = std::fs::remove_file(data_dir.refusal_file());
    // The file lists the addresses of the previous server.
    let _ = std::fs::remove_file(data_dir.url_history_file());
    joined(data_path)
}

/// The server that the data folder is enrolled with, and the worker's name there.
pub fn joined(data_path: &Path) -> anyhow::Result<Enrollment> {
    let Credential {
        name,
        url,
        fingerprint,
        ..
    } = load(&DataDir::new(data_path)?)?;
    Ok(Enrollment {
        name,
        url,
        fingerprint,
    })
}

pub fn is_joined(data_path: &Path) -> bool {
    DataDir::new(data_path).is_ok_and(|data_dir| data_dir.credential_file().exists())
}

/// Checks that the server which the data folder is enrolled with answers at `url`.
pub async fn check_url(data_path: &Path, url: &str) -> anyhow::Result<()> {
    let credential = Credential {
        url: url.to_owned(),
        ..load(&DataDir::new(data_path)?)?
    };
    credential.check().await?;
    Ok(())
}

/// Points an enrolled worker and its runs at the server's new address. The fingerprint stays
/// pinned.
pub fn set_url(data_path: &Path, url: &str) -> anyhow::Result<()> {
    let data_dir = DataDir::new(data_path)?;
    let credential = load(&data_dir)?;
    let url = url.parse::<Address>()?.to_string();
    if credential.url == url {
        return Ok(());
    }
    let history = std::fs::read_to_string(data_dir.url_history_file()).unwrap_or_default();
    let mut urls: Vec<_> = history
        .lines()
        .filter(|line| *line != url && *line != credential.url)
        .collect();
    urls.extend([credential.url.as_str(), url.as_str(), ""]);
    write_private(
        &data_dir.url_history_file(),
        urls.join("\n").as_bytes(),
        Durability::Crash,
    )
    .with_context(|| format!("cannot write {}", data_dir.url_history_file().display()))?;
    save(&data_dir, &Credential { url, ..credential })
}

pub fn set_token(data_dir: &DataDir, token: &str) -> anyhow::Result<()> {
    save(
        data_dir,
        &Credential {
            token: token.to_owned(),
            ..load(data_dir)?
        },
    )
}

pub fn load(data_dir: &DataDir) -> anyhow::Result<Credential> {
    let path = data_dir.credential_file();
    let bytes = match std::fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!(
                "{} has not joined a server; run `belay worker join URL TOKEN` first",
                data_dir.path().display()
            )
        }
        other => other.with_context(|| format!("cannot read {}", path.display()))?,
    };
    saved_state::decode(&bytes).map_err(|error| {
        let context = match error {
            DecodeError::NewerVersion(_) => format!("cannot read {}", path.display()),
            DecodeError::Damaged(_) => {
                format!("{} is damaged; join the server again", path.display())
            }
        };
        anyhow::Error::new(error).context(context)
    })
}

fn save(data_dir: &DataDir, credential: &Credential) -> anyhow::Result<()> {
    let path = data_dir.credential_file();
    write_private(
        &path,
        saved_state::encode(credential).as_bytes(),
        Durability::PowerCut,
    )
    .with_context(|| format!("cannot write {}", path.display()))
}

/// Keeps a refused copy from connecting again. Otherwise its service manager would restart it until
/// it happened to connect while the other machine was restarting, and it would take that one's work.
pub fn record_refusal(data_dir: &DataDir, reason: &str) -> anyhow::Result<()> {
    let path = data_dir.refusal_file();
    write_private(&path, reason.as_bytes(), Durability::PowerCut)
        .with_context(|| format!("cannot write {}", path.display()))
}

pub fn require_not_refused(data_dir: &DataDir) -> anyhow::Result<()> {
    let path = data_dir.refusal_file();
    match std::fs::read_to_string(&path) {
        Ok(reason) => bail!(
            "the server has refused this machine: {reason} If the other machine is gone for good, \
             delete {} instead",
            path.display()
        ),
        Err(_) => Ok(()),
    }
}

pub fn hostname() -> String {
    nix::unistd::gethostname()
        .map(|name| name.to_string_lossy().into_owned())
        .unwrap_or_default()
}

fn default_name() -> String {
    let host = hostname().to_ascii_lowercase();
    let label = host
        .split('.')
        .next()
        .unwrap_or_default()
        .replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    match label.trim_matches('-') {
        "" => "worker".to_owned(),
        name => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_credential_of_version_1_is_read() {
        let saved = include_bytes!("fixtures/v1/credential.json");
        crate::saved_state::assert_round_trips::<super::Credential>(saved);
    }
}
