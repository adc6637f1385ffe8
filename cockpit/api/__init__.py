"""The ways in for programs. Every call carries a bearer token: that of a run, or of a founder."""
