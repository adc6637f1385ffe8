"""Template tags, loaded as `pages`."""
