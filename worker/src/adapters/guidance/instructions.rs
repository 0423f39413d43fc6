//! Joins a checkout's instruction files and rules into one text, with their imports.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Checkout;
use super::checkout::MAX_FILE_BYTES;
use super::skills::Document;

pub(super) const FILE_NAMES: [&str; 6] = [
    "CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
    "QWEN.md",
];

const RULE_FOLDERS: [&str; 2] = [".claude/rules", ".qwen/rules"];

/// For the files that apply to all work in the CLI's folder.
pub const MAX_GENERAL_BYTES: u64 = MAX_FILE_BYTES;
/// For the files that apply only to some paths, so that a large monorepo does not fill the context.
const MAX_SCOPED_BYTES: u64 = 48 * 1024;
/// A file that does not fit is only named.
const MAX_NAMED_FILES: usize = 200;
/// As in Claude Code.
pub const MAX_IMPORT_DEPTH: usize = 5;
const MAX_IMPORTS_PER_FILE: usize = 100;

/// The files that a CLI reads by itself.
pub struct OwnFiles<'a> {
    pub loads: &'a dyn Fn(&Path) -> bool,
    /// The CLI also reads their imports, as long as those are in its own folder.
    pub follows_imports: bool,
}

/// The work that a file applies to.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    General,
    /// The paths that a rule's front matter lists.
    ListedPaths,
    Folder(PathBuf),
}

struct Collector<'a> {
    checkout: &'a Checkout,
    /// The first scope for which the CLI has each file, by its path without symlinks.
    seen: BTreeMap<PathBuf, Scope>,
    general_bytes_left: u64,
    scoped_bytes_left: u64,
    text: String,
    named: BTreeSet<PathBuf>,
}

pub fn format(checkout: &Checkout, own: &OwnFiles) -> String {
    format_with(checkout, own, &[])
}

/// Also includes the `extra` files that a CLI's own settings name.
pub fn format_with(checkout: &Checkout, own: &OwnFiles, extra: &[PathBuf]) -> String {
    let mut collector = Collector {
        checkout,
        seen: BTreeMap::new(),
        general_bytes_left: MAX_GENERAL_BYTES,
        scoped_bytes_left: MAX_SCOPED_BYTES,
        text: String::new(),
        named: BTreeSet::new(),
    };
    let (loaded, others): (Vec<_>, Vec<_>) = find_files(checkout)
        .into_iter()
        .chain(extra.iter().map(|path| (path.clone(), Scope::General)))
        .partition(|(path, _)| (own.loads)(path));

    let mut imports = Vec::new();
    for (path, scope) in loaded {
        let missing = collector.skip_loaded(&path, &scope, own.follows_imports, 0);
        imports.extend(missing.into_iter().map(|path| (path, scope.clone())));
    }
    for (path, scope) in others.into_iter().chain(imports) {
        collector.include(&path, &scope, 0);
    }
    collector.finish()
}

fn find_files(checkout: &Checkout) -> Vec<(PathBuf, Scope)> {
    let mut files = Vec::new();
    for folder in checkout.folders() {
        let scope = if checkout.ancestors().contains(folder) {
            Scope::General
        } else {
            Scope::Folder(folder.clone())
        };
        let names = FILE_NAMES.iter().chain(&[".claude/CLAUDE.md"]);
        for path in names.map(|name| folder.join(name)) {
            if checkout.exists(&path) {
                files.push((path, scope.clone()));
            }
        }
        let rules = RULE_FOLDERS.map(|name| checkout.find_markdown(folder.join(name)));
        for path in rules.concat() {
            if scope == Scope::General && lists_paths(checkout, &path) {
                files.push((path, Scope::ListedPaths));
            } else {
                files.push((path, scope.clone()));
            }
        }
    }
    files
}

fn lists_paths(checkout: &Checkout, rule: &Path) -> bool {
    let text = checkout.read_text(rule).unwrap_or_default();
    !Document::parse(&text).front_matter["paths"].is_null()
}

