//! `belay recover`: clears a person's password and prints a sign-in link. It works on the data
//! folder and needs no token.

use anyhow::Result;
use belay_server::local_admin;

use super::sign_in::{PersonArgs, print_link};
use crate::context::Context;

pub async fn run(ctx: &Context, person: PersonArgs) -> Result<()> {
    let sign_in = local_admin::recover(&ctx.data_dir.path()?, person.into()).await?;
    errln!(
        "Cleared the password of {}. They can choose a new one after signing in with the link.",
        sign_in.name
    );
    if sign_in.owner_token_renewed {
        errln!("Wrote a new token for them to owner.token, and revoked the old one.");
    }
    print_link(ctx, &sign_in)
}
