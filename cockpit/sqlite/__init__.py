"""Django's SQLite backend, with connections that outlive the thread that opened them."""
