"""From release 0.1.0 to 0.2.0."""

import json
import re
import time
from hashlib import blake2b

import orjson
import sqlalchemy as sa
from alembic import op

from app.storage.packing import pack

revision = "0002"
down_revision = "0001"

BigKey = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
UNRECORDED = "0"  # the app of all that was stored before senders were recorded
# The methods whose saved models of 0.1.0 this release cannot run, by kind.
REPLACED: dict[str, list[str]] = {
    "reading": ["adaptive"],
    # `yu2013` and `eisma2023` are published methods, and score as before.
    "checklist": ["adaptive"],
}


def upgrade() -> None:
    _flags()
    _revisions()
    _apps()
    _withdrawals()
    _answers()
    _rescoring()
    _imports()
    _deliveries()
    _erasures()
    _sites()
    _quantities()
    _second_looks()
    _early_withdrawals()
    _pages()
    _forms()
    _retire_models()


def _flags() -> None:
    """Every flag stays. One that only filled the quota counts as `unusual`, until it is scored again."""
    op.add_column(
        "programs", sa.Column("minimum_probability", sa.Double(), nullable=False, server_default="0.1")
    )
    op.add_column("programs", sa.Column("arrivals", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("programs", sa.Column("pruned_change", sa.BigInteger(), nullable=False, server_default="0"))
    op.drop_column("programs", "recent")
    op.execute("UPDATE programs SET arrivals = sequence")
    for name in ("arrival", "window_end"):
        op.add_column("observations", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("observations", sa.Column("doubt", sa.Text()))
    op.add_column("observations", sa.Column("priority", sa.Double()))
    op.add_column("observations", sa.Column("flag_reason", sa.Text()))
    op.execute("""
        UPDATE observations SET arrival = key % 1099511627776, window_end = key % 1099511627776, doubt = CASE
            WHEN EXISTS (
                SELECT 1 FROM programs WHERE programs.id = program_id AND kind = 'reading'
                AND value NOT BETWEEN minimum AND maximum
            ) THEN 'out_of_range'
            WHEN observed_at > received_at + 900 THEN 'future_time'
            WHEN reopened THEN 'reopened'
            WHEN error_probability >= 0.1 THEN 'likely_error'
        END
    """)
    op.execute("UPDATE observations SET priority = rank + received_at / 604800 WHERE doubt IS NOT NULL")
    op.execute("""
        UPDATE observations SET flag_reason = CASE
            WHEN audit AND selection < 1 THEN 'audit' ELSE coalesce(doubt, 'unusual')
        END WHERE suspect
    """)
    op.drop_column("observations", "suspect")
    contending = sa.or_(sa.column("doubt").is_not(None), sa.column("audit", sa.Boolean) == sa.true())
    _partial_index(
        "observations_contending", "observations", ["program_id", "import_id", "arrival"], contending
    )


def _revisions() -> None:
    op.add_column("observations", sa.Column("revision", sa.Integer(), nullable=False, server_default="1"))
    op.add_column(
        "observations", sa.Column("edited", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("checklists", sa.Column("edits", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("revisions", sa.Column("digest", sa.Text()))
    op.add_column("reviews", sa.Column("given_on", sa.Integer()))
    op.add_column("reviews", sa.Column("undone_on", sa.Integer()))
    op.add_column("claims", sa.Column("key_id", sa.Integer()))
    op.add_column("sessions", sa.Column("spent", sa.JSON(), nullable=False, server_default="[]"))
    op.execute("UPDATE sessions SET steps = '[]'")
    op.create_table(
        "edits_seen",
        _observation_column("edits_seen"),
        sa.Column(
            "key_id", sa.Integer(), sa.ForeignKey("keys.id", name="edits_seen_key_id_fk"), nullable=False
        ),
        sa.PrimaryKeyConstraint("key_id", "observation_key", name="edits_seen_pk"),
    )
    op.create_index("edits_seen_observation_key", "edits_seen", ["observation_key"])
    for table in ("revisions", "reviews"):
        op.execute(f"""
            UPDATE observations
            SET revision = revision + (SELECT count(*) FROM {table} WHERE observation_key = key)
            WHERE key IN (SELECT observation_key FROM {table})
        """)
    earlier = sa.text("""
        SELECT key, value, qualifier, species, content
        FROM observations JOIN revisions ON observation_key = key
    """).columns(content=sa.JSON)
    for row in op.get_bind().execute(earlier).mappings().all():
        if any(row[name] != row["content"][name] for name in ("value", "qualifier", "species")):
            op.execute(f"UPDATE observations SET edited = true WHERE key = {row['key']}")


def _second_looks() -> None:
    op.add_column(
        "observations", sa.Column("confirmed", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("observations", sa.Column("first_value", sa.Double()))
    op.add_column("observations", sa.Column("first_species", sa.Text()))
    looked = sa.or_(
        sa.column("confirmed", sa.Boolean) == sa.true(),
        sa.column("first_value").is_not(None),
        sa.column("first_species").is_not(None),
    )
    _partial_index("observations_looked_again", "observations", ["observer_key", "key"], looked)
    op.create_table(
        "confirmations",
        sa.Column("id", BigKey, nullable=False),
        _observation_column("confirmations"),
        sa.Column("note", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double()),
        sa.Column("given_on", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="confirmations_pk"),
    )
    op.create_index("confirmations_observation_key", "confirmations", ["observation_key"])


def _early_withdrawals() -> None:
    table = "early_withdrawals"
    program = sa.ForeignKey("programs.id", name=f"{table}_program_id_fk")
    op.create_table(
        table,
        sa.Column("id", BigKey, nullable=False),
        sa.Column("program_id", sa.Integer(), program, nullable=False),
        sa.Column("app_id", sa.Integer()),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column(
            "key_id", sa.Integer(), sa.ForeignKey("keys.id", name=f"{table}_key_id_fk"), nullable=False
        ),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=f"{table}_pk"),
        sa.UniqueConstraint("digest", name=f"{table}_digest_unique"),
    )
    op.create_index(f"{table}_program_id_app_id_id", table, ["program_id", "app_id", "id"])


def _apps() -> None:
    """The submitters' keys that are in force go on reaching what is stored now."""
    op.create_table(
        "apps",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column(
            "program_id",
            sa.Integer(),
            sa.ForeignKey("programs.id", name="apps_program_id_fk"),
            nullable=False,
        ),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("inherits", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="apps_pk"),
        sa.UniqueConstraint("program_id", "name", name="apps_program_id_name_unique"),
    )
    op.add_column("keys", sa.Column("app_id", sa.Integer()))
    op.execute("""
        INSERT INTO apps (program_id, name, inherits)
        SELECT program_id, name, count(*) > count(revoked_at) FROM keys WHERE role = 'submitter'
        GROUP BY program_id, name
    """)
    op.execute("""
        UPDATE keys
        SET app_id = (SELECT id FROM apps WHERE apps.program_id = keys.program_id AND apps.name = keys.name)
        WHERE role = 'submitter'
    """)
    for table in ("observations", "checklists", "unread_submissions"):
        op.add_column(table, sa.Column("app_id", sa.Integer()))
        op.execute(f"UPDATE {table} SET app_id = {UNRECORDED}")
    op.add_column("observers", sa.Column("described", sa.JSON(), nullable=False, server_default="{}"))
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    described = (
        "json_object('{}', json(characteristics))"
        if is_sqlite
        else "json_build_object('{}', characteristics)"
    )
    op.execute(f"UPDATE observers SET described = {described.format(UNRECORDED)}")


def _withdrawals() -> None:
    op.create_table(
        "withdrawals",
        sa.Column("id", BigKey, nullable=False),
        _observation_column("withdrawals"),
        sa.Column("key_id", sa.Integer(), sa.ForeignKey("keys.id", name="withdrawals_key_id_fk")),
        sa.Column("created_at", sa.Double()),
        sa.Column("restored_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", name="withdrawals_pk"),
    )
    op.create_index("withdrawals_observation_key", "withdrawals", ["observation_key"])
    op.execute("INSERT INTO withdrawals (observation_key) SELECT key FROM observations WHERE withdrawn")


def _erasures() -> None:
    """The ids that an import made for people who are now erased were a plain hash of their name."""
    connection = op.get_bind()
    erased = "observer_key IN (SELECT key FROM observers WHERE erased)"
    edited = f"SELECT observation_key FROM revisions WHERE {erased}"
    theirs = {
        "observations": f"""({erased} OR key IN ({edited})) AND (
            import_id IS NOT NULL OR checklist_key IN (SELECT key FROM checklists WHERE import_id IS NOT NULL)
        )""",
        "checklists": f"""import_id IS NOT NULL AND (
            {erased} OR key IN (SELECT checklist_key FROM observations WHERE key IN ({edited}))
        )""",
    }
    made = re.compile(r"[0-9a-f]{26}|[0-9a-f]{16}-\d+|[0-9a-f]{20}(/.*)?", re.DOTALL)
    secrets = {
        id: bytes(secret) for id, secret in connection.execute(sa.text("SELECT id, secret FROM programs"))
    }
    for table, which in theirs.items():
        query = sa.text(f"SELECT key, program_id, id FROM {table} WHERE {which}")
        for key, program_id, id in connection.execute(query).all():
            if made.fullmatch(id):
                digest = blake2b(id.encode(), key=secrets[program_id], person=b"veiled", digest_size=12)
                _rename(table, key, f"erased-{digest.hexdigest()}")
    # Their lists were marked as withdrawn, though the records stayed.
    standing = "FROM observations WHERE checklist_key = checklists.key AND NOT observations.withdrawn"
    op.execute(f"""
        UPDATE checklists
        SET withdrawn = false, observed_at = (SELECT max(observations.observed_at) {standing})
        WHERE {erased} AND EXISTS (SELECT 1 {standing})
    """)


def _rename(table: str, key: int, id: str) -> None:
    """A checklist's stored answer repeats the id."""
    connection, this = op.get_bind(), {"key": key, "id": id}
    connection.execute(sa.text(f"UPDATE {table} SET id = :id WHERE key = :key"), this)
    if table == "checklists":
        text = connection.scalar(sa.text("SELECT answer FROM checklists WHERE key = :key"), this)
        answer = json.dumps(json.loads(text) | {"id": id}, separators=(",", ":"))
        connection.execute(
            sa.text("UPDATE checklists SET answer = :answer WHERE key = :key"), this | {"answer": answer}
        )


def _answers() -> None:
    """Every stored answer stays whole, but for its id, which its observation has."""
    connection, after = op.get_bind(), 0
    op.rename_table("scores", "old_scores")
    if connection.dialect.name == "postgresql":
        op.execute("ALTER INDEX scores_pk RENAME TO old_scores_pk")
    refers = sa.ForeignKey("observations.key", name="scores_key_fk", ondelete="CASCADE")
    scores = op.create_table(
        "scores",
        sa.Column("key", BigKey, refers, nullable=False),
        sa.Column("answers", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="scores_pk"),
    )

    def line(text: str) -> str:
        return orjson.dumps({name: one for name, one in orjson.loads(text).items() if name != "id"})[
            1:
        ].decode()

    part = sa.text('SELECT key, "first", latest FROM old_scores WHERE key > :after ORDER BY key LIMIT 20000')
    while rows := connection.execute(part, {"after": after}).all():
        packed = pack("\n".join(map(line, filter(None, texts))) for _, *texts in rows)
        new = [{"key": row.key, "answers": one} for row, one in zip(rows, packed, strict=True)]
        connection.execute(scores.insert(), new)
        after = rows[-1].key
    op.drop_table("old_scores")


def _rescoring() -> None:
    op.alter_column("programs", "settled", new_column_name="rescored_sequence")
    for table, name in (
        ("programs", "trained_sequence"),
        ("programs", "invalidated_sequence"),
        ("models", "sequence"),
    ):
        op.add_column(table, sa.Column(name, sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("programs", sa.Column("sweep_before", sa.BigInteger()))
    op.add_column("programs", sa.Column("rescorer", sa.Text()))
    op.add_column("programs", sa.Column("rescorer_until", sa.Double()))
    op.add_column("models", sa.Column("barred", sa.Text()))
    op.execute(f"UPDATE programs SET sweep_before = {1 << 62} WHERE queue_version <> active_version")
    op.drop_column("programs", "queue_version")
    op.execute("""
        UPDATE models SET sequence = coalesce((
            SELECT max(sequence) FROM trainings
            WHERE program_id = models.program_id AND model_version = version
        ), 0)
    """)
    op.execute("""
        UPDATE models SET barred = 'it learnt from verdicts that are now void' WHERE EXISTS (
            SELECT 1 FROM reviews WHERE ended = 'voided' AND observation_key / 1099511627776 = program_id
            AND id <= last_review_id AND ended_at > models.created_at
        )
    """)
    op.execute("""
        UPDATE programs SET trained_sequence = coalesce((
            SELECT sequence FROM models WHERE program_id = programs.id AND version = active_version
        ), 0)
    """)
    for table, name, index, columns in (
        ("observers", "due", "observers_due", ["program_id"]),
        ("observations", "was_flagged", "observations_was_flagged", ["key"]),
    ):
        op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
        _partial_index(index, table, columns, sa.column(name, sa.Boolean) == sa.true())
    op.execute("UPDATE observations SET was_flagged = true WHERE flagged")


def _retire_models() -> None:
    """Their descriptions stay. After the migration, a program that loses its model gets a stand-in."""
    op.add_column(
        "programs", sa.Column("standing_in", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    # Profiles of checklist programs have other columns now, whatever the method.
    op.execute("""
        UPDATE observers SET profile_version = NULL
        WHERE program_id IN (SELECT id FROM programs WHERE kind = 'checklist')
    """)
    connection = op.get_bind()
    saved = sa.text("SELECT program_id, version, trained, basis FROM models").columns(basis=sa.JSON)
    for program_id, version, trained, basis in connection.execute(saved).all():
        if basis["method"] not in REPLACED[basis["kind"]]:
            continue
        cause = "release 0.1.0 made it, with a model that has been replaced"
        this = f"program_id = {program_id} AND version = {version}"
        op.execute(f"UPDATE models SET barred = '{cause}', saved = '{{}}' WHERE {this}")
        if trained:
            using = f"id = {program_id} AND active_version = {version}"
            op.execute(f"UPDATE programs SET standing_in = true WHERE {using}")


def _imports() -> None:
    """What a program remembers of earlier files passes to its latest import that stands."""
    op.add_column("imports", sa.Column("choices", sa.JSON(none_as_null=True)))
    op.execute("""
        UPDATE imports
        SET choices = (SELECT remembered FROM file_options WHERE program_id = imports.program_id)
        WHERE id IN (SELECT max(id) FROM imports WHERE status = 'finished' GROUP BY program_id)
    """)
    op.drop_table("file_options")
    op.add_column("taxa", sa.Column("loaded", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.create_table(
        "repeats",
        sa.Column("table_name", sa.Text(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("import_id", sa.Integer()),
    )
    op.create_index("repeats_key", "repeats", ["key"])
    op.add_column("observations", sa.Column("source_changed_at", sa.Double()))
    op.add_column("revisions", sa.Column("import_id", sa.Integer()))
    op.create_index("revisions_import_id", "revisions", ["import_id"])
    refers = sa.ForeignKey("checklists.key", name="list_revisions_checklist_key_fk", ondelete="CASCADE")
    op.create_table(
        "list_revisions",
        sa.Column("id", BigKey, primary_key=True),
        sa.Column("checklist_key", BigKey, refers, nullable=False),
        sa.Column("import_id", sa.Integer(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
    )
    op.create_index("list_revisions_checklist_key", "list_revisions", ["checklist_key"])


def _deliveries() -> None:
    op.drop_index("deliveries_pending", "deliveries")
    op.drop_column("deliveries", "queued")
    _partial_index("deliveries_due", "deliveries", ["webhook_id", "due_at"], sa.text("status = 'pending'"))


def _sites() -> None:
    """No stored reading has a site, so each joins the series of its observer and place."""
    op.create_table(
        "sites",
        sa.Column("key", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column(
            "program_id",
            sa.Integer(),
            sa.ForeignKey("programs.id", name="sites_program_id_fk"),
            nullable=False,
        ),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("latitude", sa.Double()),
        sa.Column("longitude", sa.Double()),
        sa.Column("described", sa.Boolean(), nullable=False),
        sa.Column("placed_by", sa.BigInteger()),
        sa.PrimaryKeyConstraint("key", name="sites_pk"),
        sa.UniqueConstraint("program_id", "id", name="sites_program_id_id_unique"),
    )
    for name in ("site", "quantity", "replicate"):
        op.add_column("observations", sa.Column(name, sa.Text()))
    op.add_column("observations", sa.Column("depth", sa.Double()))
    op.add_column("observations", sa.Column("series", sa.BigInteger()))
    op.add_column("observations", sa.Column("finding", sa.Text()))
    op.add_column("reviews", sa.Column("finding", sa.Text()))
    op.add_column("reviews", sa.Column("days", sa.Integer()))
    connection = op.get_bind()
    part = sa.text("""
        SELECT key, observer_key, latitude, longitude FROM observations
        WHERE key > :after AND key < :beyond ORDER BY key LIMIT 20000
    """)
    for id, secret, kind in connection.execute(sa.text("SELECT id, secret, kind FROM programs")).all():
        after = id << 40
        while kind == "reading" and (
            rows := connection.execute(part, {"after": after, "beyond": (id + 1) << 40}).all()
        ):
            series = [{"key": key, "series": _series(id, bytes(secret), *row)} for key, *row in rows]
            update = sa.text("UPDATE observations SET series = :series, quantity = 'value' WHERE key = :key")
            connection.execute(update, series)
            after = rows[-1].key
    op.drop_index("observations_placed", "observations")
    for name, columns, known in (
        ("observations_timed", ["program_id", "observed_at"], "observed_at"),
        ("observations_series", ["series", "observed_at"], "series"),
        ("observations_site", ["program_id", "site", "observed_at"], "site"),
    ):
        _partial_index(name, "observations", columns, sa.column(known).is_not(None))


def _quantities() -> None:
    """What a program of readings measured becomes its one quantity, named `value`."""
    connection, basis = op.get_bind(), ("unit", "minimum", "maximum", "tolerance", "relative_tolerance")
    op.add_column("programs", sa.Column("measured", sa.Text(), nullable=False, server_default="{}"))
    held = connection.execute(sa.text("SELECT * FROM programs")).mappings().all()
    totals = {program["id"]: {"accumulates": bool(program["accumulates"])} for program in held}
    for program in (one for one in held if one["kind"] == "reading"):
        settings = {name: program[name] for name in basis} | totals[program["id"]]
        measured = {"value": settings | {"detection_limit": None, "never_above": None}}
        update = sa.text("UPDATE programs SET measured = :measured WHERE id = :id")
        connection.execute(update, {"measured": json.dumps(measured), "id": program["id"]})
    for name in (*basis, "accumulates"):
        op.drop_column("programs", name)
    contents = (sa.column(name, sa.JSON) for name in ("basis", "description", "saved"))
    models = sa.table("models", sa.column("program_id"), sa.column("version"), *contents)
    for id, version in connection.execute(sa.select(models.c.program_id, models.c.version)).all():
        this = (models.c.program_id == id) & (models.c.version == version)
        old = connection.execute(models.select().where(this)).one()
        new = {"basis": {"kind": old.basis["kind"], "method": old.basis["method"], "quantities": {}}}
        if old.basis["kind"] == "reading":
            new["basis"]["quantities"]["value"] = {name: old.basis[name] for name in basis} | totals[id]
            new["description"] = old.description | {"quantities": {"value": old.description}}
            new["saved"] = {"quantities": {"value": old.saved}, "relations": {}}
        connection.execute(models.update().where(this).values(new))


def _pages() -> None:
    for name in ("tile_url", "tile_credit"):
        op.add_column("programs", sa.Column(name, sa.Text()))
    op.add_column("programs", sa.Column("deleted", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "spent_ids",
        sa.Column("table_name", sa.Text(), nullable=False),
        sa.Column("last", sa.BigInteger(), nullable=False),
    )
    untimed = sa.column("observed_at").is_(None)
    _partial_index("observations_untimed", "observations", ["program_id", "received_at"], untimed)
    op.create_index("checklists_program_id_observed_at", "checklists", ["program_id", "observed_at"])


def _forms() -> None:
    """A Kobo form that has a token is polled from now on, and what it then finds of its past is history."""
    for table, name, kind, default in (
        ("forms", "asked_at", sa.Double(), "0"),
        ("forms", "paused", sa.Boolean(), sa.false()),
        ("forms", "swept_at", sa.Double(), "0"),
        ("forms", "sweep_at", sa.Double(), "0"),
        ("forms", "cleared", sa.Integer(), "0"),
        ("form_submissions", "service", sa.Text(), "kobo"),
        ("form_submissions", "versions", sa.JSON(), "[]"),
        ("form_submissions", "missing", sa.Boolean(), sa.false()),
        ("form_submissions", "readings", sa.JSON(), '{"": null}'),
        ("form_submissions", "withdrawn", sa.JSON(), "[]"),
    ):
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))
    op.add_column("form_submissions", sa.Column("serial", sa.BigInteger()))
    op.add_column("sessions", sa.Column("draft", sa.JSON()))
    op.execute("UPDATE form_submissions SET service = 'odk' WHERE revision > 1")  # Central's are times
    op.execute("""UPDATE form_submissions SET withdrawn = '[""]' WHERE withdrew""")
    op.drop_column("form_submissions", "withdrew")
    op.execute(f"UPDATE forms SET asked_at = {time.time()}")
    op.execute("UPDATE forms SET connected_at = asked_at WHERE service = 'kobo'")
    known = sa.column("serial").is_not(None)
    _partial_index("form_submissions_serial", "form_submissions", ["program_id", "serial"], known)


def _series(program_id: int, secret: bytes, observer_key: int, *place: float | None) -> int:
    cell = [round(degrees * 500) for degrees in place if degrees is not None]
    text = f"{program_id} observer {observer_key} {cell}\0value\x000"
    return int.from_bytes(blake2b(text.encode(), key=secret, person=b"series", digest_size=7).digest()) >> 4


def _partial_index(name: str, table: str, columns: list[str], where: sa.ClauseElement) -> None:
    op.create_index(name, table, columns, sqlite_where=where, postgresql_where=where)


def _observation_column(table: str) -> sa.Column[int]:
    refers = sa.ForeignKey("observations.key", name=f"{table}_observation_key_fk", ondelete="CASCADE")
    return sa.Column("observation_key", BigKey, refers, nullable=False)
