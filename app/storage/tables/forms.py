import sqlalchemy as sa

from app.storage.database import BigKey, metadata, partial_index
from app.storage.tables.programs import program_column

# A program's form on one service.
forms = sa.Table(
    "forms",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    program_column(),
    sa.Column("service", sa.Text, nullable=False),  # `kobo` or `odk`
    sa.Column("settings", sa.JSON, nullable=False),  # all but the secret
    sa.Column("secret", sa.Text),  # Kobo's token, or Central's password
    sa.Column("version", sa.Integer, nullable=False),  # of the settings, so that a poll sees them change
    sa.Column("connected_at", sa.Double, nullable=False),
    # The rest is for polling, which a form with no secret does without.
    sa.Column("session", sa.Text),  # with Central
    sa.Column("asked_at", sa.Double, nullable=False),  # when an admin last saved it or asked for a poll
    sa.Column("paused", sa.Boolean, nullable=False),  # since its history was undone
    sa.Column("due", sa.Boolean, nullable=False),
    sa.Column("since", sa.Double, nullable=False),  # all is taken up to this time, or serial of Kobo's
    sa.Column("swept_at", sa.Double, nullable=False, default=0),  # when Kobo's last whole sweep began
    sa.Column("sweep_at", sa.Double, nullable=False, default=0),  # and when the next is due
    sa.Column("cleared", sa.Integer, nullable=False),  # submissions that left Kobo in bulk
    sa.Column("paging", sa.JSON(none_as_null=True)),  # how far an unfinished poll has come
    sa.Column("polled_at", sa.Double),
    sa.Column("error", sa.Text),
    sa.Column("failures", sa.Integer, nullable=False),  # in a row
    sa.UniqueConstraint("program_id", "service"),
    sqlite_autoincrement=True,
)

# What has been seen of each submission, so that each revision is taken once. It holds no answers.
form_submissions = sa.Table(
    "form_submissions",
    metadata,
    sa.Column("key", BigKey, primary_key=True),
    program_column(),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("revision", sa.Double, nullable=False),
    sa.Column("digests", sa.JSON, nullable=False),  # of each revision's answers, the latest last
    sa.Column("removed", sa.Boolean, nullable=False),  # rejected or deleted on the server
    sa.Column("service", sa.Text, nullable=False),
    sa.Column("versions", sa.JSON, nullable=False),  # marks of Kobo's ids for its edits, the latest last
    sa.Column("serial", sa.BigInteger),  # while Kobo is known to hold it
    sa.Column("missing", sa.Boolean, nullable=False, default=False),  # from the sweep under way
    # Its readings, by what their ids add to its own. For each, the marks of its fields if they are known.
    sa.Column("readings", sa.JSON, nullable=False),
    sa.Column("withdrawn", sa.JSON, nullable=False),  # those that were withdrawn to follow the server
    sa.UniqueConstraint("program_id", "id"),
)
_seen = form_submissions.c
partial_index("form_submissions_serial", _seen.program_id, _seen.serial, where=_seen.serial.is_not(None))

# A submission that could not be read. The row goes once it is read, replaced or discarded.
unread = sa.Table(
    "unread_submissions",
    metadata,
    sa.Column("id", BigKey, primary_key=True),
    program_column(),
    sa.Column("service", sa.Text, nullable=False),
    sa.Column("app_id", sa.Integer),
    sa.Column("submission_id", sa.Text, nullable=False),
    sa.Column("cause", sa.Text, nullable=False),
    sa.Column("content", sa.JSON, nullable=False),
    sa.Column("received_at", sa.Double, nullable=False),
    sa.Index(None, "program_id", "submission_id"),
    sqlite_autoincrement=True,
)

# People who have been erased, by a keyed hash of their id. Form servers still hold what they sent.
form_erasures = sa.Table(
    "form_erasures",
    metadata,
    program_column(),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("erased_at", sa.Double, nullable=False),
    sa.PrimaryKeyConstraint("program_id", "digest"),
)
