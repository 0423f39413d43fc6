-- The capabilities that each worker announced, as a JSON array. Workers of release 1 announce
-- none, and are taken to have these.
ALTER TABLE workers ADD COLUMN capabilities TEXT NOT NULL DEFAULT '["repositories","pull_requests"]';
