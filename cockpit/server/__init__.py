"""The process that `cockpit serve` runs: Daphne, the Channels worker and the socket of the command line."""
