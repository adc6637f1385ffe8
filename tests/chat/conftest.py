from tests.support.browser import browser, page, visit

__all__ = ["browser", "page", "visit"]
