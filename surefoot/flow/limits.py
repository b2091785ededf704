"""Every stated limit. docs/reference/limits.md lists them for users."""

MB = 1024 * 1024

FILE_BYTES = MB
FILE_DEPTH = 100
FILE_VALUES = 100_000  # counted with aliases expanded
EXPANDED_FILE_BYTES = 8 * MB

STEPS = 500
STEP_NESTING = 10
FLOW_NESTING = 10  # runs below the first
STEP_LINKS = 10_000  # keeps the plan inside one Temporal payload
ATTEMPTS = 1_000
DURATION_SECONDS = 366 * 24 * 3600

LOOP_ITEMS = 100_000
LOOP_CONCURRENCY = 100
LOOP_WAITS = 2_000  # times that one run's loops may come to a wait, each of which lengthens its history
BATCH_RECORDS = 250_000  # per request or file; claiming more at once would delay heartbeats
SEARCH_TERMS = 200
KEY_CHARACTERS = 500
FOOTER_ROWS = 1_000
ERRORS_WITH_DATA = 20_000  # for each step
QUERY_ROWS = 100_000  # in the output of a `sql` step
PAGES = 100_000
IMPORT_PAGES = 2_000_000  # which are not kept
REDIRECTS = 10
CONNECTION_POOLS = 64  # for each worker, unless more than that have a request in flight

INPUT_BYTES = 32 * MB
PAYLOAD_BYTES = MB  # of `run_flow`'s input and report. Temporal takes 2 MB, and a codec may add a third
DELIVERY_BYTES = 25 * MB
DELIVERY_FIELDS = 100_000
DELIVERY_PARTS = 1_000
DRAINED_BYTES = 256 * MB  # of a body that is too large, discarded so that its sender gets the 413
DRAINED_SECONDS = 60
RUNS_PER_KEY = 10_000
HELD_DELIVERIES = 10_000  # for each flow
HELD_BYTES = 1_024 * MB  # for each flow
HELD_PER_EXTRA_RUN = 100  # after `enable`, one more new delivery runs at once for each this many that are waiting
ACTIVITY_RESULT_BYTES = 2 * MB  # that a person gives for a `once` activity, as Temporal takes no more
REPLY_BYTES = 32 * MB
DOWNLOAD_BYTES = 32 * MB
TRANSFER_BYTES = 2_048 * MB  # of a file value, an upload, or an import from a file server
GONE_FILE_SECONDS = 30 * 86_400  # that an imported file is remembered after it has left its folder
STABLE_FOR_SECONDS = 300
LISTED_FILES = 100_000  # that one pattern matches
TRANSFER_STALL_SECONDS = 60
EMAIL_BYTES = 25 * MB  # its text and attachments, before they are encoded
EMAIL_RECIPIENTS = 1_000
VALUE_BYTES = 128 * MB
CACHED_VALUE_BYTES = 4 * VALUE_BYTES  # for each worker
VALUE_DEPTH = 100
VALUE_KEY_CHARACTERS = 500
MESSAGE_CHARACTERS = 2_000
APPROVAL_CHARACTERS = 20_000
SECRET_CHARACTERS = 16_384
AUTHORIZATION_SECONDS = 24 * 3600  # how long one may wait for a person

EXPRESSION_ITEMS = 5_000_000
EXPRESSION_CHARACTERS = 128 * MB
EXPRESSION_FILE_BYTES = 32 * MB  # of a file whose bytes a filter reads
NUMBER_BITS = 4_096
DRY_RUN_SHOWN = 20  # the requests of each step that a dry run lists, and its failed records
DRY_RUN_BODY_CHARACTERS = 50_000
CHILD_HISTORY_EVENTS = 50_000  # in one answer of `runs history`
