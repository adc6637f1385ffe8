"""Files among several machines, which share no disk.

Logs and attachments are in the database. A folder stays on the worker that made it, and its card is pinned there.
On one machine nothing here stores, pins or asks anything.
"""
