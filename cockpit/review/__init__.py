"""The dev lane's pages: the first-run page, a card's diff and a run's transcript."""
