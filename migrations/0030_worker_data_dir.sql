-- The path of a worker's data folder, from its hello. Empty for a worker that does not send it.
ALTER TABLE workers ADD COLUMN data_dir TEXT NOT NULL DEFAULT '';
