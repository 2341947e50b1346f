"""After any run of actions, what is stored equals what scoring afresh gives."""

import random
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import ClassVar

import orjson
import pytest
import sqlalchemy as sa

from app.core.observations import answers, refreshing, rescoring, store
from app.core.programs import service as programs
from app.core.training.run import run_now
from app.inference.wording import PROBABLY
from app.storage.tables.observations import in_program, observations
from app.storage.tables.observers import observers
from tests.support.api import key_for, listed, ok, queue

STEPS = 45
SPECIES = [
    "Parus major",
    "Poecile montanus",
    "Poecile palustris",
    "Pica pica",
    "Turdus merula",
    "Sitta europaea",
]


class Machine:
    """Each `do_` method is an action. One that can be reversed gives the call that reverses it."""

    def __init__(self, client, database, seed):
        self.client, self.database, self.draw = client, database, random.Random(seed)
        settings = self.SETTINGS | {"review_share": 0.15, "audit_share": 0.1, "default": True}
        ok(client.put("/programs/tested", json=settings))
        with database.write() as connection:
            self.id = programs.find(connection).id
            programs.update(connection, programs.lock(connection, self.id), secret=b"%d" % seed)
        self.numbers, self.reviewer = count(), key_for(client, "reviewer")
        self.imports, self.judged = set(), set()  # the data that stands, and
        self.learnt, self.gone = {}, set()  # what each version has seen of it, and what was voided or undone
        for _ in range(4):
            self.do_submit()
        self.check("the start")

    def step(self):
        name = self.draw.choice(
            [name for name in dir(self) if name.startswith("do_")] + ["do_submit", "do_review"]
        )
        before = self.queue()
        reverse = getattr(self, name)()
        self.check(name)
        if reverse and self.draw.random() < 0.5:
            reverse()
            self.check(f"the reverse of {name}")
            assert self.queue() == before, name

    def queue(self):
        return [(item["id"], item["score"]["flag_reason"]) for item in queue(self.client)]

    def check(self, after):
        refreshing.catch_up(self.database, self.id)
        with self.without_profiles() as (connection, program):
            unreviewed = sa.select(observations.c.key).where(
                in_program(self.id), observations.c.verdict.is_(None), ~observations.c.withdrawn
            )
            rows = store.load(connection, connection.scalars(unreviewed).all())
            texts, afresh = answers.of(connection, rows), [replace(row) for row in rows]
            scores = rescoring.score_afresh(connection, program, afresh)
        for row, new, score in zip(rows, afresh, scores, strict=True):
            said = orjson.loads(texts[row.key].latest)
            chance = said["error_probability"]
            assert chance == pytest.approx(score["error_probability"], abs=1e-4), after
            is_exact = row.doubt or chance > PROBABLY
            assert row.error_probability == (chance if is_exact else max(round(chance, 2), 0.001)), after
            assert (row.model_version, row.flag_reason, row.flagged) == (
                new.model_version,
                new.flag_reason,
                new.flagged,
            ), after
            assert not row.flagged or row.rank == pytest.approx(new.rank, abs=1e-2), after
        assert self.learnt.get(program.active_version, set()).isdisjoint(self.gone), after

    @contextmanager
    def without_profiles(self):
        with self.database.write() as connection:
            program = programs.lock(connection, self.id)
            connection.execute(observers.update().values(profile_version=None))
            yield connection, program
            connection.rollback()

    def any(self, **filters):
        items = listed(self.client, **filters)
        item = self.draw.choice(items) if items else None
        return item, item and f"/observations/{item['id']}"

    def do_review(self):
        item, path = self.any()
        body = {
            "verdict": self.draw.choice(["correct", "rejected", "corrected"]),
            "revision": item["revision"],
        }
        body |= self.correction(item) if body["verdict"] == "corrected" else {}
        answer = self.client.post(f"{path}/review", json=body, headers=self.reviewer)
        if answer.status_code == 422 or ok(answer)["revision"] == item["revision"]:
            return None  # an impossible value, or a repeat
        self.judged.add(verdict := ("review", next(self.numbers), item["id"]))
        return lambda: (ok(self.client.delete(f"{path}/review")), self.judged.remove(verdict))

    def do_void(self):
        key = next(one["id"] for one in ok(self.client.get("/keys"))["items"] if one["role"] == "reviewer")
        ok(self.client.post(f"/keys/{key}/void", json={"since": "2020-01-01"}))
        self.gone |= self.judged
        self.judged = set()

    def do_edit(self):
        item, path = self.any()
        edit = self.edit()
        if item["observer"].startswith("erased") and edit.keys() & {"site", "latitude"}:
            return None  # nothing personal may come back
        ok(self.client.put(path, json=edit))
        edited = ok(self.client.get(path))
        if edited["review"] != item["review"]:
            self.judged = {one for one in self.judged if one[2] != item["id"]}
        # A new time counts as a new arrival in the queue, and an ended confirmation stays so.
        elif "observed_at" not in edit and edited["confirmation"] == item["confirmation"]:
            return lambda: ok(self.client.put(path, json={name: item[name] for name in edit}))

    def do_confirm(self):
        observer = self.any()[0]["observer"]
        for _ in range(3):  # each lowers the trust in the others
            item, path = self.any(observer=observer)
            ok(self.client.post(f"{path}/confirm", json={"revision": item["revision"]}))

    def do_mend(self):
        item, path = self.any(reviewed=False)
        if item and (answer := self.client.put(path, json=self.mended())).status_code != 409:
            ok(answer)  # 409 is for a species that is on the list already

    def do_withdraw_early(self):
        number = next(self.numbers) + 1
        assert self.client.delete(self.NEXT.format(number)).status_code == 404
        self.do_submit()
        assert ok(self.client.get(self.NEXT.format(number)))["withdrawn"]

    def do_withdraw(self):
        _, path = self.any()
        ok(self.client.delete(path))
        return lambda: ok(self.client.post(f"{path}/restore"))

    def do_erase(self):
        if not (observer := self.any()[0]["observer"]).startswith("erased") and self.draw.random() < 0.4:
            ok(self.client.delete(f"/observers/{observer}"))

    def do_import(self):
        id = ok(
            self.client.post("/imports", content=self.file(), params={"queue": self.draw.random() < 0.5})
        )["id"]
        self.imports.add(id)
        return lambda: self.undo(id)

    def do_undo_an_import(self):
        if self.imports:
            self.undo(self.draw.choice(sorted(self.imports)))

    def undo(self, id):
        if ok(self.client.delete(f"/imports/{id}?force=true"))["observations"]:
            self.gone.add(id)
        self.imports.remove(id)
        stored = {
            item["id"] for withdrawn in (False, True) for item in listed(self.client, withdrawn=withdrawn)
        }
        self.judged = {one for one in self.judged if one[2] in stored}

    def do_set(self):
        name, values = self.draw.choice(list(self.CHANGES.items()))
        before = ok(self.client.get("/programs/tested"))[name]
        ok(self.client.put("/programs/tested", json={name: self.draw.choice(values)}))
        return lambda: ok(self.client.put("/programs/tested", json={name: before}))

    def do_train(self):
        training = run_now(self.database, self.id)
        assert training["status"] == "succeeded", training["reason"]
        counted = {item["id"] for item in listed(self.client, reviewed=True)}
        self.learnt[training["model_version"]] = self.imports | {
            one for one in self.judged if one[2] in counted
        }

    def do_activate(self):
        fit = [one for one in ok(self.client.get("/models"))["items"] if not one["barred"]]
        active = next(one["version"] for one in fit if one["active"])
        ok(self.client.post(f"/models/{self.draw.choice(fit)['version']}/activate"))
        ok(self.client.delete("/models/hold"))
        return lambda: ok(self.client.post(f"/models/{active}/activate"))

    def observer(self):
        return f"o{self.draw.randrange(5)}"

    def time(self):
        return f"2026-05-{self.draw.randint(10, 15)}T07:{self.draw.randrange(60):02}:00+00:00"


