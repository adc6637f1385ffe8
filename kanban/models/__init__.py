from kanban.models.attachment import Attachment
from kanban.models.board import Board, Installation
from kanban.models.card import Card, CardLock, Lane, Link, Resume, Status, WorkspaceKind
from kanban.models.history import Comment, Event, Receipt
from kanban.models.imported import ImportedCard, ImportedName
from kanban.models.job import Job
from kanban.models.landing import Landing
from kanban.models.limit import Allowance, Budget
from kanban.models.notification import Destination, Subscription
from kanban.models.plan import Plan, PlanRevision, PlanState
from kanban.models.run import Machine, Outcome, Result, Run
from kanban.models.saved_view import SavedView
from kanban.models.sharing import Invite, PortalBrand, Share, ShareLink, SignIn
from kanban.models.visit import Visit
from kanban.models.wormhole import Question, Scope, Wormhole

__all__ = [
    "Allowance",
    "Attachment",
    "Board",
    "Budget",
    "Card",
    "CardLock",
    "Comment",
    "Destination",
    "Event",
    "ImportedCard",
    "ImportedName",
    "Installation",
    "Invite",
    "Job",
    "Landing",
    "Lane",
    "Link",
    "Machine",
    "Outcome",
    "Plan",
    "PlanRevision",
    "PlanState",
    "PortalBrand",
    "Question",
    "Receipt",
    "Result",
    "Resume",
    "Run",
    "SavedView",
    "Scope",
    "Share",
    "ShareLink",
    "SignIn",
    "Status",
    "Subscription",
    "Visit",
    "WorkspaceKind",
    "Wormhole",
]
