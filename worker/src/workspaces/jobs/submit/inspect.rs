//! Inspects the commits that a revision would publish, for content that a fresh clone would lack or
//! must not get. It reads the mirror's copy of them.
//!
//! What cannot be taken back, such as a secret, is looked for in every commit. What a later commit
//! can mend, such as a conflict marker, is looked for in the last.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use belay_protocol::limits::truncate;

use crate::workspaces::git::{Git, join_paths};
use crate::workspaces::mirror::{CommitRange, Mirror, lfs};
use crate::workspaces::outcome::{JobError, Result, failed, file_list, refused};
use crate::workspaces::working_copy::{GITLINK_MODE, Submodule, WorkingCopy, parse_gitmodules};

/// Only this much of a file is searched.
const MAX_SEARCHED_BYTES: u64 = 64 << 20;
const DEFAULT_MARKER_LENGTH: usize = 7;
const SYMLINK_MODE: &str = "120000";
const REWRITE: &str = "Rewrite the commits that have them, since all of the history is published.";

/// A file as some commit adds or changes it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct FileVersion {
    path: OsString,
    mode: String,
    id: String,
    /// Its blob in the commit's first parent, if it had one.
    old_id: Option<String>,
}

#[derive(Default)]
struct Attributes {
    filter: Option<String>,
    marker_length: Option<usize>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    Secret,
    MissingFilter(String),
    Unfiltered(String),
    MissingLfsObject,
    ConflictMarkers,
    NestedRepository,
    UnpublishedSubmoduleCommit,
    NewSubmoduleFromSandbox,
}

impl Finding {
    fn describe(&self, files: &BTreeSet<String>) -> String {
        let (problem, remedy) = match self {
            Self::Secret => (
                "One of the agent's secrets is in".to_owned(),
                format!("Remove the value, or add the file to .gitignore. If you committed it: {REWRITE}"),
            ),
            Self::MissingFilter(filter) => (
                format!("This worker does not have the git filter `{filter}`, which these files need"),
                "They would be published without it. Undo the changes, or block the task and ask \
                 for the filter to be set up on the worker."
                    .to_owned(),
            ),
            Self::Unfiltered(filter) => (
                format!("These files were committed without their git filter `{filter}`"),
                format!("Add them again with `git add --renormalize`. {REWRITE}"),
            ),
            Self::MissingLfsObject => (
                "These files point to LFS objects that the folder does not have".to_owned(),
                format!("Add the files with their real content. {REWRITE}"),
            ),
            Self::ConflictMarkers => (
                "Conflict markers are left in".to_owned(),
                "Resolve the conflicts. If a file is meant to hold such lines, set its \
                 `conflict-marker-size` in .gitattributes."
                    .to_owned(),
            ),
            Self::NestedRepository => (
                "These folders were committed as links to repositories of their own, so a clone \
                 would get none of their files"
                    .to_owned(),
                "For each, run `git rm --cached FOLDER` and delete its `.git`.".to_owned(),
            ),
            Self::NewSubmoduleFromSandbox => (
                "These submodules are new or have a new URL".to_owned(),
                "Belay fetches no URL that sandboxed work has chosen. Undo the change, or block the \
                 task and ask for the submodule to be added to the base branch."
                    .to_owned(),
            ),
            Self::UnpublishedSubmoduleCommit => (
                "These submodules are at commits that their own repositories do not have".to_owned(),
                "Belay does not push to a submodule's repository. Check out a commit that it has, or \
                 block the task and ask for the change to be made there."
                    .to_owned(),
            ),
        };
        format!("{problem}:\n\n{}\n\n{remedy}", file_list(files))
    }
}

