//! `belay channel`: channels and their members.

use anyhow::Result;
use belay_protocol::api::*;

use crate::args::ListLimit;
use crate::context::Context;
use crate::output::{details, or_empty};
use crate::render;

#[derive(clap::Subcommand)]
pub enum ChannelCommand {
    /// Create a channel
    Create {
        /// Name of the new channel
        name: String,
        /// What the channel is about
        #[arg(long, short)]
        topic: Option<String>,
        /// Make the channel visible only to its members
        #[arg(long)]
        private: bool,
        /// People and agents to add, separated by commas
        #[arg(long = "member", short, value_delimiter = ',', value_name = "NAME")]
        members: Vec<String>,
        /// Give agents in the channel a disposable checkout of this project's repository
        #[arg(long, short)]
        project: Option<String>,
    },
    /// Give the agents in a conversation a disposable checkout of a project's repository
    Project {
        /// Channel name, or @name for a direct conversation
        channel: String,
        /// Project name; omit it to remove the checkout
        project: Option<String>,
    },
    /// List the channels that you can see
    #[command(visible_alias = "ls")]
    List {
        /// Show only names that contain this text
        query: Option<String>,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Show a channel
    Show {
        /// Channel name
        channel: String,
    },
    /// Add a person or an agent to a channel
    #[command(visible_alias = "join")]
    Add(ChannelMemberArgs),
    /// Remove a person or an agent from a channel
    #[command(visible_alias = "leave")]
    Remove(ChannelMemberArgs),
}

#[derive(clap::Args)]
pub struct ChannelMemberArgs {
    /// Channel name
    channel: String,
    /// Name of the person or agent [default: you]
    member: Option<String>,
}

impl ChannelMemberArgs {
    async fn resolve(self, ctx: &Context) -> Result<ChannelMember> {
        let member = match self.member {
            Some(member) => member,
            None => ctx.call::<GetMe>(NoInput {}).await?.actor.name,
        };
        Ok(ChannelMember {
            conversation: channel_address(&self.channel),
            member,
        })
    }
}

impl ChannelCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Create {
                name,
                topic,
                private,
                members,
                project,
            } => {
                let name = name.trim_start_matches('#').to_owned();
                let input = NewChannel {
                    name,
                    topic,
                    private: Some(private),
                    project,
                    members,
                };
                ctx.call_and_print::<CreateChannel>(input, render_details)
                    .await
            }
            Self::Project { channel, project } => {
                let conversation = if channel.starts_with('@') {
                    channel
                } else {
                    channel_address(&channel)
                };
                let input = ConversationProject {
                    conversation,
                    project: project.unwrap_or_default(),
                };
                ctx.call_and_print::<SetConversationProject>(input, render_details)
                    .await
            }
            Self::List { query, limit } => {
                let filter = ChannelFilter {
                    q: query,
                    ..Default::default()
                };
                ctx.print_list::<ListChannels, _>(filter, limit).await
            }
            Self::Show { channel } => {
                let input = ConversationName {
                    conversation: channel_address(&channel),
                };
                ctx.call_and_print::<GetConversation>(input, render_details)
                    .await
            }
            Self::Add(args) => {
                let input = args.resolve(ctx).await?;
                ctx.call_and_print::<AddChannelMember>(input, render_details)
                    .await
            }
            Self::Remove(args) => {
                let input = args.resolve(ctx).await?;
                let message = format!("{} has left {}.", input.member, input.conversation);
                ctx.call_and_print::<RemoveChannelMember>(input, |_| message)
                    .await
            }
        }
    }
}

/// Adds the leading `#`. It is optional here, because a shell treats an unquoted `#` as a comment.
fn channel_address(channel: &str) -> String {
    format!("#{}", channel.trim_start_matches('#'))
}

fn render_details(channel: &Conversation) -> String {
    let fields = [
        ("Topic", channel.topic.clone()),
        ("Visible to", render::identity::visibility(channel.private)),
        ("Project", or_empty(&channel.project)),
        ("Members", channel.members.join(", ")),
    ];
    details(
        render::conversations::address(channel.kind, &channel.name),
        &fields,
        &[],
    )
}
