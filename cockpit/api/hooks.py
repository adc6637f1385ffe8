"""Connectors' deliveries. The signature is the credential."""

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from kanban import connectors
from kanban.dispatch import health
from kanban.errors import RefusalError
from kanban.models import Connector

_UNSIGNED = "The signature does not match. Send X-Hub-Signature-256: sha256=HEX, the body's HMAC under the secret."


@csrf_exempt
def deliver(request: HttpRequest, board: str, name: str) -> JsonResponse:
    if request.method != "POST":
        return JsonResponse({"error": "Use POST."}, status=405, headers={"Allow": "POST"})
    try:
        body, signature = request.body, request.headers.get("X-Hub-Signature-256", "")
        connector = Connector.objects.filter(board=board, name=name).first()
        # One answer for both, so that a stranger learns no names.
        if connector is None or not connectors.is_signed(connector, body, signature):
            return JsonResponse({"error": _UNSIGNED}, status=401)
        reply = connectors.receive(connector, body, request.headers.get("X-GitHub-Event", ""))
    except RequestDataTooBig:
        return JsonResponse({"error": "The request is larger than any ticket. Shorten its text."}, status=413)
    except RefusalError as refusal:
        return JsonResponse({"error": str(refusal)}, status=refusal.http_status)
    except Exception as error:
        if health.note_storage_fault(error):
            return JsonResponse({"error": "The ticket could not be stored. Send it again later."}, status=503)
        raise
    return JsonResponse({"text": reply.text, **reply.data}, status=201 if reply.data["created"] else 200)
