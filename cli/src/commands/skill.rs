//! `belay skill`: uploads, downloads and lists SKILL.md folders.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Error, Result, ensure};
use belay_protocol::api::*;
use belay_protocol::limits::{MAX_SKILL_BYTES, MAX_SKILL_FILES};
use belay_protocol::skills::{MANIFEST, check_path};

use crate::args::ListLimit;
use crate::context::Context;
use crate::output::{TableRow, details, join, time_ago};

#[derive(clap::Subcommand)]
pub enum SkillCommand {
    /// Upload a skill, replacing any skill with the same name
    Upload {
        /// Folder that contains a SKILL.md; hidden files are skipped
        folder: PathBuf,
        /// Skill name [default: the folder's name]
        #[arg(long)]
        name: Option<String>,
    },
    /// Download a skill into a new folder
    Download {
        /// Skill name
        skill: String,
        /// Folder to create [default: the skill's name]
        folder: Option<PathBuf>,
    },
    /// List skills, and the agents and roles that have them
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Show a skill and its SKILL.md
    Show {
        /// Skill name
        skill: String,
    },
    /// Delete a skill
    Delete {
        /// Skill name
        skill: String,
        /// Also remove the skill from the agents and roles that have it
        #[arg(long)]
        force: bool,
    },
}

impl SkillCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Upload { folder, name } => upload(ctx, &folder, name).await,
            Self::Download { skill, folder } => download(ctx, skill, folder).await,
            Self::List(limit) => {
                ctx.print_list::<ListSkills, _>(Paging::default(), limit)
                    .await
            }
            Self::Show { skill } => {
                ctx.call_and_print::<GetSkill>(SkillName { skill }, render_details)
                    .await
            }
            Self::Delete { skill, force } => {
                let message = format!("Deleted {skill}.");
                let input = SkillDeletion {
                    skill,
                    force: Some(force),
                };
                ctx.call_and_print::<DeleteSkill>(input, |_| message).await
            }
        }
    }
}

async fn upload(ctx: &Context, folder: &Path, name: Option<String>) -> Result<()> {
    let folder = folder
        .canonicalize()
        .with_context(|| format!("Cannot read {}", folder.display()))?;
    ensure!(
        folder.join(MANIFEST).is_file(),
        "{} is not a folder with a {MANIFEST}.",
        folder.display()
    );
    let skill = name.unwrap_or_else(|| name_for_folder(&folder));
    let mut collector = FileCollector::default();
    collector
        .add_folder(&folder, "")
        .with_context(|| format!("Cannot upload {}", folder.display()))?;
    let input = SkillFolder {
        skill,
        files: collector.files,
    };
    ctx.call_and_print::<SetSkill>(input, |skill| format!("Uploaded {}.", skill.name))
        .await
}

/// Turns a folder's name, such as `PDF_Tools`, into a skill's name.
fn name_for_folder(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let words: Vec<_> = name
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words.join("-").to_lowercase()
}

async fn download(ctx: &Context, skill: String, folder: Option<PathBuf>) -> Result<()> {
    let folder = folder.unwrap_or_else(|| PathBuf::from(&skill));
    let SkillWithFiles { skill, files } = ctx.call::<GetSkill>(SkillName { skill }).await?;
    write_files(&folder, &files).with_context(|| format!("Cannot create {}", folder.display()))?;
    ctx.print(&skill, |skill| {
        format!("Downloaded {} to {}.", skill.name, folder.display())
    });
    Ok(())
}

/// Reads a skill's files, within the limits on their number and total size.
#[derive(Default)]
struct FileCollector {
    files: Vec<SkillFile>,
    total_bytes: u64,
}

impl FileCollector {
    /// Symlinks are rejected: in a third-party skill, one could point to a private file, which
    /// everyone would then see.
    fn add_folder(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with('.') {
                continue;
            }
            let relative_path = format!("{prefix}{name}");
            let metadata = entry.metadata()?;
            if metadata.is_dir() {
                self.add_folder(&entry.path(), &format!("{relative_path}/"))?;
                continue;
            }
            ensure!(
                metadata.is_file(),
                "{relative_path} is a link or a special file; replace it with a copy"
            );
            self.total_bytes += metadata.len();
            ensure!(
                self.total_bytes <= MAX_SKILL_BYTES as u64 && self.files.len() < MAX_SKILL_FILES,
                "the skill is over the limit of {MAX_SKILL_FILES} files and {} MiB",
                MAX_SKILL_BYTES >> 20
            );
            let is_executable = metadata.permissions().mode() & 0o100 != 0;
            let content = fs::read(entry.path())?;
            self.files
                .push(SkillFile::new(relative_path, &content, is_executable));
        }
        Ok(())
    }
}

/// Creates `folder`, which must not exist yet, and writes the files into it.
fn write_files(folder: &Path, files: &[SkillFile]) -> Result<()> {
    fs::create_dir(folder)?;
    for file in files {
        check_path(&file.path).map_err(Error::msg)?;
        let path = folder.join(&file.path);
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent)?;
        }
        let mode = if file.executable == Some(true) {
            0o777
        } else {
            0o666
        };
        let mut output = fs::File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(path)?;
        output.write_all(&file.bytes().map_err(Error::msg)?)?;
    }
    Ok(())
}

fn render_details(SkillWithFiles { skill, files }: &SkillWithFiles) -> String {
    let fields = [
        ("Files", join(files.iter().map(|file| &file.path), ", ")),
        ("Agents", skill.agents.join(", ")),
        ("Roles", skill.roles.join(", ")),
        ("Author", skill.author.clone()),
        ("Changed", time_ago(skill.updated_at)),
    ];
    let manifest = files
        .iter()
        .find(|file| file.path == MANIFEST)
        .map_or("", |file| &file.content);
    details(&skill.name, &fields, &[(MANIFEST, manifest)])
}

impl TableRow for Skill {
    const HEADER: &[&str] = &["NAME", "AGENTS", "ROLES", "AUTHOR", "DESCRIPTION"];
    const EMPTY_MESSAGE: &str = "No skills. Upload one with `belay skill upload FOLDER`.";

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.agents.join(", "),
            self.roles.join(", "),
            self.author.clone(),
            self.description.clone(),
        ]
    }
}
