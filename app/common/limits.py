"""The stated limits on what a caller may send."""

ID_LENGTH = 200
TEXT_LENGTH = 2_000
CHARACTERISTICS = 100  # for one observer
BATCH_ROWS = 10_000
QUANTITIES = 50  # of one program
EVENT_READINGS = 10_000
PAGE_ROWS = 1_000
BODY_BYTES = 1 << 20
BATCH_BYTES = 32 << 20
HEAD_BYTES = 256 << 10  # a request's address and headers
JSON_VALUES = 2_000_000  # in one body; parsed, each takes far more memory than its text
JSON_FIELDS = 150_000  # in one object
BODY_PAUSE_SECONDS = 30
SLOWEST_BYTES_A_SECOND = 500
OPEN_REQUESTS = 4_000  # in one process
OPEN_OTHER_REQUESTS = 600  # of those, any but `POST /score`
LARGE_BODY_BYTES = 32 << 10  # bodies above this share the next two limits
LARGE_BODIES_BYTES = 128 << 20
LARGE_BODIES_AT_WORK = 4
WAITING_REQUESTS = 2_000  # for one process's next transaction
FAILED_SIGN_INS = 10  # a minute, from one address
EARLY_WITHDRAWALS = 10_000  # kept for one app, the latest
EARLY_WITHDRAWAL_DAYS = 30
WEBHOOKS = 20  # for one program
PHOTO_BYTES = 20 << 20
FORM_PAGE_BYTES = 32 << 20  # one answer of a form server that is polled
