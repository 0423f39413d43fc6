-- How much output is stored for each run or job. Once `is_cut` is set, no more is stored.
CREATE TABLE output_totals (
    id BLOB PRIMARY KEY,
    bytes INTEGER NOT NULL,
    is_cut INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
