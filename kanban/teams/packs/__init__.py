"""Team packs, agent packs and Hermes profile archives: reading, comparing, storing and exporting them."""