class Readings(Machine):
    SETTINGS: ClassVar = {"unit": "mm", "minimum": 0, "maximum": 200, "accumulates": True}
    CHANGES: ClassVar = {
        "review_share": [0.05, 0.5],
        "minimum_probability": [0.02, 0.3],
        "maximum": [200, 400],
        "accumulates": [True, False],
    }

    NEXT = "/observations/r{}"

    def mended(self):
        return {"value": self.value()}

    def value(self):
        return self.draw.choice([0, 1.5, 2.5, 14, 15, 15, 16, 25, 150, 300])

    def do_submit(self):
        rows = [
            {
                "id": f"r{next(self.numbers)}",
                "observer": self.observer(),
                "value": self.value(),
                "observed_at": self.time(),
            }
            for _ in range(self.draw.randint(1, 6))
        ]
        for row in rows:
            row["event"] = self.draw.choice([None, row["observed_at"][:10]])
            row |= self.place() | {"site": self.site()}
        ok(self.client.post("/score/batch", json={"observations": rows}))

    def site(self):
        return self.draw.choice([None, "mill", "bridge", "weir"])

    def place(self):
        north = self.draw.choice([None, 27.7, 27.72, 27.8])
        return {"latitude": north, "longitude": north and 85.3}

    def do_move_a_site(self):
        ok(self.client.put(f"/sites/{self.site() or 'ford'}", json=self.place()))

    def edit(self):
        edits = [{"value": self.value()}, {"observed_at": self.time()}, {"prior": {"mean": 20, "sd": 3}}]
        return self.draw.choice([*edits, {"site": self.site()}, self.place()])

    def correction(self, item):
        return {"true_value": 15}

    def file(self):
        times = [self.time() for _ in range(6)]
        rows = [
            f"f{next(self.numbers)},{self.observer()},{self.value()},{time},{time[:10]},{self.site() or ''}"
            for time in times
        ]
        return "\n".join(["id,observer,value,observed_at,event,site", *rows])


