"""The chat in which an agent and a founder shape a ticket, and which goes on while it is worked."""
