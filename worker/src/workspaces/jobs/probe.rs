//! The probe job: tests that this worker can read a repository, and reports its base branch. For
//! someone's checkout, it also reports the settings that cannot apply here.

use std::collections::BTreeSet;
use std::path::Path;

use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{JobResult, Repository};

use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::failure;
use crate::workspaces::git::Git;
use crate::workspaces::mirror::Mirror;
use crate::workspaces::outcome::{Result, job_result};

pub fn run(context: &WorkspaceContext, repository: &Repository) -> Result<JobResult> {
    let mirror = Mirror::for_repository(context, repository)?;
    let base = mirror.query_base_branch(repository.base.as_deref())?;
    let mut warnings = Vec::new();
    if let Some(checkout) = &mirror.owner.checkout {
        mirror.create()?;
        warnings.extend(find_unusable_filters(&mirror, checkout, &base)?);
        warnings.extend(test_signing(&mirror)?);
    }
    Ok(JobResult {
        warnings,
        ..job_result(Verdict::Done, base)
    })
}

fn find_unusable_filters(mirror: &Mirror, checkout: &Path, base: &str) -> Result<Vec<String>> {
    let git = Git::in_folder(mirror.git.context, checkout);
    let base = format!("refs/heads/{base}");
    let pattern = "^[^#].*[[:space:]]filter=";
    let search = ["grep", "-h", "-E", pattern, &base, "--", "*.gitattributes"];
    let rules = git.try_run(&search)?.text()?;
    let words = rules.split_whitespace();
    let filters: BTreeSet<_> = words
        .filter_map(|word| word.strip_prefix("filter="))
        .collect();

    let mut warnings = Vec::new();
    for filter in filters {
        if !mirror.has_filter(filter)? {
            warnings.push(format!(
                "The filter `{filter}` is not configured or not installed on this worker. Belay \
                 will refuse to publish changes to the files that need it."
            ));
        }
    }
    Ok(warnings)
}

fn test_signing(mirror: &Mirror) -> Result<Option<String>> {
    let is_signing = ["config", "--type=bool", "--default=false", "commit.gpgsign"];
    if mirror.git.run(&is_signing)? != "true" {
        return Ok(None);
    }
    let git = mirror.git.clone().with_fallback_author("belay")?;
    let tree = git.run_with_input(&["mktree"], "")?;
    let output = git.try_run(&["commit-tree", "-S", "-m", "Signing test", &tree])?;
    Ok((!output.succeeded()).then(|| {
        let reason = failure::describe("commit", &output);
        format!("The checkout signs its commits, and this worker cannot. {reason}")
    }))
}
