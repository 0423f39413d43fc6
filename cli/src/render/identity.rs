//! Formats who the caller is, and who has access to a resource.

use belay_protocol::api::Me;

pub fn current_user(me: &Me, server_url: &str) -> String {
    let role = me
        .actor
        .role
        .map_or(me.actor.kind.as_str(), |role| role.as_str());
    format!(
        "You are {} ({role}) in the organization {}, at {server_url}.",
        me.actor.name, me.organization
    )
}

/// Formats who may use an agent or a worker besides its owner.
pub fn shared_with(with_everyone: bool, people: &[String]) -> String {
    if with_everyone {
        "everyone".to_owned()
    } else {
        people.join(", ")
    }
}

/// Formats who can see a project or a channel.
pub fn visibility(private: bool) -> String {
    let audience = if private { "members" } else { "everyone" };
    audience.to_owned()
}
