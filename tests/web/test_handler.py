import asyncio
import threading

from django.http import HttpResponse

from cockpit.handler import Pages


def test_requests_that_wait_do_not_keep_others_from_starting(monkeypatch):
    count, statuses = 12, []
    together = threading.Barrier(count, timeout=60)

    def answer(self, scope, body):
        body.close()
        together.wait()
        return HttpResponse()

    async def receive():
        return {"type": "http.request"}

    async def send(message):
        statuses.extend([message["status"]] if "status" in message else [])

    async def ask():
        pages = Pages()
        await asyncio.gather(*(pages({"type": "http"}, receive, send) for _ in range(count)))

    monkeypatch.setattr(Pages, "_answer", answer)
    asyncio.run(ask())
    assert statuses == [200] * count
