"""Getting from a repository to a board: what is installed, what to propose, and trying it."""
