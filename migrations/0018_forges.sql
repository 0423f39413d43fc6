ALTER TABLE project_settings ADD COLUMN forge TEXT NOT NULL DEFAULT 'github';
ALTER TABLE project_settings ADD COLUMN forge_url TEXT;
