"""`cockpit`, killed with SIGKILL just before or just after the first call of one step.

crashing_server.py before|after MODULE:NAME COMMAND...
"""

import os
import signal
import sys
from functools import reduce
from importlib import import_module

import django

from cockpit.client import main

if __name__ == "__main__":
    moment, (module, name) = sys.argv.pop(1), sys.argv.pop(1).split(":")
    os.environ["DJANGO_SETTINGS_MODULE"] = "cockpit.settings"
    django.setup()
    *owners, attribute = name.split(".")
    owner = reduce(getattr, owners, import_module(module))
    step = getattr(owner, attribute)

    def crash(*args, **kwargs):
        if moment == "after":
            step(*args, **kwargs)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, attribute, crash)
    main()
