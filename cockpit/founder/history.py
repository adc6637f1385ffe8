"""Events as sentences. An event of a kind that is not here still reads as words."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from kanban.models import Event, Outcome, Status

# Each follows the actor's name.
_PHRASES = {
    "created": "created the card",
    "assigned": "assigned it to {assignee}",
    "started": "started work on it",
    "promoted": "queued it",
    "parked": "returned it to triage",
    "handed_off": "handed it from {previous} to {assignee}",
    "claimed": "started run {run_id}",
    "verifying": "began verifying the work",
    "verify_failed": "saw the verify command fail",
    "completed": "completed it",
    "solved": "sent it through its gates",
    "review_requested": "put it up for review",
    "approved": "approved it",
    "changes_requested": "requested changes, which {follow_up} makes",
    "rework_failed": "saw the rework in {follow_up} fail its gates",
    "reopened": "reopened it",
    "shipped": "marked the work as shipped",
    "qa_failed": "failed it in {qa}, and {follow_up} does the rework",
    "joined_loop": "made it the {step} card of {build}",
    "edits_set_aside": "left out its changes, as its owner may not change code",
    "archived": "finalized it",
    "discarded": "discarded it",
    "blocked": "blocked it",
    "unblocked": "unblocked it",
    "dependency_wait": "set it to wait for its parents",
    "scheduled": "scheduled it",
    "reclaimed": "stopped its run and queued it again",
    "stopped": "ended the run that {by} stopped",
    "gave_up": "gave up",
    "limit_reached": "stopped it at a limit",
    "wormhole_opened": "opened a wormhole",
    "collapsed": "collapsed the wormhole",
    "edited": "changed its {fields}",
    "commented": "commented",
    "comments_delivered": "read the new comments",
    "linked": "made it wait for {parent}",
    "unlinked": "let it stop waiting for {parent}",
    "related": "related it to {other}",
    "unrelated": "took back its relation to {other}",
    "staged": "moved it to the stage {stage}",
    "result_recorded": "gave the result “{result}”",
    "merge_requested": "asked for it to be merged",
    "merged": "merged it",
    "pushed": "pushed {branch} to {remote}",
    "pull_request_opened": "opened a pull request",
    "pull_request_closed": "saw its pull request closed",
    "sent_back": "sent it back to its owner for rework",
    "unpinned": "let it leave the worker {worker}",
    "attached": "attached {filename}",
    "attachment_removed": "removed {filename}",
    "artifacts_not_kept": "declared artifacts that could not be kept",
    "palace_requested": "asked for it to be filed in MemPalace",
    "palace_filed": "filed it in MemPalace",
    "palace_cancelled": "stopped its export to MemPalace",
    "imported": "handed it over to this cockpit",
    "update_shared": "shared an update with {tenant}",
    "file_shared": "shared {filename} with {tenant}",
    "unshared": "took something off the portal of {tenant}",
    "woke": "woke it at its scheduled time",
    "merge_failed": "could not merge it",
    "workspace_freed": "freed its workspace",
    "push_requested": "asked for {branch} to be pushed",
    "push_failed": "could not push it",
    "workspace_ready": "prepared its workspace",
    "plan_requested": "asked {planner} for a plan",
    "planning": "started run {run_id}, in which {planner} drafts a plan",
    "plan_proposed": "proposed plan {plan}",
    "plan_edited": "made revision {revision} of plan {plan}",
    "plan_accepted": "accepted revision {revision} of plan {plan}",
    "plan_rejected": "rejected plan {plan}",
    "plan_withdrawn": "withdrew plan {plan}",
    "plan_failed": "got no plan from the planning run",
    "plan_awaited": "set it to wait for the approval of plan {plan}",
    "plan_returned": "returned it to its orchestrator, for another plan",
    "approval_required": "required approval of its plans",
    "approval_waived": "left the approval of its plans to the orchestrator",
    "steered": "steered it",
    "merged_back": "merged the work of {source} into its branch",
    "test_failed": "sent it back, as a test under it reported FAIL",
    "specified": "gave the go on its specification",
    "decomposed": "gave the go on its parts",
    "app_requested": "asked for its app to start",
    "app_restarted": "asked for its app to restart",
    "app_started": "started its app at commit {commit}",
    "app_stopped": "stopped its app",
    "app_failed": "could not run its app",
    "contract_mismatch": "broke the {side} contract of {role}",
    "reordered": "made it number {position} in the queue of {role}",
    "organization_loaded": "loaded the organization {name}",
    "organization_unloaded": "unloaded the organization {name}",
    "organization_refused": "could not load the organization's merged files",
    "question_withdrawn": "withdrew a question",
    "job_failed": "could not finish the job {job}",
}
_STATUSES = Status.values
_QUOTED = ("question", "note", "reason", "error", "command")
_UNSAID: dict[str, object] = {"assignee": "nobody", "previous": "nobody", "filename": "a file"}
_FIELDS = {"tenant_id": "tenant", "title_shared": "title's visibility", "workspace_kind": "workspace"}

# The run's own entry tells these.
UNTOLD = ("spawned", "heartbeat")


@dataclass(frozen=True)
class Sentence:
    id: int
    actor: str
    phrase: str
    quote: str
    status: str
    at: datetime


def sentence(event: Event) -> Sentence:
    # An imported event can hold anything.
    said = event.payload if isinstance(event.payload, dict) else {}
    facts = _UNSAID | {name: value for name, value in said.items() if value is not None}
    changed = said["fields"] if isinstance(said.get("fields"), list) else []
    facts["fields"] = ", ".join(_FIELDS.get(name, name.replace("_", " ")) for name in map(str, changed)) or "details"
    if event.kind in _PHRASES:
        phrase = _PHRASES[event.kind].format_map(defaultdict(lambda: "(unknown)", facts))
    elif event.kind in Outcome.values:
        phrase = f"ended the run: {Outcome(event.kind).label.lower()}"
    else:
        phrase = f"recorded: {event.kind.replace('_', ' ')}"
    if said.get("next"):
        phrase += f"; {said['next']} lends the next engine"
    quote = next((str(said[name]) for name in _QUOTED if said.get(name)), "")
    status = said["status"] if said.get("status") in _STATUSES else ""
    return Sentence(event.id, event.actor, phrase, quote, status, event.created_at)
