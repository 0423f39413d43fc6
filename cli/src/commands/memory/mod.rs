//! `belay memory`: the notes of agents and projects, and the reflection that updates them.

mod reflection;
mod view;

use anyhow::Result;
use belay_protocol::api::*;

use self::reflection::{ReflectArgs, ReflectionArgs};
use self::view::{render_note, render_versions};
use crate::args::ListLimit;
use crate::args::parsers::text_or_stdin;
use crate::context::Context;

const NOTE_HELP: &str = "Note key, from `belay memory list`";

#[derive(clap::Subcommand)]
pub enum MemoryCommand {
    /// Add a note for an agent or a project
    Add {
        /// The note, in Markdown; `-` reads standard input
        #[arg(allow_hyphen_values = true, value_parser = text_or_stdin)]
        text: String,
        #[command(flatten)]
        owner: NoteOwnerArgs,
        /// Include the note in every prompt
        #[arg(long)]
        pin: bool,
    },
    /// List notes, or search for the most relevant ones
    #[command(visible_alias = "ls")]
    List {
        /// Words to search for; a note matches if it has any of them
        words: Vec<String>,
        #[command(flatten)]
        owner: NoteOwnerArgs,
        /// List forgotten notes instead
        #[arg(long)]
        forgotten: bool,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Show a note
    Show(NoteArg),
    /// Replace a note's text
    Edit {
        #[arg(help = NOTE_HELP)]
        note: String,
        /// New text; `-` reads standard input
        #[arg(allow_hyphen_values = true, value_parser = text_or_stdin)]
        text: String,
    },
    /// Include a note in every prompt
    Pin(NoteArg),
    /// Include a note only in the prompts that it is relevant to
    Unpin(NoteArg),
    /// Forget a note, but keep its history
    #[command(visible_alias = "rm")]
    Forget(NoteArg),
    /// Print a note's versions, newest first
    History {
        #[arg(help = NOTE_HELP)]
        note: String,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Restore an earlier version of a note
    RollBack {
        #[arg(help = NOTE_HELP)]
        note: String,
        /// Version to restore; 0 is before the note existed [default: the previous version]
        #[arg(long, value_name = "VERSION")]
        to: Option<u32>,
    },
    /// Make a note that was learned in a private project or conversation readable outside it
    Share(NoteArg),
    /// Make an agent update its notes now, if anything new has happened
    Reflect(ReflectArgs),
    /// Show or change whether an agent updates its notes automatically
    Reflection(ReflectionArgs),
}

#[derive(clap::Args)]
pub struct NoteArg {
    #[arg(help = NOTE_HELP)]
    note: String,
}

impl From<NoteArg> for NoteKey {
    fn from(arg: NoteArg) -> Self {
        Self { note: arg.note }
    }
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct NoteOwnerArgs {
    /// Use this agent's notes
    #[arg(long, short)]
    agent: Option<String>,
    /// Use this project's notes
    #[arg(long, short)]
    project: Option<String>,
}

impl MemoryCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Add { text, owner, pin } => {
                let input = NewNote {
                    text,
                    project: owner.project,
                    agent: owner.agent,
                    pinned: Some(pin),
                };
                ctx.call_and_print::<Remember>(input, render_note).await
            }
            Self::List {
                words,
                owner,
                forgotten,
                limit,
            } => {
                let filter = NoteFilter {
                    q: Some(words.join(" ")),
                    agent: owner.agent,
                    project: owner.project,
                    forgotten: Some(forgotten),
                    ..Default::default()
                };
                ctx.print_list::<Recall, _>(filter, limit).await
            }
            Self::Show(note) => {
                ctx.call_and_print::<GetNote>(note.into(), render_note)
                    .await
            }
            Self::Edit { note, text } => {
                let changes = NoteChanges {
                    note,
                    text: Some(text),
                    ..Default::default()
                };
                ctx.call_and_print::<ReviseNote>(changes, render_note).await
            }
            Self::Pin(NoteArg { note }) => set_pinned(ctx, note, true).await,
            Self::Unpin(NoteArg { note }) => set_pinned(ctx, note, false).await,
            Self::Forget(note) => {
                ctx.call_and_print::<ForgetNote>(note.into(), render_note)
                    .await
            }
            Self::History { note, limit } => {
                let filter = NoteVersions {
                    note,
                    ..Default::default()
                };
                let page = ctx.fetch_list::<ListNoteVersions, _>(filter, limit).await?;
                ctx.print_page(&page, "No versions.", render_versions);
                Ok(())
            }
            Self::RollBack { note, to } => {
                let input = NoteRollback { note, version: to };
                ctx.call_and_print::<RollBackNote>(input, render_note).await
            }
            Self::Share(note) => {
                ctx.call_and_print::<ShareNote>(note.into(), render_note)
                    .await
            }
            Self::Reflect(args) => args.run(ctx).await,
            Self::Reflection(args) => args.run(ctx).await,
        }
    }
}

async fn set_pinned(ctx: &Context, note: String, pinned: bool) -> Result<()> {
    let changes = NoteChanges {
        note,
        pinned: Some(pinned),
        ..Default::default()
    };
    ctx.call_and_print::<ReviseNote>(changes, render_note).await
}
