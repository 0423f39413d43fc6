//! `belay whoami`: shows the server and the user that commands use.

use anyhow::Result;
use belay_protocol::api::{GetMe, NoInput};

use crate::context::Context;
use crate::render;

pub async fn run(ctx: &Context) -> Result<()> {
    let url = ctx.client()?.url();
    ctx.call_and_print::<GetMe>(NoInput {}, |me| render::identity::current_user(me, url))
        .await
}