class Visits(Readings):
    """Two quantities that move together, of which one is never above the other."""

    SETTINGS: ClassVar = {
        "quantities": {
            "value": {"unit": "cm", "minimum": 0, "maximum": 200, "never_above": "depth"},
            "depth": {"unit": "cm", "minimum": 0, "maximum": 200},
        }
    }
    CHANGES: ClassVar = {"maximum": [200, 400], "never_above": [None, "depth"], "review_share": [0.05, 0.5]}

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        for _ in range(8):
            self.do_submit()
        self.do_train()
        assert ok(self.client.get("/models/active"))["predicted_by"] == ["depth"]

    def do_submit(self):
        rows = []
        for _ in range(4):
            shared = {"observer": self.observer(), "observed_at": self.time(), "site": self.site()}
            value = self.draw.randint(10, 60)
            for name, more in (("value", 0), ("depth", self.draw.randint(-2, 12))):
                rows.append(
                    shared | {"id": f"r{next(self.numbers)}", "quantity": name, "value": value + more}
                )
        self.draw.shuffle(rows)
        for part in (rows[:3], rows[3:]):
            ok(self.client.post("/score/batch", json={"observations": part}))

    def edit(self):
        return self.draw.choice([super().edit(), {"depth": self.draw.choice([1, 8])}])


class Checklists(Machine):
    SETTINGS: ClassVar = {"kind": "checklist"}
    CHANGES: ClassVar = {"review_share": [0.05, 0.5], "minimum_probability": [0.01, 0.3]}
    NEXT = "/checklists/c{}"

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        for _ in range(8):  # enough lists for the default model
            self.do_submit()
        self.do_train()

    def time(self):
        """Many ties, as where lists have only a date."""
        return f"2026-05-{self.draw.randint(10, 12)}T07:00:00+00:00"

    def species(self):
        return self.draw.sample(SPECIES, self.draw.randint(0, 4))

    def do_submit(self):
        for _ in range(2):
            id = f"c{next(self.numbers)}"
            species = [{"name": name, "id": f"{id}-{name[-4:]}"} for name in self.species()]
            visit = {
                "id": id,
                "observer": self.observer(),
                "observed_at": self.time(),
                "site": self.draw.choice("abc"),
            }
            ok(
                self.client.post(
                    "/checklists", json=visit | {"complete": True, "duration_minutes": 30, "species": species}
                )
            )

    def mended(self):
        return {"species": self.draw.choice(SPECIES)}

    def edit(self):
        return {"count": self.draw.randint(1, 50)}

    def correction(self, item):
        return {"true_species": self.draw.choice(SPECIES), "new_species": True}

    def file(self):
        id = f"f{next(self.numbers)}"
        visit = f"{id},{self.observer()},{self.time()},{self.draw.choice('abc')},true"
        rows = [f"{visit},{name},{id}-{name[-4:]}" for name in self.species() or SPECIES[:1]]
        return "\n".join(["checklist,observer,observed_at,site,complete,species,id", *rows])


@pytest.mark.parametrize(
    ("database_url", "kind", "run"),
    [
        *((name, kind, 0) for name in ("sqlite", "postgres") for kind in (Readings, Visits, Checklists)),
        *(("sqlite", kind, 1) for kind in (Readings, Checklists)),
    ],
    indirect=["database_url"],
)
def test_what_is_stored_follows_every_action_and_its_reverse(client, database, kind, run):
    machine = kind(client, database, seed=run + 10 * (database.path is None))
    for _ in range(STEPS):
        machine.step()
