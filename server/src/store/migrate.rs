//! Brings a database to the current schema. Its version is the number of migrations that it has had.

use anyhow::{Context, ensure};

use super::Db;

const MIGRATIONS: &[&str] = &[
    // Forward only: a released file never changes.
    include_str!("../../../migrations/0001_core.sql"),
    include_str!("../../../migrations/0002_identity.sql"),
    include_str!("../../../migrations/0003_secrets.sql"),
    include_str!("../../../migrations/0004_files.sql"),
    include_str!("../../../migrations/0005_search.sql"),
    include_str!("../../../migrations/0006_repositories.sql"),
    include_str!("../../../migrations/0007_approvals.sql"),
    include_str!("../../../migrations/0008_budgets.sql"),
    include_str!("../../../migrations/0009_notifications.sql"),
    include_str!("../../../migrations/0010_plans.sql"),
    include_str!("../../../migrations/0011_memory.sql"),
    include_str!("../../../migrations/0012_schedules.sql"),
    include_str!("../../../migrations/0013_roles.sql"),
    include_str!("../../../migrations/0014_operations.sql"),
    include_str!("../../../migrations/0015_oidc.sql"),
    include_str!("../../../migrations/0016_capabilities.sql"),
    include_str!("../../../migrations/0017_revisions.sql"),
    include_str!("../../../migrations/0018_forges.sql"),
    include_str!("../../../migrations/0019_sandbox.sql"),
    include_str!("../../../migrations/0020_costs.sql"),
    include_str!("../../../migrations/0021_model_pauses.sql"),
    include_str!("../../../migrations/0022_run_access.sql"),
    include_str!("../../../migrations/0023_clock.sql"),
    include_str!("../../../migrations/0024_output_totals.sql"),
    include_str!("../../../migrations/0025_unpriced_tokens.sql"),
    include_str!("../../../migrations/0026_approval_scopes.sql"),
    include_str!("../../../migrations/0027_deadlines.sql"),
    include_str!("../../../migrations/0028_report.sql"),
    include_str!("../../../migrations/0029_task_history.sql"),
    include_str!("../../../migrations/0030_worker_data_dir.sql"),
    include_str!("../../../migrations/0031_merge_queue.sql"),
    include_str!("../../../migrations/0032_models.sql"),
    include_str!("../../../migrations/0033_elastic_teams.sql"),
    include_str!("../../../migrations/0034_warm_folders.sql"),
    include_str!("../../../migrations/0035_plan_first.sql"),
];

pub const SCHEMA: u32 = MIGRATIONS.len() as u32;

pub(super) fn to_latest(db: &Db) -> anyhow::Result<()> {
    let found = db.value::<u32>("PRAGMA user_version", &[])? as usize;
    ensure!(
        found <= MIGRATIONS.len(),
        "the database has schema version {found}, and this release of Belay knows only up to {}; run a newer release",
        MIGRATIONS.len()
    );
    for (version, sql) in (1..).zip(MIGRATIONS).skip(found) {
        db.connection
            .execute_batch(&format!(
                "BEGIN IMMEDIATE; {sql}; PRAGMA user_version = {version}; COMMIT;"
            ))
            .with_context(|| format!("cannot migrate the database to version {version}"))?;
    }
    Ok(())
}

pub(super) fn require_latest(db: &Db) -> anyhow::Result<()> {
    let found = db.value::<u32>("PRAGMA user_version", &[])? as usize;
    ensure!(
        found == MIGRATIONS.len(),
        "the database was last used by another release of Belay; start this release's server first"
    );
    Ok(())
}
