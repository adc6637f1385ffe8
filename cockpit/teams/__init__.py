"""Installing teams, which reaches into Hermes and the data folder, and their pages."""
