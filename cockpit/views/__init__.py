"""Ways of looking at a board, and of acting on its cards quickly: drags, keys, the palette and bulk actions."""