/// Fails with all findings. Otherwise returns the ids of the LFS objects that the commits add,
/// which the mirror then has.
pub fn inspect(copy: &WorkingCopy, range: &CommitRange) -> Result<Vec<String>> {
    let mut inspection = Inspection {
        copy,
        findings: BTreeMap::new(),
        lfs_objects: BTreeSet::new(),
    };
    if range.commits.is_empty() {
        return Ok(Vec::new());
    }
    let mirror = &copy.mirror;
    let start = mirror.range_start(range)?;
    let at_head = list_versions(mirror, &format!("{} {start}", range.head))?;
    let in_history = list_versions(mirror, &range.commits.join("\n"))?;
    let mut attributes = read_attributes(mirror, &range.head, at_head.union(&in_history))?;
    // Removing the rule of an encrypting filter must not be a way to publish in the clear.
    for (path, earlier) in read_attributes(mirror, &start, at_head.union(&in_history))? {
        if earlier
            .filter
            .as_ref()
            .is_some_and(|name| name != lfs::FILTER)
        {
            attributes.entry(path).or_default().filter = earlier.filter;
        }
    }

    inspection.inspect_messages(range)?;
    inspection.inspect_files(&at_head, &attributes, Inspection::inspect_final_file)?;
    inspection.inspect_files(&in_history, &attributes, Inspection::inspect_any_version)?;
    inspection.inspect_gitlinks(&range.head, &at_head)?;
    if inspection.findings.is_empty() {
        return Ok(inspection.lfs_objects.into_iter().collect());
    }
    let findings = inspection.findings.iter();
    let described: Vec<_> = findings
        .map(|(finding, files)| finding.describe(files))
        .collect();
    Err(failed(described.join("\n\n")))
}

struct Inspection<'c, 'a> {
    copy: &'c WorkingCopy<'a>,
    findings: BTreeMap<Finding, BTreeSet<String>>,
    lfs_objects: BTreeSet<String>,
}

struct FileContent<'f> {
    version: &'f FileVersion,
    attributes: &'f Attributes,
    new: Vec<u8>,
    old: Vec<u8>,
}

impl Inspection<'_, '_> {
    fn report(&mut self, finding: Finding, version: &FileVersion) {
        let name = version.path.display().to_string();
        self.findings.entry(finding).or_default().insert(name);
    }

    fn inspect_messages(&mut self, range: &CommitRange) -> Result<()> {
        let secrets = &self.copy.context.secrets;
        if secrets.is_empty() {
            return Ok(());
        }
        let mut objects = ObjectReader::open(&self.copy.mirror.git, &range.commits)?;
        for commit in &range.commits {
            if secrets.is_added(&objects.read_next()?, b"") {
                let place = format!("the message of the commit {}", truncate(commit, 10));
                self.findings
                    .entry(Finding::Secret)
                    .or_default()
                    .insert(place);
            }
        }
        Ok(())
    }

    fn inspect_files(
        &mut self,
        versions: &BTreeSet<FileVersion>,
        attributes: &BTreeMap<OsString, Attributes>,
        inspect_file: fn(&mut Self, &FileContent) -> Result<()>,
    ) -> Result<()> {
        let files = || {
            versions
                .iter()
                .filter(|version| version.mode != GITLINK_MODE)
        };
        let ids = files().flat_map(|version| [&version.id].into_iter().chain(&version.old_id));
        let mut objects = ObjectReader::open(&self.copy.mirror.git, ids)?;
        for version in files() {
            let new = objects.read_next()?;
            let old = match version.old_id {
                Some(_) => objects.read_next()?,
                None => Vec::new(),
            };
            let attributes = &attributes[&version.path];
            inspect_file(
                self,
                &FileContent {
                    version,
                    attributes,
                    new,
                    old,
                },
            )?;
        }
        Ok(())
    }

    fn inspect_final_file(&mut self, file: &FileContent) -> Result<()> {
        let length = file
            .attributes
            .marker_length
            .unwrap_or(DEFAULT_MARKER_LENGTH);
        if count_conflict_markers(&file.new, length) > count_conflict_markers(&file.old, length) {
            self.report(Finding::ConflictMarkers, file.version);
        }
        Ok(())
    }

