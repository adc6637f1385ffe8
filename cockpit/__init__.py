"""The ways in: web pages, the command line, the HTTP API, MCP and the Hermes plugin."""

__version__ = "0.1.0"
