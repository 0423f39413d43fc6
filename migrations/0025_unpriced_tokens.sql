-- The tokens of runs that have reported no cost. A CLI can report a turn's cost long after its
-- tokens, so any cost counts for the whole run.
ALTER TABLE usage ADD COLUMN unpriced_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agent_usage ADD COLUMN unpriced_tokens INTEGER NOT NULL DEFAULT 0;

UPDATE usage SET unpriced_tokens = input_tokens + output_tokens + cache_read_tokens + cache_write_tokens
WHERE NOT EXISTS (SELECT 1 FROM usage priced WHERE priced.run = usage.run AND priced.cost_micro_usd > 0);

UPDATE agent_usage SET unpriced_tokens =
    (SELECT coalesce(sum(unpriced_tokens), 0) FROM usage WHERE usage.agent = agent_usage.agent);
