import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from kanban.models import Event
from kanban.transaction import committed
from profiles.models import Profile, Tenant, TenantUser, Variable
from profiles.people import make_founder
from tests.support.board import fresh

PROFILES, USERS, TENANTS = "/admin/profiles/profile/", "/admin/auth/user/", "/admin/profiles/tenant/"
BUILDER = f"{PROFILES}builder/change/"


@pytest.fixture
def admin(client, board):
    client.force_login(User.objects.get(username="cofounder"))
    return client


@pytest.fixture
def guest(board):
    user = User.objects.create_user("guest")
    TenantUser.objects.create(user=user, tenant=Tenant.objects.create(slug="acme"))
    return user


def submit(client, path, **changes):
    """The page's form as it was shown, with these changes. Returns its errors."""
    shown = client.get(path).context
    forms = [shown["adminform"].form]
    for inline in shown["inline_admin_formsets"]:
        forms += [inline.formset.management_form, *inline.formset.forms]
    values = {field.html_name: field.value() for form in forms for field in form}
    values |= {name.replace("__", "-"): value for name, value in changes.items()}
    response = client.post(
        path, {name: value for name, value in values.items() if value is not None and value is not False}
    )
    assert response.status_code in (200, 302)
    return "" if response.status_code == 302 else str(response.context["errors"])


def delete_selected(client, path, *keys):
    return client.post(path, {"action": "delete_selected", "_selected_action": keys, "post": "yes"})


def test_a_profile_is_made_with_all_its_settings(admin):
    assert not submit(
        admin,
        f"{PROFILES}add/",
        name="coder",
        engine="claude",
        model="opus",
        command="claudy zai",
        skills="testing\r\n\r\n review \r\n",
        allowed_tools="Bash(npm test:*)",
        instructions="One\r\nTwo",
        max_runtime="90m",
        max_running=2,
        variables__0__name="API_KEY",
        variables__0__value="hidden-value",
        fallbacks__0__lender="builder",
    )
    made = Profile.objects.get(name="coder")
    assert (made.argv, made.skills, made.allowed_tools) == (
        ["claudy", "zai"],
        ["testing", "review"],
        ["Bash(npm test:*)"],
    )
    assert (made.instructions, made.max_runtime, made.max_silence, made.max_running) == ("One\nTwo", 5400, 3600, 2)
    assert (made.environment, [each.name for each in made.chain]) == ({"API_KEY": "hidden-value"}, ["coder", "builder"])
    assert Event.objects.filter(kind="profile_created", actor="cofounder").count() == 1

    before = list(Profile.objects.values())
    assert not submit(admin, f"{PROFILES}coder/change/", name="renamed")
    assert list(Profile.objects.values()) == before


def test_a_change_wakes_the_dispatcher(admin, django_capture_on_commit_callbacks):
    woken = []

    def wake(**_):
        woken.append(Profile.objects.get(name="builder").max_running)

    committed.connect(wake)
    with django_capture_on_commit_callbacks(execute=True):
        submit(admin, BUILDER, max_running=3)
    assert set(woken) == {3}


def test_a_secret_is_written_and_never_read(admin):
    secret = Variable.objects.create(profile_id="builder", name="KEY", value="hidden-value")
    Variable.objects.create(profile_id="builder", name="REGION", value="plain-value", secret=False)
    page = admin.get(BUILDER).text
    assert "plain-value" in page
    assert "hidden-value" not in page
    index = [form.instance for form in admin.get(BUILDER).context["inline_admin_formsets"][0].formset].index(secret)

    assert "never shown" in submit(admin, BUILDER, **{f"variables-{index}-secret": False})
    assert not submit(admin, BUILDER, **{f"variables-{index}-name": "NEW_KEY"})
    assert (fresh(secret).name, fresh(secret).value, fresh(secret).secret) == ("NEW_KEY", "hidden-value", True)
    assert not submit(admin, BUILDER, **{f"variables-{index}-value": "other-value"})
    assert fresh(secret).value == "other-value"
    assert "other-value" not in admin.get(f"{PROFILES}builder/history/").text + str(list(Event.objects.values()))


