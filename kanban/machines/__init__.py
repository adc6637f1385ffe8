"""Several machines on one database, which `settings.COCKPIT_CLUSTER` turns on.

Rows stay the queue and the write lock stays the only arbiter. A worker is a dispatcher that takes only the cards that
it can run, and jobs that no other worker has. A run stays its worker's however long that is silent, until a founder
reclaims it. From then on the worker's writes for it are refused, and it takes no card before it has ended that run.
"""
