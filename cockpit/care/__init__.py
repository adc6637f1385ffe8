"""Looking after the data folder: its schema, backups and restores."""
