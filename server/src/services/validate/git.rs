//! Validates repository addresses, branch names and shell commands. Blank text becomes `None`.

use crate::{Error, Result};

const MAX_COMMAND_BYTES: usize = 16 * 1024;
const MAX_ADDRESS_CHARS: usize = 2000;
const MAX_BRANCH_CHARS: usize = 250;
const MAX_PREFIX_CHARS: usize = 100;
const MAX_PATH_CHARS: usize = 1000;
const MAX_PATTERNS: usize = 200;

/// Validates a shell command, such as a check or a setup command.
pub fn command(field: &str, text: &str) -> Result<Option<String>> {
    super::bytes(field, text, MAX_COMMAND_BYTES)?;
    if text.contains('\0') {
        return Err(Error::invalid_input(format!(
            "`{field}` contains a NUL character."
        )));
    }
    let command = text.trim();
    Ok(if command.is_empty() {
        None
    } else {
        Some(command.to_owned())
    })
}

/// Validates a repository address: a URL, an scp-style address or an absolute path.
pub fn repository(text: &str) -> Result<Option<String>> {
    let address = super::line("repo", text, MAX_ADDRESS_CHARS)?;
    if address.is_empty() {
        return Ok(None);
    }
    // The prefix is the scheme of a URL, or the `user@host` of an scp-style address.
    let (prefix, rest) = address.split_once(':').unwrap_or_default();
    let authority = rest
        .strip_prefix("//")
        .and_then(|rest| rest.split('/').next())
        .unwrap_or_default();
    if let Some((user_info, _)) = authority.rsplit_once('@')
        && user_info.contains(':')
    {
        return Err(Error::invalid_input(
            "`repo` contains a password, which everyone in the project would see. \
             Give the password to git on the worker instead.",
        ));
    }

    // With `::`, git would run a remote helper, and `ext::` runs any command.
    let is_remote = !prefix.is_empty() && !prefix.contains(['/', ' ']) && !rest.starts_with(':');
    let looks_like_option = prefix.starts_with('-') || authority.starts_with('-');
    if address.starts_with('/') || (is_remote && !looks_like_option) {
        return Ok(Some(address));
    }
    Err(Error::invalid_input(
        "`repo` must be a URL, an address such as git@host:team/shop.git, \
         or an absolute path on a worker.",
    ))
}

/// Validates the web address of a forge, and removes its trailing slash.
pub fn forge_url(text: &str) -> Result<Option<String>> {
    let address = super::line("forge_url", text, MAX_ADDRESS_CHARS)?;
    if address.is_empty() {
        return Ok(None);
    }
    let is_web_address =
        url::Url::parse(&address).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    if !is_web_address || address.contains(['@', '?', '#']) {
        return Err(Error::invalid_input(
            "`forge_url` must be a web address such as https://git.example.com, with no user name \
             or password.",
        ));
    }
    Ok(Some(address.trim_end_matches('/').to_owned()))
}

/// Validates the start of a branch's name.
pub fn branch_prefix(text: &str) -> Result<Option<String>> {
    let prefix = super::line("branch_prefix", text, MAX_PREFIX_CHARS)?;
    branch("branch_prefix", &format!("{prefix}T1"))?;
    Ok((!prefix.is_empty()).then_some(prefix))
}

/// Validates a subfolder of a repository, and removes its `.` components and trailing slash.
pub fn directory(text: &str) -> Result<Option<String>> {
    let path = super::line("directory", text, MAX_PATH_CHARS)?;
    let mut parts: Vec<_> = path.split('/').collect();
    parts.retain(|part| !matches!(*part, "" | "."));
    if path.starts_with('/') || parts.iter().any(|part| matches!(*part, ".." | ".git")) {
        return Err(Error::invalid_input(
            "`directory` must be a folder inside the repository, such as apps/web.",
        ));
    }
    Ok((!parts.is_empty()).then(|| parts.join("/")))
}

/// Validates patterns for a `.gitignore` file, and leaves out the blank ones.
pub fn path_patterns(field: &str, patterns: &[String]) -> Result<Vec<String>> {
    super::count(field, patterns, MAX_PATTERNS)?;
    let mut valid = Vec::new();
    for pattern in patterns {
        if pattern.trim().contains('\n') {
            return Err(Error::invalid_input(format!(
                "Each of `{field}` must be one line."
            )));
        }
        let pattern = super::line(field, pattern, MAX_PATH_CHARS)?;
        // Git would match nothing with `./test.sh`, which people type for the file at the top.
        match pattern.strip_prefix("./") {
            Some(path) => valid.push(format!("/{path}")),
            None if pattern.is_empty() => {}
            None => valid.push(pattern),
        }
    }
    Ok(valid)
}

/// Validates a branch's name by the rules of `git check-ref-format --branch`.
pub fn branch(field: &str, text: &str) -> Result<Option<String>> {
    let name = super::line(field, text, MAX_BRANCH_CHARS)?;
    if name.is_empty() {
        return Ok(None);
    }
    let is_bad_component =
        |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
    let malformed = name.starts_with('-')
        || name.ends_with('.')
        || name.contains([' ', '~', '^', ':', '?', '*', '[', '\\'])
        || name.contains("..")
        || name.contains("@{")
        || matches!(name.as_str(), "@" | "HEAD")
        || name.split('/').any(is_bad_component);
    if malformed {
        return Err(Error::invalid_input(format!(
            "`{name}` cannot be the name of a branch."
        )));
    }
    Ok(Some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blank_text_means_none() {
        assert_eq!(command("check", " \n").unwrap(), None);
        assert_eq!(repository(" ").unwrap(), None);
        assert_eq!(branch("base", " ").unwrap(), None);
    }

    #[test]
    fn a_repository_is_a_remote_without_a_password_or_an_absolute_path() {
        for address in [
            "https://example.com/shop",
            "ssh://git@example.com:22/shop",
            "git@host:shop.git",
            "/srv/shop",
        ] {
            assert_eq!(repository(address).unwrap().as_deref(), Some(address));
        }
        for address in [
            "shop",
            "./a:b",
            "ext::true",
            "-x:shop",
            "ssh://-x/shop",
            "https://ann:secret@example.com/shop",
        ] {
            assert!(repository(address).is_err(), "{address}");
        }
    }

    #[test]
    fn branch_names_follow_the_rules_of_git() {
        for name in ["main", "release/1.2", "fix@home"] {
            assert_eq!(branch("base", name).unwrap().as_deref(), Some(name));
        }
        for name in [
            "-f", "a.", "a b", "a..b", "a@{1}", "@", "HEAD", "a//b", "a/.b", "a.lock", "a/",
        ] {
            assert!(branch("base", name).is_err(), "{name}");
        }
    }
}
