//! The private folder that is HOME inside a sandbox: its links to a project's package caches, and
//! its copies of the user's settings for package managers.

use std::io;
use std::path::Path;

use crate::data_dir::create_private_folder;
use crate::untrusted_folder::UntrustedFolder;

/// Where package managers keep what they download. Each is a link into the project's caches.
const CACHE_FOLDERS: &[&str] = &[
    ".bun/install/cache",
    ".cache",
    ".cargo/git",
    ".cargo/registry",
    ".gradle/caches",
    ".gradle/wrapper",
    ".local/share/pnpm/store",
    ".m2/repository",
    ".npm",
    ".nuget/packages",
    ".yarn/berry/cache",
    "go/pkg/mod",
];
/// With these, one Cargo at a time changes its cache.
const CACHE_LOCKS: &[&str] = &[".cargo/.package-cache", ".cargo/.package-cache-mutate"];

/// They name mirrors and default versions.
const SETTINGS_FILES: &[&str] = &[
    ".cargo/config.toml",
    ".config/go/env",
    ".config/pip/pip.conf",
    ".config/uv/uv.toml",
    ".gemrc",
    ".npmrc",
    ".pip/pip.conf",
    ".tool-versions",
    ".yarnrc",
    ".yarnrc.yml",
];
const CREDENTIAL_WORDS: &[&str] = &[
    "_auth",
    "_key",
    "-key",
    "apikey",
    "authident",
    "password",
    "secret",
    "token",
];

pub fn link_caches(private_home: &Path, caches: &Path) -> io::Result<()> {
    let in_caches = |name: &str| name.trim_start_matches('.').replace('/', "-");
    create_private_folder(caches)?;
    let shared = UntrustedFolder::open(caches)?;
    for name in CACHE_FOLDERS {
        shared.create_folder(&caches.join(in_caches(name)))?;
    }
    for name in CACHE_FOLDERS.iter().chain(CACHE_LOCKS) {
        link(private_home, Path::new(name), &caches.join(in_caches(name)))?;
    }
    Ok(())
}

/// Makes `name` in the private home a symlink, unless something is there.
pub fn link(private_home: &Path, name: &Path, target: &Path) -> io::Result<()> {
    UntrustedFolder::open(private_home)?.link_if_absent(&private_home.join(name), target)
}

/// Lines that may hold a credential are left out.
pub fn copy_settings(home: &Path, private_home: &Path) -> io::Result<()> {
    let folder = UntrustedFolder::open(private_home)?;
    for name in SETTINGS_FILES {
        if let Ok(settings) = std::fs::read_to_string(home.join(name)) {
            folder.replace(&private_home.join(name), remove_credentials(&settings))?;
        }
    }
    Ok(())
}

fn remove_credentials(settings: &str) -> String {
    let is_credential = |line: &&str| {
        let separators = ["=", ": ", "\" "];
        let name = separators
            .iter()
            .find_map(|separator| line.split_once(separator));
        let name = name.map_or("", |(name, _)| name).to_lowercase();
        let has_login_in_url = line
            .split_once("://")
            .is_some_and(|(_, rest)| rest.contains('@'));
        has_login_in_url || CREDENTIAL_WORDS.iter().any(|word| name.contains(word))
    };
    settings
        .split_inclusive('\n')
        .filter(|line| !is_credential(line))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrors_are_kept_and_credentials_are_not() {
        for (line, is_kept) in [
            ("registry=https://mirror.example/keys/npm\n", true),
            ("@team:registry=https://mirror.example\n", true),
            ("//mirror.example/:_authToken=abc\n", false),
            ("index-url = https://pat:abc@mirror.example/simple\n", false),
            ("    https://pat:abc@mirror.example/simple\n", false),
            ("  npmAuthToken: abc\n", false),
            ("\"//mirror.example/:_password\" \"YWJj\"\n", false),
            ("token = \"abc\"\n", false),
            ("keygen = [\n", true),
            ("_auth=YWJj\n", false),
            (":rubygems_api_key: abc\n", false),
            ("[source.crates-io]\n", true),
            ("nodejs 22.1.0\n", true),
        ] {
            assert_eq!(remove_credentials(line) == line, is_kept, "{line}");
        }
    }
}
