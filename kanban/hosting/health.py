"""Whether an app is ready, still on its way, or has failed."""

from ipaddress import ip_address

from kanban.durations import format_duration
from kanban.hosting.addresses import LOCALHOST
from kanban.hosting.instance import AppError, Instance, listeners
from kanban.models import Hosting

START_SECONDS = 180


def is_ready(instance: Instance, hosting: Hosting) -> bool:
    """Raises `AppError` when waiting longer cannot help."""
    facts, adapter = instance.facts, instance.adapter
    name, kept = instance.current_step()
    # In this order: a start command that has ended has left whatever it is going to leave.
    ended, exit_code, members = not kept.is_live, kept.exit_code, instance.members()
    listening = listeners(members)
    for address, port in [] if hosting.exposed else sorted(listening):
        if danger := _danger_of(address.removeprefix("::ffff:"), port, instance):
            raise AppError(
                f"It listened on {address} port {port}, where {danger}. Make it listen on $HOST, "
                f"or allow this with `cockpit flow set-hosting {hosting.board_id} --exposed on`."
            )
    if ended and exit_code != 0:
        ending = "was killed" if exit_code is None or exit_code < 0 else f"exited with status {exit_code}"
        raise AppError(f"Its {name} command {ending}. Its log may say why.")
    if name == "setup":
        if (kept.seconds or 0) > (limit := instance.ticket.board.check_timeout):
            raise AppError(f"Its setup command reached the board's time limit of {format_duration(limit)}.")
        return False
    # A stop command says that the app may live elsewhere, as in a container.
    if ended and not members and not adapter.stop:
        raise AppError("It has exited. Its log may say why.")
    # A restart command may first have to end the copy that is answering.
    newer = (process for process in members if process.pid not in facts.earlier)
    is_new = name == "start" or ended or facts.port in {port for _, port in listeners([*newer])}
    answers = is_new and instance.accepts()
    if answers and (facts.was_ready or not adapter.check or instance.ask(adapter.check).passed):
        return True
    if instance.seconds_unready() > START_SECONDS:
        ports = ", ".join(f"{address} port {port}" for address, port in sorted(listening))
        cause = "Its check command did not pass" if answers else "It did not listen on $HOST and $PORT"
        seen = f" It listened on {ports}." if ports and not answers else ""
        raise AppError(f"{cause} within {format_duration(START_SECONDS)}.{seen}")
    return False


def _danger_of(address: str, port: int, instance: Instance) -> str:
    if address == instance.facts.address:
        return ""
    if not ip_address(address).is_loopback:
        return "other machines can reach it"
    # Build tools keep further ports there, and an app that is not confined could read the data folder anyway.
    if address in LOCALHOST and (port == instance.facts.port or instance.is_confined):
        return "a browser would send it the cockpit's cookies"
    return ""
