from django.urls import path, re_path

from cockpit.review import diffs, first_run, transcripts

_COMMIT = "[0-9a-f]{40,64}"
_RUN = r"^c/(?P<card_id>\w{1,40})/runs/(?P<run_id>[0-9]{1,18})/"
_DIFF = r"^c/(?P<card_id>\w{1,40})/diff/"

urlpatterns = [
    path("setup/", first_run.page),
    path("setup/try-commands/", first_run.commands_trial),
    path("setup/try-engines/", first_run.engines_trial),
    re_path(rf"{_DIFF}$", diffs.page),
    re_path(
        rf"{_DIFF}(?P<old>{_COMMIT})/(?P<new>{_COMMIT})/(?P<number>[0-9]{{1,9}})/(?P<start>[0-9]{{1,9}})/$", diffs.lines
    ),
    re_path(rf"{_RUN}$", transcripts.page),
    re_path(rf"{_RUN}follow/$", transcripts.follow),
    re_path(rf"{_RUN}raw/$", transcripts.raw),
]