    fn inspect_any_version(&mut self, file: &FileContent) -> Result<()> {
        let WorkingCopy {
            context, mirror, ..
        } = self.copy;
        let name = file.version.path.as_encoded_bytes();
        let is_in_new_name = file.version.old_id.is_none() && context.secrets.is_added(name, b"");
        if is_in_new_name || context.secrets.is_added(&file.new, &file.old) {
            self.report(Finding::Secret, file.version);
        }
        let Some(filter) = &file.attributes.filter else {
            return Ok(());
        };
        if file.version.mode == SYMLINK_MODE || file.new.is_empty() {
            return Ok(());
        }
        if !mirror.has_filter(filter)? {
            self.report(Finding::MissingFilter(filter.clone()), file.version);
        } else if filter == lfs::FILTER {
            self.inspect_lfs_pointer(file)?;
        } else if !self
            .copy
            .with_filter(filter, || self.is_filtered(file.version))?
        {
            self.report(Finding::Unfiltered(filter.clone()), file.version);
        }
        Ok(())
    }

    fn inspect_lfs_pointer(&mut self, file: &FileContent) -> Result<()> {
        let WorkingCopy {
            context,
            mirror,
            git,
            ..
        } = self.copy;
        let Some(id) = lfs::parse_pointer(&file.new) else {
            self.report(Finding::Unfiltered(lfs::FILTER.to_owned()), file.version);
            return Ok(());
        };
        if !mirror.import_lfs_object(git, &id)? {
            self.report(Finding::MissingLfsObject, file.version);
            return Ok(());
        }
        if !context.secrets.is_empty() {
            let mut content = Vec::new();
            let object = File::open(lfs::object_path(mirror.path(), &id))?;
            object.take(MAX_SEARCHED_BYTES).read_to_end(&mut content)?;
            if context.secrets.is_added(&content, b"") {
                self.report(Finding::Secret, file.version);
            }
        }
        self.lfs_objects.insert(id);
        Ok(())
    }

    /// Whether checking a blob out and adding it again gives the same blob. It does not for plain
    /// text under an encrypting filter.
    fn is_filtered(&self, version: &FileVersion) -> Result<bool> {
        let git = &self.copy.git;
        let path = format!("--path={}", version.path.display());
        let smudged = git.try_run(&["cat-file", "--filters", &path, &version.id])?;
        if !smudged.succeeded() {
            return Ok(false);
        }
        let cleaned = git.output(&["hash-object", "--stdin", &path], Some(smudged.stdout))?;
        Ok(cleaned.text()?.trim_end() == version.id)
    }

