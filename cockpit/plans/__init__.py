"""The pages on which founders read, edit and accept plans."""
