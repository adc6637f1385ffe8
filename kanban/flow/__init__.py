"""The commands. Each is declared once, and every way in is made from that declaration."""
