-- A limit on one model pauses only the agents with that `model`. Null covers every model.
ALTER TABLE provider_pauses ADD COLUMN model TEXT;
