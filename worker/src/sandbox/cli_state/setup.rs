//! The operations with which an adapter describes its CLI's place in the sandbox.
//!
//! Only what the machine's owner has set is trusted. An agent's variable can supply a key, but it
//! cannot make a folder visible, make a host reachable, or receive the owner's key.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use belay_protocol::tokens::PERSON_PREFIX;
use serde_json::Value;

use super::folder::{Folder, read_text};
use super::keys::{Key, KeyCommand, Source};
use super::login::{Login, LoginFile};
use super::model_access::{Endpoint, ModelAccess, Origin};
use super::{CliState, mcp_programs};
use crate::adapters::guidance::instructions::{MAX_IMPORT_DEPTH, find_mentions};
use crate::data_dir::create_private_folder;
use crate::environment::Environment;
use crate::sandbox::Mount;

const PLACEHOLDER_PREFIX: &str = "belay-placeholder-";
/// Instructions, and the scripts of hooks, that users keep beside their settings.
const SHARED_EXTENSIONS: [&str; 6] = ["md", "sh", "py", "js", "mjs", "ts"];

pub struct CliSetup<'a> {
    pub command: &'a [String],
    pub home: &'a Path,
    state_folder: &'a Path,
    env: Environment,
    /// What the machine's owner has set, with the real keys.
    owner_env: Environment,
    keys: Vec<Key>,
    mounts: Vec<Mount>,
    programs: Vec<PathBuf>,
    notices: Vec<String>,
    model: ModelAccess,
}

impl<'a> CliSetup<'a> {
    pub(super) fn new(
        command: &'a [String],
        env: Environment,
        agent_variables: &[String],
        home: &'a Path,
        state_folder: &'a Path,
    ) -> Self {
        let mut owner_env = env.clone();
        owner_env.retain(|name, _| !agent_variables.contains(name));
        Self {
            command,
            home,
            state_folder,
            env,
            owner_env,
            keys: Vec::new(),
            mounts: Vec::new(),
            programs: Vec::new(),
            notices: Vec::new(),
            model: ModelAccess::default(),
        }
    }

    pub(super) fn into_state(mut self) -> anyhow::Result<CliState> {
        let mut programs = Vec::new();
        for path in std::mem::take(&mut self.programs) {
            // As a toolchain, a program in the CLI's own folder could bring that whole folder.
            match self.find_replaced_folder(&path) {
                Some(folder) => self.share_below(&folder, &path)?,
                None => programs.push(path),
            }
        }
        Ok(CliState {
            mounts: self.mounts,
            programs,
            notices: self.notices,
            env: self.env,
            logins: self.model.logins.clone(),
            model: self.model,
        })
    }

