"""The fixture `visit` fails a test on any console error, so on anything that the content security policy blocks."""

from playwright.sync_api import expect


def test_a_founder_makes_and_deletes_a_profile_under_the_strict_policy(cockpit, page):
    assert "default-src 'none'" in page.goto(f"{cockpit.url}/admin/").headers["content-security-policy"]
    for path in ("auth/user/", "auth/user/add/", "auth/user/1/change/", "auth/user/1/password/", "profiles/tenant/"):
        assert page.goto(f"{cockpit.url}/admin/{path}").ok

    page.goto(f"{cockpit.url}/admin/profiles/profile/add/")
    page.fill("#id_name", "builder")
    page.select_option("#id_engine", "command")
    page.fill("#id_command", """sh -c 'echo "$GREETING, ${#API_KEY}"'""")
    page.get_by_text("Add another Variable").click()
    for row, (name, value) in enumerate([("API_KEY", "four"), ("GREETING", "Hello")]):
        page.fill(f"#id_variables-{row}-name", name)
        page.fill(f"#id_variables-{row}-value", value)
    page.click("[name=_save]")
    expect(page.locator(".messagelist")).to_contain_text("added successfully")
    card = cockpit.card("Greet", "--assignee", "builder")
    assert cockpit.wait_for(card, "done")["latest_summary"] == "Hello, 4"

    page.check("[name=_selected_action][value=builder]")
    page.select_option("[name=action]", "delete_selected")
    page.click("[name=index]")
    page.get_by_role("button", name="Delete").click()
    expect(page.locator(".messagelist")).to_contain_text("Successfully deleted 1 profile")
    assert cockpit.show(card)["runs"][0]["profile"] == "builder"

    page.get_by_text("Back to the cockpit").click()
    expect(page).to_have_url(f"{cockpit.url}/")
