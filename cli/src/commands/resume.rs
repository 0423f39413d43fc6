//! `belay resume`: ends the pause that `belay pause` started.

use anyhow::Result;
use belay_protocol::api::{NoInput, ResumeOrganization};

use crate::context::Context;

pub async fn run(ctx: &Context) -> Result<()> {
    ctx.call_and_print::<ResumeOrganization>(NoInput {}, |_| "Resumed all agents.".into())
        .await
}
