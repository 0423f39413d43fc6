//! Prepares an adapter's text to leave this machine: masks secrets first, and then truncates the
//! text or moves it to a blob.

use anyhow::bail;
use belay_protocol::limits::{
    MAX_INLINE_OUTPUT_BYTES, MAX_OUTPUT_LINE_BYTES, MAX_TEXT_BYTES, truncate,
};
use belay_protocol::mask::SecretMask;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{
    Activity, ApprovalRequested, Ended, Partial, StoredBlob, ended::Outcome,
};
use bytes::Bytes;
use tonic::Code;

use crate::uplink::Uplink;

/// Names and ids also come from a CLI, and nothing from a CLI may exceed the size of a frame.
const MAX_NAME_BYTES: usize = 1024;
const MAX_CHOICES: usize = 64;

pub async fn sanitize_event(
    run: &str,
    payload: &mut Payload,
    mask: &SecretMask,
    uplink: &Uplink,
) -> anyhow::Result<()> {
    let sanitizer = Sanitizer { mask };
    match payload {
        Payload::Activity(activity) => {
            sanitizer.inline_text(&mut activity.detail);
            sanitizer.names(&mut activity.tool);
            sanitizer.names(&mut activity.call);
            return sanitize_activity_text(run, activity, mask, uplink).await;
        }
        Payload::TurnEnded(turn) => {
            sanitizer.mask_and_truncate(&mut turn.text, MAX_TEXT_BYTES);
            if let Some(failure) = &mut turn.failure {
                sanitizer.inline_text([&mut failure.message]);
            }
        }
        Payload::Ended(Ended {
            outcome: Some(Outcome::Succeeded(succeeded)),
            ..
        }) => sanitizer.mask_and_truncate(&mut succeeded.text, MAX_TEXT_BYTES),
        Payload::Ended(Ended {
            outcome: Some(Outcome::Failed(failure)),
            ..
        }) => sanitizer.inline_text([&mut failure.message]),
        Payload::Ended(Ended {
            outcome: Some(Outcome::Job(result)),
            ..
        }) => {
            sanitizer.inline_text([&mut result.detail]);
            if let Some(diff) = &mut result.diff
                && !diff.text.is_empty()
            {
                diff.blob = upload_blob(run, std::mem::take(&mut diff.text), uplink).await?;
            }
            // Without the blob, the server asks for the archive again.
            if let Some(archive) = &mut result.archive
                && let Ok(bytes) = tokio::fs::read(std::mem::take(&mut archive.path)).await
            {
                archive.blob = upload_blob(run, bytes, uplink).await?;
            }
        }
        Payload::CheckedOut(checkout) => {
            sanitizer.names(&mut checkout.branch);
            sanitizer.names([&mut checkout.base]);
        }
        Payload::ApprovalRequested(approval) => sanitizer.approval(approval),
        Payload::ApprovalWithdrawn(withdrawn) => sanitizer.names([&mut withdrawn.id]),
        Payload::Session(session) => sanitizer.names([&mut session.id]),
        Payload::Usage(usage) => sanitizer.names([&mut usage.model]),
        Payload::ModelInUse(used) => {
            sanitizer.names([&mut used.model]);
            sanitizer.names(&mut used.effort);
        }
        Payload::HostAccess(access) => sanitizer.names([&mut access.host]),
        Payload::Input(_)
        | Payload::Context(_)
        | Payload::Ended(Ended {
            outcome: Some(Outcome::Closed(_)) | None,
            ..
        }) => {}
    }
    Ok(())
}

struct Sanitizer<'a> {
    mask: &'a SecretMask,
}

impl Sanitizer<'_> {
    fn mask_and_truncate(&self, text: &mut String, max_bytes: usize) {
        self.mask.apply(text);
        text.truncate(truncate(text, max_bytes).len());
    }

    fn inline_text<'t>(&self, texts: impl IntoIterator<Item = &'t mut String>) {
        for text in texts {
            self.mask_and_truncate(text, MAX_INLINE_OUTPUT_BYTES);
        }
    }

    fn names<'t>(&self, names: impl IntoIterator<Item = &'t mut String>) {
        for name in names {
            self.mask_and_truncate(name, MAX_NAME_BYTES);
        }
    }

    fn approval(&self, approval: &mut ApprovalRequested) {
        self.names([&mut approval.id, &mut approval.tool]);
        self.inline_text(&mut approval.detail);
        self.inline_text([&mut approval.argument]);
        // Approval rules are matched against the command, so it is sent whole or not at all.
        if let Some(command) = &mut approval.command {
            self.mask.apply(command);
            if command.len() > MAX_INLINE_OUTPUT_BYTES {
                approval.command = None;
            }
        }
        if let Some(question) = &mut approval.question {
            self.inline_text([&mut question.text]);
            question.choices.truncate(MAX_CHOICES);
            self.names(&mut question.choices);
        }
    }
}

pub fn sanitize_partial(mut partial: Partial, mask: &SecretMask) -> Partial {
    mask.apply_to_unfinished(&mut partial.text);
    let start = partial
        .text
        .ceil_char_boundary(partial.text.len().saturating_sub(MAX_INLINE_OUTPUT_BYTES));
    partial.text.drain(..start);
    partial
}

async fn sanitize_activity_text(
    run: &str,
    activity: &mut Activity,
    mask: &SecretMask,
    uplink: &Uplink,
) -> anyhow::Result<()> {
    if activity.cut {
        mask.apply_to_unfinished(&mut activity.text);
    } else {
        mask.apply(&mut activity.text);
    }
    if activity.text.len() <= MAX_INLINE_OUTPUT_BYTES {
        return Ok(());
    }
    let preview = truncate(&activity.text, MAX_INLINE_OUTPUT_BYTES).to_owned();
    let mut full_text = std::mem::replace(&mut activity.text, preview);
    activity.cut |= full_text.len() > MAX_OUTPUT_LINE_BYTES;
    full_text.truncate(truncate(&full_text, MAX_OUTPUT_LINE_BYTES).len());
    activity.blob = upload_blob(run, full_text, uplink).await?;
    activity.cut |= activity.blob.is_none();
    Ok(())
}

async fn upload_blob(
    run: &str,
    content: impl Into<Bytes>,
    uplink: &Uplink,
) -> anyhow::Result<Option<StoredBlob>> {
    match uplink.put_blob(run, content.into()).await {
        Ok(blob) => Ok(Some(blob)),
        // The server will never accept this blob, and the rest of the run must not wait behind it.
        Err(status) if matches!(status.code(), Code::InvalidArgument | Code::OutOfRange) => {
            Ok(None)
        }
        Err(status) => bail!("the server did not store a blob: {}", status.message()),
    }
}
