"""Where a card's work happens: a scratch folder, a folder of the user's, or a git worktree."""
