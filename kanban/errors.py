class RefusalError(Exception):
    """A command that changed nothing. The message names the cause and the way forward."""

    exit_code = 1
    http_status = 409


class UsageError(RefusalError):
    exit_code = 2
    http_status = 400


class NotFoundError(RefusalError):
    http_status = 404


class ForbiddenError(RefusalError):
    http_status = 403
