//! `belay channel`

use anyhow::Result;
use belay_protocol::api::*;

use super::phrases::{address, audience};
use super::session::{Amount, Session};
use crate::output::details;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a channel
    Create {
        name: String,
        #[arg(long, short)]
        topic: Option<String>,
        /// Show it only to its members
        #[arg(long)]
        private: bool,
        /// People and agents
        #[arg(long = "member", short, value_delimiter = ',', value_name = "NAME")]
        members: Vec<String>,
        /// Agents in it get a disposable checkout of this project's repository
        #[arg(long, short)]
        project: Option<String>,
    },
    /// Give the agents in a channel, or in `@name`, a disposable checkout; with no project, take it away
    Project { channel: String, project: Option<String> },
    /// List the channels that you can see
    #[command(visible_alias = "ls")]
    List {
        /// Part of a name
        query: Option<String>,
        #[command(flatten)]
        amount: Amount,
    },
    /// Show a channel
    Show { channel: String },
    /// Add a person or an agent to a channel; by default, yourself
    #[command(visible_alias = "join")]
    Add(Membership),
    /// Take a person or an agent off a channel; by default, yourself
    #[command(visible_alias = "leave")]
    Remove(Membership),
}

#[derive(clap::Args)]
pub struct Membership {
    channel: String,
    member: Option<String>,
}

impl Membership {
    async fn resolve(self, session: &Session) -> Result<ChannelMember> {
        let member = match self.member {
            Some(member) => member,
            None => session.call::<GetMe>(Nothing {}).await?.actor.name,
        };
        Ok(ChannelMember { conversation: with_hash(&self.channel), member })
    }
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Create { name, topic, private, members, project } => {
                let name = name.trim_start_matches('#').to_owned();
                session
                    .show::<CreateChannel>(
                        NewChannel { name, topic, private: Some(private), project, members },
                        describe,
                    )
                    .await
            }
            Self::Project { channel, project } => {
                let conversation = if channel.starts_with('@') { channel } else { with_hash(&channel) };
                let input = ConversationProject { conversation, project: project.unwrap_or_default() };
                session.show::<SetConversationProject>(input, describe).await
            }
            Self::List { query, amount } => {
                session.list::<ListChannels, _>(ChannelFilter { q: query, ..Default::default() }, amount).await
            }
            Self::Show { channel } => {
                session.show::<GetConversation>(ConversationName { conversation: with_hash(&channel) }, describe).await
            }
            Self::Add(who) => session.show::<AddChannelMember>(who.resolve(session).await?, describe).await,
            Self::Remove(who) => {
                let who = who.resolve(session).await?;
                let done = format!("{} has left {}.", who.member, who.conversation);
                session.show::<RemoveChannelMember>(who, |_| done).await
            }
        }
    }
}

/// A shell takes a bare `#` for a comment, so these commands do without it.
fn with_hash(channel: &str) -> String {
    format!("#{}", channel.trim_start_matches('#'))
}

fn describe(channel: &Conversation) -> String {
    let facts = [
        ("Topic", channel.topic.clone()),
        ("Seen by", audience(channel.private)),
        ("Project", channel.project.clone().unwrap_or_default()),
        ("Members", channel.members.join(", ")),
    ];
    details(address(channel), &facts, &[])
}
