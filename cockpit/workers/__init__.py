"""The workers page, and the greeting of a worker that joins."""
