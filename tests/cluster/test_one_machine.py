"""One machine does none of the work of several."""

import re

from django.db import connection
from django.test.utils import CaptureQueriesContext

from profiles.models import Profile


def test_a_cards_whole_life_reads_no_table_of_a_cluster(shop, client):
    client.force_login(Profile.objects.exclude(user=None).first().user)
    with CaptureQueriesContext(connection) as asked:
        card = shop.approved("echo 12 > price.txt")
        assert shop.merge(card).state == "merged"
        shop.do("show", card)
        sql = [query["sql"] for query in asked]
    for path in ("/b/main/", f"/c/{card.id}/", f"/c/{card.id}/diff/", f"/c/{card.id}/runs/{card.runs.get().id}/"):
        with CaptureQueriesContext(connection) as asked:
            assert client.get(path).status_code == 200
        sql += [query["sql"] for query in asked]
    tables = set(re.findall(r'"kanban_(\w+)"', " ".join(sql)))
    assert {"card", "run", "landing"} < tables
    assert not tables & {"storedfile", "storedblock", "jobturn", "cardlabel", "cluster", "remote"}
