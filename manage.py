#!/usr/bin/env python
"""Django's own commands, for development. People who run the product use `cockpit`."""

import os
import sys

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "cockpit.settings")
    execute_from_command_line(sys.argv)
