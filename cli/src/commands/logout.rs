//! `belay logout`: removes the saved login.

use anyhow::Result;
use serde_json::json;

use super::login::ensure_outside_run;
use crate::client::Credentials;
use crate::context::Context;

pub fn run(ctx: &Context) -> Result<()> {
    ensure_outside_run()?;
    let deleted = Credentials::delete_login()?;
    let message = if deleted {
        "Removed the saved login. Its token still works."
    } else {
        "No login was saved."
    };
    ctx.print(&json!({ "forgotten": deleted }), |_| message.to_owned());
    Ok(())
}
