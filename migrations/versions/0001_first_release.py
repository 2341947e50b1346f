"""The tables of release 0.1.0."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

BigKey = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "programs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("unit", sa.Text(), nullable=True),
        sa.Column("minimum", sa.Double(), nullable=True),
        sa.Column("maximum", sa.Double(), nullable=True),
        sa.Column("tolerance", sa.Double(), nullable=True),
        sa.Column("relative_tolerance", sa.Double(), nullable=True),
        sa.Column("accumulates", sa.Boolean(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("review_share", sa.Double(), nullable=False),
        sa.Column("audit_share", sa.Double(), nullable=False),
        sa.Column("default", sa.Boolean(), nullable=False),
        sa.Column("active_version", sa.Integer(), nullable=False),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("secret", sa.LargeBinary(), nullable=False),
        sa.Column("recent", sa.LargeBinary(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("settled", sa.BigInteger(), nullable=False),
        sa.Column("queue_version", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="programs_pk"),
        sa.UniqueConstraint("name", name="programs_name_unique"),
    )
    op.create_table(
        "changes",
        sa.Column("id", BigKey, nullable=False),
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("observation_key", BigKey, nullable=True),
        sa.Column("review_id", BigKey, nullable=True),
        sa.Column("model_version", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="changes_program_id_fk"),
        sa.PrimaryKeyConstraint("id", name="changes_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("changes_program_id_id", "changes", ["program_id", "id"], unique=False)
    op.create_table(
        "file_options",
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("remembered", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="file_options_program_id_fk"),
        sa.PrimaryKeyConstraint("program_id", name="file_options_pk"),
    )
    op.create_table(
        "form_erasures",
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("erased_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="form_erasures_program_id_fk"),
        sa.PrimaryKeyConstraint("program_id", "digest", name="form_erasures_pk"),
    )
    op.create_table(
        "form_submissions",
        sa.Column("key", BigKey, nullable=False),
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("revision", sa.Double(), nullable=False),
        sa.Column("digests", sa.JSON(), nullable=False),
        sa.Column("removed", sa.Boolean(), nullable=False),
        sa.Column("withdrew", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="form_submissions_program_id_fk"),
        sa.PrimaryKeyConstraint("key", name="form_submissions_pk"),
        sa.UniqueConstraint("program_id", "id", name="form_submissions_program_id_id_unique"),
    )
    op.create_table(
        "forms",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("service", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=True),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("connected_at", sa.Double(), nullable=False),
        sa.Column("session", sa.Text(), nullable=True),
        sa.Column("due", sa.Boolean(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("paging", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("polled_at", sa.Double(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="forms_program_id_fk"),
        sa.PrimaryKeyConstraint("id", name="forms_pk"),
        sa.UniqueConstraint("program_id", "service", name="forms_program_id_service_unique"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "imports",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("refused_rows", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="imports_program_id_fk"),
        sa.PrimaryKeyConstraint("id", name="imports_pk"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "keys",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("program_id", sa.Integer(), nullable=True),
        sa.Column("from_environment", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("revoked_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="keys_program_id_fk"),
        sa.PrimaryKeyConstraint("id", name="keys_pk"),
        sa.UniqueConstraint("digest", name="keys_digest_unique"),
    )
    op.create_table(
        "models",
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("trained", sa.Boolean(), nullable=False),
        sa.Column("basis", sa.JSON(), nullable=False),
        sa.Column("last_review_id", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("description", sa.JSON(), nullable=False),
        sa.Column("saved", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="models_program_id_fk"),
        sa.PrimaryKeyConstraint("program_id", "version", name="models_pk"),
    )
    op.create_table(
        "observers",
        sa.Column("key", BigKey, nullable=False),
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("characteristics", sa.JSON(), nullable=False),
        sa.Column("erased", sa.Boolean(), nullable=False),
        sa.Column("profile_version", sa.Integer(), nullable=True),
        sa.Column("stale", sa.Boolean(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("profile", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="observers_program_id_fk"),
        sa.PrimaryKeyConstraint("key", name="observers_pk"),
        sa.UniqueConstraint("program_id", "id", name="observers_program_id_id_unique"),
    )
    op.create_table(
        "taxa",
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("spelling", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("common_name", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="taxa_program_id_fk"),
        sa.PrimaryKeyConstraint("program_id", "spelling", name="taxa_pk"),
    )
    op.create_table(
        "trainings",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("step", sa.Text(), nullable=True),
        sa.Column("model_version", sa.Integer(), nullable=True),
        sa.Column("activated", sa.Boolean(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("comparison", sa.JSON(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=True),
        sa.Column("heartbeat_at", sa.Double(), nullable=True),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="trainings_program_id_fk"),
        sa.PrimaryKeyConstraint("id", name="trainings_pk"),
    )
    op.create_index("trainings_program_id_id", "trainings", ["program_id", "id"], unique=False)
    op.create_index(
        "trainings_unfinished",
        "trainings",
        ["program_id", "status"],
        unique=True,
        sqlite_where=sa.text("finished_at IS NULL"),
        postgresql_where=sa.text("finished_at IS NULL"),
    )
    op.create_table(
        "unread_submissions",
        sa.Column("id", BigKey, nullable=False),
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("service", sa.Text(), nullable=False),
        sa.Column("submission_id", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="unread_submissions_program_id_fk"),
        sa.PrimaryKeyConstraint("id", name="unread_submissions_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "unread_submissions_program_id_submission_id",
        "unread_submissions",
        ["program_id", "submission_id"],
        unique=False,
    )
    op.create_table(
        "webhooks",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("types", sa.JSON(), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("last_change", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="webhooks_program_id_fk"),
        sa.PrimaryKeyConstraint("id", name="webhooks_pk"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "actions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key_id", sa.Integer(), nullable=True),
        sa.Column("program", sa.Text(), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["key_id"], ["keys.id"], name="actions_key_id_fk"),
        sa.PrimaryKeyConstraint("id", name="actions_pk"),
    )
    op.create_table(
        "checklists",
        sa.Column("key", BigKey, autoincrement=False, nullable=False),
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("observer_key", BigKey, nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("import_id", sa.Integer(), nullable=True),
        sa.Column("observed_at", sa.Double(), nullable=True),
        sa.Column("latitude", sa.Double(), nullable=True),
        sa.Column("longitude", sa.Double(), nullable=True),
        sa.Column("site", sa.Text(), nullable=True),
        sa.Column("duration_minutes", sa.Double(), nullable=True),
        sa.Column("complete", sa.Boolean(), nullable=False),
        sa.Column("covariates", sa.Text(), nullable=False),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.Column("place", sa.BigInteger(), nullable=True),
        sa.Column("digests", sa.Text(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["observer_key"], ["observers.key"], name="checklists_observer_key_fk"),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="checklists_program_id_fk"),
        sa.PrimaryKeyConstraint("key", name="checklists_pk"),
        sa.UniqueConstraint("program_id", "id", name="checklists_program_id_id_unique"),
    )
    op.create_index("checklists_observer_key", "checklists", ["observer_key"], unique=False)
    op.create_index(
        "checklists_place",
        "checklists",
        ["program_id", "place", "observed_at"],
        unique=False,
        sqlite_where=sa.text("place IS NOT NULL"),
        postgresql_where=sa.text("place IS NOT NULL"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", BigKey, nullable=False),
        sa.Column("webhook_id", sa.Integer(), nullable=False),
        sa.Column("change_id", sa.BigInteger(), nullable=True),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempts", sa.JSON(), nullable=False),
        sa.Column("turn", sa.Integer(), nullable=False),
        sa.Column("queued", sa.Boolean(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["webhook_id"], ["webhooks.id"], name="deliveries_webhook_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="deliveries_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("deliveries_created_at", "deliveries", ["created_at"], unique=False)
    op.create_index(
        "deliveries_pending",
        "deliveries",
        ["webhook_id", "queued", "id"],
        unique=False,
        sqlite_where=sa.text("status = 'pending'"),
        postgresql_where=sa.text("status = 'pending'"),
    )
    op.create_index("deliveries_webhook_id_id", "deliveries", ["webhook_id", "id"], unique=False)
    op.create_table(
        "observations",
        sa.Column("key", BigKey, autoincrement=False, nullable=False),
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("observer_key", BigKey, nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("import_id", sa.Integer(), nullable=True),
        sa.Column("value", sa.Double(), nullable=True),
        sa.Column("qualifier", sa.Text(), nullable=True),
        sa.Column("observed_at", sa.Double(), nullable=True),
        sa.Column("latitude", sa.Double(), nullable=True),
        sa.Column("longitude", sa.Double(), nullable=True),
        sa.Column("photo_url", sa.Text(), nullable=True),
        sa.Column("event", sa.Text(), nullable=True),
        sa.Column("prior_mean", sa.Double(), nullable=True),
        sa.Column("prior_sd", sa.Double(), nullable=True),
        sa.Column("species", sa.Text(), nullable=True),
        sa.Column("checklist_key", BigKey, nullable=True),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.Column("touched", sa.BigInteger(), nullable=True),
        sa.Column("model_version", sa.Integer(), nullable=False),
        sa.Column("error_probability", sa.Double(), nullable=False),
        sa.Column("error_type", sa.Text(), nullable=True),
        sa.Column("suspect", sa.Boolean(), nullable=False),
        sa.Column("history", sa.Boolean(), nullable=False),
        sa.Column("flagged", sa.Boolean(), nullable=False),
        sa.Column("audit", sa.Boolean(), nullable=False),
        sa.Column("reopened", sa.Boolean(), nullable=False),
        sa.Column("selection", sa.Double(), nullable=True),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("review_id", BigKey, nullable=True),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("true_value", sa.Double(), nullable=True),
        sa.Column("true_species", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["observer_key"], ["observers.key"], name="observations_observer_key_fk"),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name="observations_program_id_fk"),
        sa.PrimaryKeyConstraint("key", name="observations_pk"),
        sa.UniqueConstraint("program_id", "id", name="observations_program_id_id_unique"),
    )
    op.create_index(
        "observations_arrived",
        "observations",
        ["program_id", "received_at"],
        unique=False,
        sqlite_where=sa.text("import_id IS NULL"),
        postgresql_where=sa.text("import_id IS NULL"),
    )
    op.create_index(
        "observations_audit",
        "observations",
        ["program_id", "received_at"],
        unique=False,
        sqlite_where=sa.text("audit = 1"),
        postgresql_where=sa.text("audit = true"),
    )
    op.create_index(
        "observations_checklist",
        "observations",
        ["checklist_key"],
        unique=False,
        sqlite_where=sa.text("checklist_key IS NOT NULL"),
        postgresql_where=sa.text("checklist_key IS NOT NULL"),
    )
    op.create_index(
        "observations_event",
        "observations",
        ["program_id", "event"],
        unique=False,
        sqlite_where=sa.text("event IS NOT NULL"),
        postgresql_where=sa.text("event IS NOT NULL"),
    )
    op.create_index(
        "observations_observer_key_observed_at", "observations", ["observer_key", "observed_at"], unique=False
    )
    op.create_index(
        "observations_placed",
        "observations",
        ["program_id", "observed_at"],
        unique=False,
        sqlite_where=sa.text("latitude IS NOT NULL"),
        postgresql_where=sa.text("latitude IS NOT NULL"),
    )
    op.create_index(
        "observations_queue",
        "observations",
        ["program_id", "rank", "key"],
        unique=False,
        sqlite_where=sa.text("flagged = 1 AND verdict IS NULL"),
        postgresql_where=sa.text("flagged AND verdict IS NULL"),
    )
    op.create_index(
        "observations_reviewed",
        "observations",
        ["program_id", "review_id"],
        unique=False,
        sqlite_where=sa.text("review_id IS NOT NULL"),
        postgresql_where=sa.text("review_id IS NOT NULL"),
    )
    op.create_index(
        "observations_touched",
        "observations",
        ["program_id", "touched"],
        unique=False,
        sqlite_where=sa.text("touched IS NOT NULL"),
        postgresql_where=sa.text("touched IS NOT NULL"),
    )
    op.create_index(
        "observations_verified",
        "observations",
        ["observer_key", "key"],
        unique=False,
        sqlite_where=sa.text("verdict IS NOT NULL"),
        postgresql_where=sa.text("verdict IS NOT NULL"),
    )
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("steps", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["key_id"], ["keys.id"], name="sessions_key_id_fk"),
        sa.PrimaryKeyConstraint("digest", name="sessions_pk"),
    )
    op.create_table(
        "claims",
        sa.Column("observation_key", BigKey, nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("skipped", sa.Boolean(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["observation_key"], ["observations.key"], name="claims_observation_key_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("holder", "observation_key", name="claims_pk"),
    )
    op.create_index("claims_observation_key", "claims", ["observation_key"], unique=False)
    op.create_table(
        "reviews",
        sa.Column("id", BigKey, nullable=False),
        sa.Column("observation_key", BigKey, nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("true_value", sa.Double(), nullable=True),
        sa.Column("true_species", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("key_id", sa.Integer(), nullable=True),
        sa.Column("import_id", sa.Integer(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("ended", sa.Text(), nullable=True),
        sa.Column("ended_at", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["key_id"], ["keys.id"], name="reviews_key_id_fk"),
        sa.ForeignKeyConstraint(
            ["observation_key"], ["observations.key"], name="reviews_observation_key_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="reviews_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "reviews_key",
        "reviews",
        ["key_id", "created_at"],
        unique=False,
        sqlite_where=sa.text("key_id IS NOT NULL"),
        postgresql_where=sa.text("key_id IS NOT NULL"),
    )
    op.create_index("reviews_observation_key", "reviews", ["observation_key"], unique=False)
    op.create_table(
        "revisions",
        sa.Column("id", BigKey, nullable=False),
        sa.Column("observation_key", BigKey, nullable=False),
        sa.Column("observer_key", BigKey, nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.Column("replaced_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["observation_key"], ["observations.key"], name="revisions_observation_key_fk", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["observer_key"], ["observers.key"], name="revisions_observer_key_fk"),
        sa.PrimaryKeyConstraint("id", name="revisions_pk"),
    )
    op.create_index("revisions_observation_key", "revisions", ["observation_key"], unique=False)
    op.create_index("revisions_observer_key", "revisions", ["observer_key"], unique=False)
    op.create_table(
        "scores",
        sa.Column("key", BigKey, nullable=False),
        sa.Column("first", sa.Text(), nullable=False),
        sa.Column("latest", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["key"], ["observations.key"], name="scores_key_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key", name="scores_pk"),
    )