    fn inspect_gitlinks(&mut self, head: &str, at_head: &BTreeSet<FileVersion>) -> Result<()> {
        let mirror = &self.copy.mirror;
        for gitlink in at_head
            .iter()
            .filter(|version| version.mode == GITLINK_MODE)
        {
            let declared =
                parse_gitmodules(&mirror.git, ["--blob", &format!("{head}:.gitmodules")])?;
            match declared.get(&gitlink.path.display().to_string()) {
                None => self.report(Finding::NestedRepository, gitlink),
                Some(submodule)
                    if self.copy.context.is_confined()
                        && !submodule.is_declared_at(mirror, &self.copy.base_tip()?)? =>
                {
                    self.report(Finding::NewSubmoduleFromSandbox, gitlink);
                }
                Some(submodule) if !is_published(mirror, submodule, &gitlink.id)? => {
                    self.report(Finding::UnpublishedSubmoduleCommit, gitlink);
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}

/// Whether a branch or a tag of the submodule's own repository contains the commit.
fn is_published(parent: &Mirror, submodule: &Submodule, commit: &str) -> Result<bool> {
    let mirror = submodule.mirror(parent)?;
    match mirror.fetch() {
        Ok(()) => {}
        // The agent has named a local path, which git refuses for anyone who clones the result.
        Err(error) if error.message().contains("not allowed") => return Ok(false),
        // The project's own repository works, so its other tasks must not be paused for this.
        Err(error) => {
            return Err(refused(format!(
                "The task moves a submodule, and the worker cannot read that repository. {}",
                error.message()
            )));
        }
    }
    if mirror.git.resolve_commit(commit)?.is_none() {
        return Ok(false);
    }
    let unreachable = ["rev-list", "-1", commit, "--not", "--remotes", "--tags"];
    Ok(mirror.git.run(&unreachable)?.is_empty())
}

/// The files that commits add or change. A merge adds only what differs from all of its parents.
/// Each line of `commits` is a commit, which may be followed by the one to compare it with.
fn list_versions(mirror: &Mirror, commits: &str) -> Result<BTreeSet<FileVersion>> {
    let arguments = [
        "diff-tree",
        "--stdin",
        "-r",
        "-c",
        "--raw",
        "-z",
        "--root",
        "--no-renames",
        "--no-commit-id",
        "--ignore-submodules=none",
    ];
    let fields = mirror
        .git
        .fields(&arguments, mirror.git.stdin(format!("{commits}\n"))?)?;
    let mut versions = BTreeSet::new();
    for entry in fields.chunks_exact(2) {
        // The modes in each parent and in the commit, the ids likewise, and a status.
        let description = entry[0].to_string_lossy();
        let words: Vec<_> = description.trim_start_matches(':').split(' ').collect();
        let (modes, ids) = words[..words.len() - 1].split_at(words.len() / 2);
        let is_blob = |mode: &str| mode != "000000" && mode != GITLINK_MODE;
        if let ([old_mode, .., mode], [old_id, .., id]) = (modes, ids)
            && *mode != "000000"
        {
            versions.insert(FileVersion {
                path: entry[1].clone(),
                mode: (*mode).to_owned(),
                id: (*id).to_owned(),
                old_id: is_blob(old_mode).then(|| (*old_id).to_owned()),
            });
        }
    }
    Ok(versions)
}

fn read_attributes<'v>(
    mirror: &Mirror,
    commit: &str,
    versions: impl Iterator<Item = &'v FileVersion>,
) -> Result<BTreeMap<OsString, Attributes>> {
    let (git, _index) = mirror.index_of(commit)?;
    let paths = git.stdin(join_paths(versions.map(|version| &version.path)))?;
    let arguments = [
        "check-attr",
        "--cached",
        "-z",
        "--stdin",
        "filter",
        "conflict-marker-size",
    ];
    let mut attributes = BTreeMap::<_, Attributes>::new();
    for answer in git.fields(&arguments, paths)?.chunks_exact(3) {
        let entry = attributes.entry(answer[0].clone()).or_default();
        let value = answer[2].to_string_lossy();
        if answer[1] != "filter" {
            entry.marker_length = value.parse().ok();
        } else if !["unspecified", "unset", "set", ""].contains(&&*value) {
            entry.filter = Some(value.into_owned());
        }
    }
    Ok(attributes)
}

/// Counts the lines that open or close a conflict. A line of `=` alone is common in text.
fn count_conflict_markers(content: &[u8], length: usize) -> usize {
    let is_marker = |line: &&[u8]| match line.split_at_checked(length) {
        Some((marker, [b' ', ..])) => [b'<', b'>']
            .iter()
            .any(|sign| marker.iter().all(|byte| byte == sign)),
        _ => false,
    };
    if content.contains(&0) {
        return 0;
    }
    content
        .split(|byte| *byte == b'\n')
        .filter(is_marker)
        .count()
}

/// Reads the contents of objects in the order of their ids.
struct ObjectReader(BufReader<File>);

impl ObjectReader {
    fn open<'i>(git: &Git, ids: impl IntoIterator<Item = &'i String>) -> Result<Self> {
        let input: String = ids.into_iter().map(|id| format!("{id}\n")).collect();
        let output = git.output(&["cat-file", "--batch"], git.stdin(input)?)?;
        Ok(Self(BufReader::new(output.stdout)))
    }

    fn read_next(&mut self) -> Result<Vec<u8>> {
        let mut header = String::new();
        self.0.read_line(&mut header)?;
        let size = header.trim_end().rsplit(' ').next().unwrap_or_default();
        let Ok(size) = size.parse::<u64>() else {
            return Err(JobError::Unexplained(format!(
                "The mirror lacks an object: {header}"
            )));
        };
        let mut content = Vec::new();
        let mut searched = self.0.by_ref().take(size.min(MAX_SEARCHED_BYTES));
        searched.read_to_end(&mut content)?;
        // A newline follows each object.
        self.0
            .seek_relative((size - content.len() as u64 + 1).cast_signed())?;
        Ok(content)
    }
}
