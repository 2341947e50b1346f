"""Checklists, and the names of their species."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

BigKey = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "taxa",
        sa.Column("program_id", sa.Integer(), nullable=False),
        sa.Column("spelling", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("common_name", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name=op.f("taxa_program_id_fk")),
        sa.PrimaryKeyConstraint("program_id", "spelling", name=op.f("taxa_pk")),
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
        sa.ForeignKeyConstraint(["observer_key"], ["observers.key"], name=op.f("checklists_observer_key_fk")),
        sa.ForeignKeyConstraint(["program_id"], ["programs.id"], name=op.f("checklists_program_id_fk")),
        sa.PrimaryKeyConstraint("key", name=op.f("checklists_pk")),
        sa.UniqueConstraint("program_id", "id", name=op.f("checklists_program_id_id_unique")),
    )
    with op.batch_alter_table("checklists", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("checklists_observer_key"), ["observer_key"], unique=False)
        batch_op.create_index(
            "checklists_place",
            ["program_id", "place", "observed_at"],
            unique=False,
            sqlite_where=sa.text("place IS NOT NULL"),
            postgresql_where=sa.text("place IS NOT NULL"),
        )
