"""Running cards.

The guarantee: a card never has two live processes, and a result that was acknowledged is never lost.

Rows are the queue, and a message only says "look". `claim` makes a run's row; that run's `Supervisor` alone writes
to it afterwards, but for its result and a founder's stop. Each step leaves its progress in the database or the run's
folder and can be repeated, so adopting a run after a crash is the same path as starting one.
"""
