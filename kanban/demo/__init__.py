"""The demo's scripted agents, and the small repository that they work in."""
