"""A running copy of the project for each ticket. `control` records wishes, and the job `host` carries them out."""
