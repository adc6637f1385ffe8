"""axe-core on a page that is open in Chromium."""

from tests.support.programs import ROOT, missing

_SOURCE = ROOT / ".tools/node/node_modules/axe-core/axe.min.js"
# Only colours differ between the themes.
_COLOUR_RULES = ["color-contrast", "link-in-text-block"]
_GRAVE = ("serious", "critical")


def faults(page):
    """The serious and critical faults of the page as it stands, in both themes, one line each."""
    if not _SOURCE.exists():
        missing("axe-core is not installed; `make tools` installs it")
    # Evaluated through the debugger, so the page's own policy stays in force.
    if not page.evaluate("'axe' in window"):
        page.evaluate(_SOURCE.read_text())
    found = []
    for theme, options in (("dark", {"runOnly": _COLOUR_RULES}), ("light", {})):
        page.emulate_media(color_scheme=theme, reduced_motion="reduce")
        # A colour that is still fading from the other theme would be measured half way.
        page.evaluate("document.getAnimations().forEach((each) => each instanceof CSSTransition && each.finish())")
        options = options | {"preload": False, "resultTypes": ["violations"]}
        broken = page.evaluate("(options) => axe.run(options).then((all) => all.violations)", options)
        found += [
            f"{page.url} ({theme}): {rule['id']} at {node['target']}: {node['failureSummary']}"
            for rule in broken
            for node in rule["nodes"]
            if node["impact"] in _GRAVE
        ]
    return found
