import json
import urllib.request


class Api:
    """A founder's program. Much lighter than a process for each command."""

    def __init__(self, cockpit):
        self.url = cockpit.url
        self.token = cockpit.json("user", "token")["token"]
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def __call__(self, verb, **values):
        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(f"{self.url}/api/flow/{verb}", json.dumps(values).encode(), headers)
        with self.opener.open(request, timeout=120) as response:
            return json.load(response)["data"]
