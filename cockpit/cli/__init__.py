"""The command line. It runs in the server, for the thin client, or in process when there is no server."""
