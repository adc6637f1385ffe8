"""The work: cards, the verbs that change them, and the dispatcher that runs them."""
