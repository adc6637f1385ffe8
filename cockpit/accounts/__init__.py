"""People, and the ways in that they hold: sign-ins, passwords, invites, share links and tokens."""
