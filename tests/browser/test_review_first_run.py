"""From an empty installation to a card in review, in the browser, with the real Claude Code on a scripted model."""

import shlex

from playwright.sync_api import expect

from tests.support.git import make_repository
from tests.support.providers import Anthropic, Shell, Write, complete
from tests.support.scripted_path import put_on_path

KEY = "sk-dummy-0123456789"


def test_the_first_run_page_leads_to_a_running_card_with_a_transcript(installation, visit):
    repo = make_repository(installation.root / "shop", {"Makefile": "test:\n\tcat .env\n", ".gitignore": ".env\n"})
    repo.write({".env": "A=1\n"})
    with Anthropic() as model:
        put_on_path(installation, claude=model)
        page = visit(installation.serve(ANTHROPIC_API_KEY=KEY), allowed=["status of 400"])
        page.goto(f"{installation.url}/setup/")
        for path, error in (("shop", "the whole path"), (installation.user_home, "is not in a git repository")):
            page.get_by_label("Repository").fill(str(path))
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text(error)
        page.get_by_label("Repository").fill(str(repo))
        page.keyboard.press("Enter")
        expect(page.locator("#found")).to_contain_text("Claude Code 2.")

        page.get_by_role("button", name="Try the engines").click()
        expect(page.locator("#engine-trials")).to_contain_text("It is not signed in. Runs do not get ANTHROPIC_API_KEY")
        page.locator('[name="pass-env"]').check()
        page.get_by_role("button", name="Try the engines").click()
        expect(page.locator("#engine-trials")).to_contain_text("Claude Code: It answered")
        page.get_by_role("button", name="Try the commands").click()
        expect(page.locator("#command-trials")).to_contain_text("Verify: make test passed")

        page.locator('[name="board"]').fill("The Shop")
        page.locator('[data-verb="init"]').click()
        expect(page.locator(".refusal")).to_contain_text("not a valid name")
        page.locator('[name="board"]').fill("store")
        words = [
            "init",
            str(repo),
            "--board",
            "store",
            "--base-branch",
            "main",
            "--engine",
            "claude",
            "--by",
            "founder",
        ]
        words += ["--verify", "make test", "--copy-file", ".env", "--pass-env", "ANTHROPIC_API_KEY"]
        expect(page.locator("#hermes-preview")).to_have_text(shlex.join(["hermes", "flow", *words]))
        assert KEY not in page.content()
        page.locator('[data-verb="init"]').click()

        model.script(Write("hello.txt", "hello"), Shell("make test"), complete("Said hello."))
        page.get_by_role("link", name="Write the first card").click()
        page.locator('[name="title"]').fill("Say hello")
        page.locator("form.verb [type=submit]").click()
        page.wait_for_url("**/c/t_*/")
        card = page.url.split("/")[-2]
        [run] = installation.wait_for(card, "review")["runs"]

    page.goto(f"{installation.url}/c/{card}/runs/{run['id']}/")
    expect(page.locator(".step.file")).to_contain_text("hello.txt")
    expect(page.locator(".step.tool").nth(1)).to_contain_text("make test")
    page.get_by_role("link", name="Changes").click()
    expect(page.locator("#files bdi")).to_have_text(["hello.txt"])
    assert "Traceback" not in installation.log
