"""Plans: proposed graphs of cards, which a founder accepts whole or not at all."""