@pytest.mark.parametrize(
    ("path", "changes", "message"),
    [
        (BUILDER, {"command": "'open"}, "shell quoting"),
        (BUILDER, {"command": ""}, "needs a command"),
        (BUILDER, {"engine": ""}, "needs an engine"),
        (BUILDER, {"max_runtime": "soon"}, "soon"),
        (BUILDER, {"max_silence": "0"}, "greater than"),
        (BUILDER, {"skills": "x" * 400}, "the limit is"),
        (BUILDER, {"instructions": "a\x00b"}, "NUL"),
        (BUILDER, {"fallbacks-0-lender": "builder"}, "valid choice"),
        (BUILDER, {"fallbacks-0-lender": "owner"}, "valid choice"),
        (BUILDER, {"variables-0-name": "A B"}, "Use letters"),
        (f"{PROFILES}owner/change/", {"time_zone": "Mars/Olympus"}, "not a time zone"),
        (f"{PROFILES}add/", {"name": "builder", "engine": "claude"}, "already exists"),
        (f"{PROFILES}add/", {"name": "Two Words", "engine": "claude"}, "lower-case"),
        (f"{USERS}add/", {"username": "owner", "kind": "founder"}, "already exists"),
        (f"{USERS}add/", {"username": "new", "kind": "tenant"}, "Choose a tenant"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(admin, path, changes, message):
    before = list(Profile.objects.values())
    assert message in submit(admin, path, **changes)
    assert (list(Profile.objects.values()), Event.objects.count()) == (before, 0)


def test_a_founder_has_a_time_zone(admin):
    assert not submit(admin, f"{PROFILES}owner/change/", time_zone="Europe/Paris")
    assert Profile.objects.get(is_owner=True).time_zone == "Europe/Paris"


def test_users_are_made_with_a_role_and_a_link(admin):
    assert not submit(admin, f"{TENANTS}add/", slug="acme", name="Acme")
    made = admin.post(f"{USERS}add/", {"username": "guest", "kind": "tenant", "tenant": "acme"})
    assert "/login/link_" in made.text and "link_" not in admin.get(USERS).text
    admin.post(f"{USERS}add/", {"username": "partner", "kind": "founder"})
    guest, partner = User.objects.get(username="guest"), User.objects.get(username="partner")
    assert (guest.tenant_user.tenant_id, guest.is_staff, partner.profile.name) == ("acme", False, "partner")


def test_a_tenants_user_can_be_moved_given_a_password_and_locked_out(admin, guest):
    Tenant.objects.create(slug="other")
    password = {"password1": "a long password", "password2": "a long password", "usable_password": "true"}
    admin.post(f"{USERS}{guest.pk}/password/", password)
    assert not submit(admin, f"{USERS}{guest.pk}/change/", tenant="other", is_active=False, is_superuser=True)
    guest = fresh(guest)
    assert (guest.tenant_user.tenant_id, guest.is_active, guest.is_superuser) == ("other", False, False)
    assert guest.check_password("a long password")


@pytest.mark.parametrize(("name", "message"), [("owner", "is the owner"), ("cofounder", "cannot delete yourself")])
def test_neither_the_owner_nor_oneself_can_be_deleted_or_locked_out(admin, name, message):
    user = User.objects.get(username=name)
    assert message in admin.post(f"{PROFILES}{name}/delete/", {"post": "yes"}).text
    assert message in admin.post(f"{USERS}{user.pk}/delete/", {"post": "yes"}).text
    assert message in delete_selected(admin, PROFILES, "builder", name).text
    submit(admin, f"{USERS}{user.pk}/change/", is_active=False)
    assert (Profile.objects.count(), fresh(user).is_active) == (5, True)


def test_deleting_profiles_singly_or_in_bulk_returns_their_cards_to_the_pool(admin, board):
    run, others = board.running(), [board.card(assignee=name) for name in ("writer", "reviewer")]
    assert "unfinished cards (1) return to the pool" in admin.get(f"{PROFILES}builder/delete/").text
    admin.post(f"{PROFILES}builder/delete/", {"post": "yes"})
    asked = admin.post(PROFILES, {"action": "delete_selected", "_selected_action": ["writer", "reviewer"]})
    assert "writer: its runs are stopped" in asked.text
    delete_selected(admin, PROFILES, "writer", "reviewer")
    assert fresh(run).stopped_by == "cofounder"
    assert all(fresh(card).in_pool for card in [run.card, *others])
    assert [profile.name for profile in Profile.objects.all()] == ["cofounder", "owner"]


def test_a_tenant_goes_only_when_it_has_no_cards_and_no_users(admin, board, guest):
    board.card(tenant="busy")
    assert "has cards (1)" in delete_selected(admin, TENANTS, "busy").text
    assert "has users: guest" in admin.post(f"{TENANTS}acme/delete/", {"post": "yes"}).text
    delete_selected(admin, USERS, guest.pk)
    admin.post(f"{TENANTS}acme/delete/", {"post": "yes"})
    assert [tenant.slug for tenant in Tenant.objects.all()] == ["busy"]


def test_only_founders_reach_the_admin(client, guest):
    assert client.get(PROFILES).url.startswith("/login/")
    client.force_login(guest)
    assert client.get(PROFILES).status_code == 403


@pytest.mark.parametrize("path", [PROFILES, USERS, TENANTS])
def test_a_list_takes_no_more_queries_for_more_rows(admin, guest, path):
    def queries():
        with CaptureQueriesContext(connection) as made:
            assert admin.get(path).status_code == 200
        return len(made)

    queries()
    few = queries()
    for name in ("bakery", "garage", "studio"):
        TenantUser.objects.create(user=User.objects.create_user(name), tenant=Tenant.objects.create(slug=name))
        make_founder(f"{name}-founder")

    assert queries() == few
