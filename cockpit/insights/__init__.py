"""Founders' pages that look across boards: search, agents, plots, notifications, and the boards themselves."""
