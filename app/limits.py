"""The stated limits on what a caller may send."""

ID_LENGTH = 200
TEXT_LENGTH = 2_000
CHARACTERISTICS = 100  # for one observer
BATCH_ROWS = 10_000
EVENT_READINGS = 10_000
PAGE_ROWS = 1_000
BODY_BYTES = 1 << 20
BATCH_BYTES = 32 << 20
WAITING_REQUESTS = 2_000  # for one process's next transaction
