"""The product's settings, on a data folder of the test process's own."""

import atexit
import os
import shutil
import tempfile

_SHARED = ("DATABASE_URL", "REDIS_URL")
for name in [name for name in os.environ if name.startswith(("COCKPIT_", "HERMES_")) or name in _SHARED]:
    del os.environ[name]
os.environ["COCKPIT_HOME"] = tempfile.mkdtemp(prefix="cockpit-tests-")
atexit.register(shutil.rmtree, os.environ["COCKPIT_HOME"], ignore_errors=True)

from cockpit.settings import *  # noqa: E402, F403
from cockpit.settings import COCKPIT_HOME, DATABASES  # noqa: E402

# A file, so that threads share it as they do in the server.
DATABASES["default"]["NAME"] = COCKPIT_HOME / "tests.sqlite3"
ALLOWED_HOSTS = ["testserver", "127.0.0.1", "localhost"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
