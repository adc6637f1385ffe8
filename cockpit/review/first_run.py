"""The first-run page: `cockpit init` as a form."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_POST

from cockpit.access import actor_of
from cockpit.founder.forms import VerbForm
from cockpit.review.setting_up import apply_set_up
from kanban.errors import RefusalError, UsageError
from kanban.flow import argv
from kanban.flow.init import Init
from kanban.models import Board
from kanban.setup.engines import NONE_FOUND, Installed, find_installed
from kanban.setup.proposal import propose
from kanban.setup.trials import Trial, try_commands, try_engine


@require_http_methods(["GET", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _apply(request)
    typed = request.GET.get("repository", "").strip()
    if not typed:
        here = Path.cwd()
        return render(request, "review/setup.html", {"repository": here if (here / ".git").exists() else ""})
    try:
        folder = Path(os.path.expanduser(typed.replace("\0", "")))  # noqa: PTH111 (it leaves an unknown ~name alone)
        if not folder.is_absolute():
            raise UsageError("Give the whole path of the repository, starting with / or ~/.")
        proposal = propose(folder, branch=request.GET.get("base-branch", "").replace("\0", ""))
        if not proposal.installed:
            raise RefusalError(NONE_FOUND)
    except RefusalError as refusal:
        return render(request, "review/setup.html", {"repository": typed, "refusal": refusal}, status=400)
    values = QueryDict(mutable=True)
    for parameter in Init.parameters():
        value = proposal.values.get(parameter.name, [])
        values.setlist(parameter.flag, value if isinstance(value, list) else [value])
    # As in an edit, so that emptying one of these clears it on a board that has it.
    form = VerbForm(Init, actor_of(request), values, was={flag: [] for flag in ("setup", "verify") if values[flag]})
    form.was |= {"copy-file": ""} if values["copy-file"] else {}
    return render(request, "review/setup.html", _choices(form, proposal.installed) | {"notes": proposal.notes})


@require_POST
def commands_trial(request: HttpRequest) -> HttpResponse:
    def trials(command: Init) -> Iterable[Trial]:
        if not (command.setup or command.verify):
            raise UsageError("There is no command to try.")
        return try_commands(command.project(), command.setup or "", command.verify or "", command.copy_files or [])

    return _try(request, trials)


@require_POST
def engines_trial(request: HttpRequest) -> HttpResponse:
    return _try(request, lambda command: (try_engine(each, command.variables_of(each)) for each in command.programs))


def _apply(request: HttpRequest) -> HttpResponse:
    form = VerbForm.posted("init", actor_of(request), request.POST)
    try:
        reply, remarks = apply_set_up(_command(form), form.actor)
    except RefusalError as refusal:
        context = _choices(form, find_installed()) | {"refusal": refusal}
        return render(request, "review/setup.html", context, status=refusal.http_status)
    return render(request, "review/set_up.html", {"reply": reply, "remarks": remarks})


def _try(request: HttpRequest, trials: Callable[[Init], Iterable[Trial]]) -> HttpResponse:
    form = VerbForm.posted("init", actor_of(request), request.POST)
    try:
        command = _command(form)
        command.inspect(form.actor)
        results = list(trials(command))
    except RefusalError as refusal:
        results = [Trial("Not tried", False, str(refusal))]
    return render(request, "review/trials.html", {"trials": results})


def _command(form: VerbForm) -> Init:
    return cast(Init, argv.parse(Init, form.words[1:]))


def _choices(form: VerbForm, installed: list[Installed]) -> dict[str, Any]:
    typed = form.typed
    chain = [*filter(None, typed.getlist("engine")), *[""] * len(installed)][: len(installed)]
    board = Board.objects.filter(slug=typed.get("board", "").replace("\0", "")).first()
    return {
        "form": form,
        "repository": typed.get("repository", ""),
        "fields": {field.parameter.name: field for field in form.fields},
        "installed": installed,
        "chain": chain,
        "keys": list(dict.fromkeys(name for each in installed for name in each.program.variables_here)),
        "reviewer": board and board.reviewer_id,
    }
