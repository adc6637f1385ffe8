from kanban.models.attachment import Attachment
from kanban.models.board import Board, Installation
from kanban.models.card import Card, CardLock, Lane, Link, Relation, Resume, Status, WorkspaceKind
from kanban.models.connector import Connector, Delivery
from kanban.models.conversation import Conversation, Message
from kanban.models.history import Comment, Event, Receipt
from kanban.models.hosting import AppStatus, HostedApp, Hosting
from kanban.models.imported import ImportedCard, ImportedName
from kanban.models.job import Job
from kanban.models.landing import Landing
from kanban.models.limit import Allowance, Budget
from kanban.models.machine import Machine
from kanban.models.notification import Destination, Subscription
from kanban.models.organization import Cardinality, Domain, Layer, Mismatch, Organization, Role, Side
from kanban.models.plan import Plan, PlanRevision, PlanState
from kanban.models.routine import Firing, Routine
from kanban.models.run import Outcome, Result, Run
from kanban.models.saved_view import SavedView
from kanban.models.sharing import Invite, PortalBrand, Share, ShareLink, SignIn
from kanban.models.stage import Stage
from kanban.models.stored import Remote, StoredBlock, StoredFile
from kanban.models.team import Member, Team
from kanban.models.visit import Visit
from kanban.models.wormhole import Question, Scope, Wormhole

__all__ = [
    "Allowance",
    "AppStatus",
    "Attachment",
    "Board",
    "Budget",
    "Card",
    "CardLock",
    "Cardinality",
    "Comment",
    "Connector",
    "Conversation",
    "Delivery",
    "Destination",
    "Domain",
    "Event",
    "Firing",
    "HostedApp",
    "Hosting",
    "ImportedCard",
    "ImportedName",
    "Installation",
    "Invite",
    "Job",
    "Landing",
    "Lane",
    "Layer",
    "Link",
    "Machine",
    "Member",
    "Message",
    "Mismatch",
    "Organization",
    "Outcome",
    "Plan",
    "PlanRevision",
    "PlanState",
    "PortalBrand",
    "Question",
    "Receipt",
    "Relation",
    "Remote",
    "Result",
    "Resume",
    "Role",
    "Routine",
    "Run",
    "SavedView",
    "Scope",
    "Share",
    "ShareLink",
    "Side",
    "SignIn",
    "Stage",
    "Status",
    "StoredBlock",
    "StoredFile",
    "Subscription",
    "Team",
    "Visit",
    "WorkspaceKind",
    "Wormhole",
]
