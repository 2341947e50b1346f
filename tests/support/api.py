"""Short ways to say the usual calls."""

import random


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def refused(response, status):
    """The problem's detail."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


def score(client, value=12, observer="asha", **fields):
    return ok(client.post("/score", json={"observer": observer, "value": value, **fields}))


def score_all(client, rows, **query):
    return ok(client.post("/score/batch", json={"observations": rows}, params=query))["results"]


def review(client, id, verdict="correct", headers=None, **fields):
    return ok(client.post(f"/observations/{id}/review", json={"verdict": verdict, **fields}, headers=headers))


def listed(client, **query):
    return ok(client.get("/observations", params={"limit": 1000} | query))["items"]


def queue(client, **query):
    return listed(client, flagged=True, reviewed=False, **query)


def key_for(client, role, name=None, **query):
    """The header for a new key."""
    made = ok(client.post("/keys", json={"role": role, "name": name}, params=query))
    return {"Authorization": f"Bearer {made['key']}"}


def simulated_rain(count, seed=0, prefix="r"):
    """Pairs of a reading and its true value. Observers o0 and o1 often read centimetres."""
    draw = random.Random(seed)
    for number in range(count):
        observer, truth = number % 12, draw.choice([0, draw.randint(1, 15), draw.randint(5, 60)])
        value = truth / 10 if observer < 2 and draw.random() < 0.6 else truth
        yield {"id": f"{prefix}{number}", "observer": f"o{observer}", "value": value}, truth


def verify_rain(client, count, **options):
    pairs = list(simulated_rain(count, **options))
    score_all(client, [reading for reading, _ in pairs])
    right = [reading["id"] for reading, truth in pairs if reading["value"] == truth]
    wrong = {reading["id"]: truth for reading, truth in pairs if reading["value"] != truth}
    # In rounds, so that the newest verdicts are a mix.
    for start in range(0, count, 50):
        ids = [reading["id"] for reading, _ in pairs[start : start + 50]]
        for id in wrong.keys() & ids:
            review(client, id, "corrected", true_value=wrong[id])
        ok(client.post("/reviews", json={"ids": sorted(set(ids) & set(right)), "verdict": "correct"}))
