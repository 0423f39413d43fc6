//! Derives where a repository is on Gitea or Forgejo from its git URL.

use url::Url;

pub struct Address {
    /// The forge's web address, with no trailing slash and no user name.
    root: String,
    pub owner: String,
    pub name: String,
    /// The URL for which git is asked for credentials. It always has the host of `root`.
    pub credential_url: String,
}

impl Address {
    /// An SSH address implies HTTPS on the same host, unless `forge_url` names another address.
    pub fn parse(repo: &str, forge_url: Option<&str>) -> Option<Self> {
        let url = match repo.split_once(':')? {
            (_, rest) if rest.starts_with("//") => Url::parse(repo),
            (host, path) => Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))),
        };
        let url = url.ok()?;
        let (rest, name) = url.path().trim_end_matches('/').rsplit_once('/')?;
        let (prefix, owner) = rest.rsplit_once('/')?;
        let name = name.strip_suffix(".git").unwrap_or(name);

        let is_web = matches!(url.scheme(), "http" | "https");
        let root = match forge_url {
            Some(root) => Url::parse(root)
                .ok()?
                .as_str()
                .trim_end_matches('/')
                .to_owned(),
            None if is_web => format!("{}{prefix}", url.origin().ascii_serialization()),
            None => format!("https://{}", url.host_str()?),
        };
        let credential_url = if is_web && forge_url.is_none() {
            url.to_string()
        } else {
            format!("{root}/{owner}/{name}.git")
        };
        Some(Self {
            root,
            owner: owner.to_owned(),
            name: name.to_owned(),
            credential_url,
        })
    }

    pub fn root(&self) -> &str {
        &self.root
    }

    pub fn api_url(&self, route: &str) -> String {
        format!(
            "{}/api/v1/repos/{}/{}/{route}",
            self.root, self.owner, self.name
        )
    }

    /// `None` unless `url` is a pull request of this repository. The host is not compared, because
    /// the forge's links can have another than the one by which the worker reaches it.
    pub fn pull_request_number(&self, url: &str) -> Option<u64> {
        let (repository, number) = url.rsplit_once("/pulls/")?;
        let path = format!("/{}/{}", self.owner, self.name).to_lowercase();
        if !repository.to_lowercase().ends_with(&path) {
            return None;
        }
        number.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_asked_for_the_host_that_gets_them() {
        for (repo, forge_url, root, credential_url) in [
            ("https://h/o/r", None, "https://h", "https://h/o/r"),
            (
                "http://u@h:3000/git/o/r.git",
                None,
                "http://h:3000/git",
                "http://u@h:3000/git/o/r.git",
            ),
            ("git@h:o/r.git", None, "https://h", "https://h/o/r.git"),
            (
                "ssh://git@h:2222/o/r.git",
                None,
                "https://h",
                "https://h/o/r.git",
            ),
            (
                "git@h:o/r.git",
                Some("http://w:3000"),
                "http://w:3000",
                "http://w:3000/o/r.git",
            ),
            (
                "https://h/o/r.git",
                Some("https://w"),
                "https://w",
                "https://w/o/r.git",
            ),
        ] {
            let address = Address::parse(repo, forge_url).unwrap();
            assert_eq!(
                address.api_url("pulls"),
                format!("{root}/api/v1/repos/o/r/pulls")
            );
            assert_eq!(address.credential_url, credential_url);
        }
        assert!(Address::parse("https://h/r.git", None).is_none());
    }
}