    /// A variable that the machine's owner has set.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = self.owner_env.get(name);
        value.filter(|value| !value.is_empty()).cloned()
    }

    /// The folder that the variable names, or else `default` under HOME.
    pub fn folder_from(&self, variable: &str, default: &str) -> PathBuf {
        let named = self.variable(variable).map(PathBuf::from);
        let named = named.filter(|path| path.is_absolute());
        named.unwrap_or_else(|| self.home.join(default))
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.env.insert(name.into(), value.into());
        self.owner_env.insert(name.into(), value.into());
    }

    pub fn set_default_variable(&mut self, name: &str, value: &str) {
        if !self.env.contains_key(name) {
            self.set_variable(name, value);
        }
    }

    /// Takes defaults from one of the user's `.env` files, which itself stays outside.
    pub fn load_dotenv(&mut self, path: &Path) -> anyhow::Result<()> {
        for line in read_text(path)?.lines() {
            let words = shlex::split(line).unwrap_or_default();
            let assignment = words.iter().find(|word| *word != "export");
            if let Some((name, value)) = assignment.and_then(|word| word.split_once('='))
                && !name.is_empty()
            {
                self.set_default_variable(name, value);
            }
        }
        Ok(())
    }

    /// Mounts a folder of the task's own in the place of the user's folder `real`.
    pub fn replace_folder(
        &mut self,
        name: &str,
        real: PathBuf,
        writable: bool,
    ) -> anyhow::Result<Folder> {
        let private = self.state_folder.join(name);
        create_private_folder(&private)
            .with_context(|| format!("cannot create {}", private.display()))?;
        self.mounts.push(Mount {
            source: private.clone(),
            target: real.clone(),
            writable,
        });
        Ok(Folder { real, private })
    }

    /// Shows these entries of the user's folder read-only, and its instructions and scripts.
    pub fn share_entries(&mut self, folder: &Folder, names: &[&str]) -> anyhow::Result<()> {
        let mut shared = Vec::new();
        for entry in std::fs::read_dir(&folder.real)
            .into_iter()
            .flatten()
            .flatten()
        {
            let path = entry.path();
            let Ok(name) = entry.file_name().into_string() else {
                continue;
            };
            let extension = name.rsplit_once('.').map(|(_, extension)| extension);
            let is_shared = names.contains(&name.as_str())
                || extension.is_some_and(|extension| SHARED_EXTENSIONS.contains(&extension));
            if is_shared && path.exists() {
                self.share_in(folder, &name, &path)?;
                self.share_link_targets(&path);
                shared.push(path);
            }
        }
        for path in shared {
            self.share_imports(&path, 0)?;
        }
        Ok(())
    }

    /// Shows the Markdown files that one of the user's instruction files imports with `@path`.
    fn share_imports(&mut self, file: &Path, depth: usize) -> anyhow::Result<()> {
        if !is_markdown(file) || depth == MAX_IMPORT_DEPTH {
            return Ok(());
        }
        let folder = file.parent().unwrap_or(file);
        for mention in find_mentions(&read_text(file).unwrap_or_default()) {
            let import = match mention.strip_prefix("~/") {
                Some(rest) => self.home.join(rest),
                None => folder.join(&mention),
            };
            let import = without_parent_steps(&import);
            if is_markdown(&import) && !self.is_shared(&import) {
                match self.find_replaced_folder(&import) {
                    Some(folder) => self.share_below(&folder, &import)?,
                    None => self.mount_read_only(&import, &import),
                }
                self.share_imports(&import, depth + 1)?;
            }
        }
        Ok(())
    }

    /// Shows the code of the MCP servers in `table` of the user's settings. A server that has a
    /// person's Belay token is removed, because the agent could read it and act as that person.
    pub fn share_mcp_servers(&mut self, settings: &mut Value, table: &str) {
        let Some(servers) = settings.get_mut(table).and_then(Value::as_object_mut) else {
            return;
        };
        servers.retain(|name, server| {
            let has_token = server.to_string().contains(PERSON_PREFIX);
            if has_token {
                self.notices.push(format!(
                    "Left out from the sandbox: the MCP server {name} in the CLI's settings, \
                     because it has a person's Belay token."
                ));
            }
            !has_token
        });
        let paths = mcp_programs::find(servers, self.home);
        let paths = paths.iter().map(|path| without_parent_steps(path));
        self.programs.extend(paths);
    }

    fn is_shared(&self, path: &Path) -> bool {
        self.mounts.iter().any(|mount| {
            let is_replaced_folder = mount.source.starts_with(self.state_folder);
            !is_replaced_folder
                && (path.starts_with(&mount.target) || path.starts_with(&mount.source))
        })
    }

    fn find_replaced_folder(&self, path: &Path) -> Option<Folder> {
        let mount = self.mounts.iter().find(|mount| {
            mount.source.starts_with(self.state_folder) && path.starts_with(&mount.target)
        })?;
        Some(Folder {
            real: mount.target.clone(),
            private: mount.source.clone(),
        })
    }

    /// Shows a path that is at any depth in the user's folder.
    fn share_below(&mut self, folder: &Folder, path: &Path) -> anyhow::Result<()> {
        if self.is_shared(path) || !path.exists() {
            return Ok(());
        }
        let name = path.strip_prefix(&folder.real)?.to_string_lossy();
        self.share_in(folder, &name, path)
    }

    /// Shows `source` read-only, as the entry `name` of the private folder.
    pub fn share_in(&mut self, folder: &Folder, name: &str, source: &Path) -> anyhow::Result<()> {
        folder.create_mount_point(name, source)?;
        self.mount_read_only(source, &folder.inside().join(name));
        Ok(())
    }

    /// Shows a path read-only, if it exists.
    pub fn share(&mut self, path: &Path) {
        self.mount_read_only(path, path);
        self.share_link_targets(path);
    }

    /// Skills are often installed as links.
    fn share_link_targets(&mut self, folder: &Path) {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            if let Ok(link) = std::fs::read_link(entry.path()) {
                let target = without_parent_steps(&folder.join(link));
                self.mount_read_only(&target, &target);
            }
        }
    }

    fn mount_read_only(&mut self, source: &Path, path: &Path) {
        let Ok(source) = source.canonicalize() else {
            return;
        };
        let conflicts = |mount: &Mount| {
            let is_replaced_folder = mount.source.starts_with(self.state_folder);
            if is_replaced_folder {
                mount.target.starts_with(path)
            } else {
                path.starts_with(&mount.target)
            }
        };
        let exposes_private_files = [self.home, self.state_folder]
            .iter()
            .any(|folder| folder.starts_with(&source));
        if exposes_private_files || self.mounts.iter().any(conflicts) {
            return;
        }
        self.mounts.push(Mount {
            source,
            target: path.to_owned(),
            writable: false,
        });
    }

    /// Returns the key for `secret`. The caller puts its placeholder where the secret was.
    pub fn hide(&mut self, secret: &str) -> Key {
        let known = self.keys.iter().find(|key| {
            let is_same = matches!(&key.source, Source::Text(text) if text == secret);
            key.placeholder == secret || (is_same && !key.is_from_agent)
        });
        match known {
            Some(key) => key.clone(),
            None => self.add_key(Source::Text(secret.into()), false),
        }
    }

    /// Replaces a variable's value with a placeholder.
    pub fn hide_variable(&mut self, name: &str) -> Option<Key> {
        let secret = self
            .env
            .get(name)
            .filter(|value| !value.is_empty())?
            .clone();
        let is_hidden = self.keys.iter().any(|key| key.placeholder == secret);
        let key = if self.owner_env.contains_key(name) || is_hidden {
            self.hide(&secret)
        } else {
            self.add_key(Source::Text(secret), true)
        };
        self.env.insert(name.into(), key.placeholder.clone());
        Some(key)
    }

    pub fn hide_variables(&mut self, names: &[&str]) -> Vec<Key> {
        let keys = names.iter().filter_map(|name| self.hide_variable(name));
        keys.collect()
    }

    /// Replaces the string at `pointer` with a placeholder.
    pub fn hide_field(&mut self, settings: &mut Value, pointer: &str) -> Option<Key> {
        let field = settings.pointer_mut(pointer)?;
        let key = self.hide(field.as_str().filter(|text| !text.is_empty())?);
        *field = key.placeholder.as_str().into();
        Some(key)
    }

    /// Returns a key that the gateway gets by running the user's command outside the sandbox.
    pub fn hide_command(&mut self, argv: Vec<String>) -> Key {
        let command = KeyCommand {
            argv,
            env: self.owner_env.clone(),
            folder: self.home.to_owned(),
            last_key: Default::default(),
        };
        self.add_key(Source::Command(Arc::new(command)), false)
    }

    /// The placeholder is random, so that an agent's variable cannot name another key's.
    fn add_key(&mut self, source: Source, is_from_agent: bool) -> Key {
        let key = Key {
            placeholder: format!("{PLACEHOLDER_PREFIX}{}", uuid::Uuid::new_v4().simple()),
            source,
            header: None,
            is_from_agent,
        };
        self.keys.push(key.clone());
        key
    }

    /// Makes a URL from the owner's settings reachable, and sends `keys` there.
    pub fn add_endpoint(&mut self, url: &str, keys: Vec<Key>) {
        self.add(url, keys, true, None);
    }

    /// Adds the endpoint that the variable names, or else `default_url`.
    pub fn add_endpoint_from(&mut self, variable: &str, default_url: &str, keys: Vec<Key>) {
        self.add_agent_endpoint(variable, &keys);
        let url = self.variable(variable);
        self.add_endpoint(url.as_deref().unwrap_or(default_url), keys);
    }

    /// Like [`Self::add_endpoint_from`], for a provider that the CLI uses only if it is set up. A
    /// key that already has an endpoint is not sent to the default one too.
    pub fn add_optional_endpoint(&mut self, variable: &str, default_url: &str, mut keys: Vec<Key>) {
        if self.variable(variable).is_none() {
            keys.retain(|key| !self.model.has_endpoint_for(key));
        }
        if self.variable(variable).is_some() || keys.iter().any(|key| !key.is_from_agent) {
            self.add_endpoint_from(variable, default_url, keys);
        } else if !self.add_agent_endpoint(variable, &keys) && !keys.is_empty() {
            self.add(default_url, keys, false, None);
        }
    }

    /// Returns whether the agent's settings have set the variable.
    fn add_agent_endpoint(&mut self, variable: &str, keys: &[Key]) -> bool {
        let url = self.env.get(variable).cloned();
        let Some(url) = url.filter(|_| !self.owner_env.contains_key(variable)) else {
            return false;
        };
        let own_keys = keys.iter().filter(|key| key.is_from_agent).cloned();
        self.add(&url, own_keys.collect(), false, None);
        true
    }

    pub fn has_endpoints(&self) -> bool {
        !self.model.endpoints.is_empty()
    }

    pub fn add_certificate_variable(&mut self, name: &'static str) {
        self.model.certificate_variables.push(name);
    }

    /// Writes `contents` as the copy of a login, and keeps its tokens in step with the user's file.
    pub fn add_login(
        &mut self,
        folder: &Folder,
        file: LoginFile,
        contents: Value,
        refresh_urls: &[&str],
    ) -> anyhow::Result<()> {
        folder.write_json(file.name, &contents)?;
        let login = Arc::new(Login::new(folder.clone(), file, contents));
        for url in refresh_urls {
            self.add(url, Vec::new(), true, Some(login.clone()));
        }
        self.model.logins.push(login);
        Ok(())
    }

    /// The CLI itself reports a URL that is not valid.
    fn add(
        &mut self,
        url: &str,
        keys: Vec<Key>,
        is_always_allowed: bool,
        refreshes: Option<Arc<Login>>,
    ) {
        if let Some(origin) = Origin::parse(url) {
            self.model.add(Endpoint {
                origin,
                keys,
                is_always_allowed,
                refreshes,
            });
        }
    }
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md") && path.is_file()
}

fn without_parent_steps(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == std::path::Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}