impl Collector<'_> {
    /// Records a file that the CLI reads by itself. Returns the imports that it would miss.
    fn skip_loaded(
        &mut self,
        path: &Path,
        scope: &Scope,
        follows_imports: bool,
        depth: usize,
    ) -> Vec<PathBuf> {
        let Some(real) = self.checkout.resolve(path) else {
            return Vec::new();
        };
        if self.seen.contains_key(&real) || depth > MAX_IMPORT_DEPTH {
            return Vec::new();
        }
        self.seen.insert(real.clone(), scope.clone());
        let text = self.checkout.read_text(path).unwrap_or_default();
        let mut missing = Vec::new();
        for import in self.find_imports(&real, &text) {
            if follows_imports && import.starts_with(&self.checkout.directory) {
                missing.extend(self.skip_loaded(&import, scope, true, depth + 1));
            } else {
                missing.push(import);
            }
        }
        missing
    }

    fn include(&mut self, path: &Path, scope: &Scope, depth: usize) {
        let checkout = self.checkout;
        let (Some(real), Some(size)) = (checkout.resolve(path), checkout.size(path)) else {
            return;
        };
        let heading = self.heading(path, scope);
        match self.seen.get(&real) {
            Some(earlier) if earlier == scope || *earlier == Scope::General => return,
            // Several folders can share one file.
            Some(_) if *scope != Scope::General => {
                let section = format!("{heading}As in {}.\n", checkout.root.join(real).display());
                if self.take_space(scope, section.len() as u64) {
                    self.text += &section;
                } else {
                    self.named.insert(path.to_owned());
                }
                return;
            }
            _ => {}
        }
        self.seen.insert(real.clone(), scope.clone());
        if !self.take_space(scope, size + heading.len() as u64) {
            self.named.insert(path.to_owned());
            return;
        }
        let Some(text) = checkout.read_text(path) else {
            return;
        };
        self.text += &format!("{heading}{}\n", text.trim_end());
        for import in self.find_imports(&real, &text) {
            if depth < MAX_IMPORT_DEPTH {
                self.include(&import, scope, depth + 1);
            } else {
                checkout.leave_out(import, "imports are nested too deeply");
            }
        }
    }

    fn take_space(&mut self, scope: &Scope, bytes: u64) -> bool {
        let left = match scope {
            Scope::General => &mut self.general_bytes_left,
            Scope::ListedPaths | Scope::Folder(_) => &mut self.scoped_bytes_left,
        };
        let fits = bytes <= *left;
        if fits {
            *left -= bytes;
        }
        fits
    }

    fn heading(&self, path: &Path, scope: &Scope) -> String {
        let root = &self.checkout.root;
        let applies_to = match scope {
            Scope::General => String::new(),
            Scope::ListedPaths => ", for the `paths` that the rule lists".to_owned(),
            Scope::Folder(folder) => format!(", for the files in {}", root.join(folder).display()),
        };
        format!("\n\n# The repository's {}{applies_to}\n\n", path.display())
    }

    /// The files of the checkout that `file` imports. A mention that names no file is not an import.
    fn find_imports(&self, file: &Path, text: &str) -> Vec<PathBuf> {
        let checkout = self.checkout;
        let folder = file.parent().unwrap_or(file);
        let mut imports = Vec::new();
        for mention in find_mentions(text).into_iter().take(MAX_IMPORTS_PER_FILE) {
            if mention.starts_with("~/") {
                checkout.leave_out(mention, "it leads outside the repository");
                continue;
            }
            let without_punctuation = mention.trim_end_matches(['.', ',', ';', ':', ')', '!', '?']);
            let real = [mention.as_str(), without_punctuation]
                .into_iter()
                .find_map(|name| checkout.resolve(folder.join(name)));
            imports.extend(real.filter(|real| !checkout.is_folder(real)));
        }
        imports
    }

    fn finish(mut self) -> String {
        if !self.named.is_empty() {
            self.text += "\n\n# Read each of these before you work in its folder\n\n";
        }
        for (index, path) in self.named.iter().enumerate() {
            if index < MAX_NAMED_FILES {
                self.text += &format!("- {}\n", self.checkout.root.join(path).display());
                self.checkout.leave_out(path, "no room: only named");
            } else {
                self.checkout.leave_out(path, "there are too many files");
            }
        }
        self.text
    }
}

/// The paths in words of the form `@path`, outside code. A space in a path is written `\ `.
pub fn find_mentions(text: &str) -> Vec<String> {
    let mut mentions = Vec::new();
    let mut is_in_block = false;
    for line in text.lines().map(str::trim_start) {
        if line.starts_with("```") || line.starts_with("~~~") {
            is_in_block = !is_in_block;
        }
        if is_in_block {
            continue;
        }
        for prose in line.split('`').step_by(2) {
            for word in prose.replace("\\ ", "\0").split_whitespace() {
                let path = word.strip_prefix('@').unwrap_or_default();
                let path = path.split('#').next().unwrap_or_default();
                if !path.is_empty() {
                    mentions.push(path.replace('\0', " "));
                }
            }
        }
    }
    mentions
}
