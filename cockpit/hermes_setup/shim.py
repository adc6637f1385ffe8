"""A `hermes` program that sends `hermes kanban` and `hermes flow` here, and all else to the real one."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from cockpit.hermes_setup.files import replace_file
from kanban.errors import NotFoundError
from kanban.folders import home

_OPENING = "#!/bin/sh\n# The shim of Hermes Cockpit, written by `cockpit hermes shim`.\n"
# In plain sh, so that deciding costs no start of Python.
_SCRIPT = """\
is_ours() {
    while :; do
        case $1 in
            -p | --profile) [ $# -ge 2 ] || return 1; shift 2 ;;
            --profile=*) shift ;;
            kanban | flow) return 0 ;;
            *) return 1 ;;
        esac
    done
}

if ! is_ours "$@"; then
    if [ ! -x "$real_hermes" ] || [ "$real_hermes" -ef "$0" ]; then
        echo "Hermes is no longer at $real_hermes. Run: cockpit hermes shim" >&2
        exit 127
    fi
    exec "$real_hermes" "$@"
fi

while [ "$1" != kanban ] && [ "$1" != flow ]; do
    case $1 in
        --profile=*) named_profile=${1#*=}; shift ;;
        *) named_profile=$2; shift 2 ;;
    esac
done
# Profiles share their boards, so the named one matters only to --mine.
for each_word do
    shift
    [ "$each_word" = -- ] && named_profile=
    [ "$each_word" = --mine ] && [ -n "$named_profile" ] && each_word=--assignee=$named_profile
    set -- "$@" "$each_word"
done
export COCKPIT_HOME="${COCKPIT_HOME:-$data_folder}"
exec "$cockpit_python" -I -m cockpit "$@"
"""


def shim_path() -> Path:
    return home() / "bin" / "shim" / "hermes"


def real_hermes(program: str) -> Path:
    """The first on PATH that is not a shim, of this cockpit or another."""
    for folder in os.get_exec_path():
        if (found := shutil.which(program, path=folder)) and not _is_shim(Path(found)):
            return Path(found).absolute()
    raise NotFoundError(
        f"There is no program {program}. Install Hermes Agent (the package hermes-agent), or give its path with "
        "--hermes PATH."
    )


def install_shim(program: str = "hermes") -> Path:
    values = {"real_hermes": real_hermes(program), "cockpit_python": sys.executable, "data_folder": home()}
    settings = "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in values.items())
    replace_file(shim_path(), f"{_OPENING}{settings}named_profile=\n\n{_SCRIPT}".encode())
    shim_path().chmod(0o700)
    return shim_path()


def _is_shim(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_OPENING)) == _OPENING.encode()
