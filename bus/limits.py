"""The one home of every fixed bound."""

# Text, in characters after cleaning
BODY_CHARS = 4_000
TITLE_CHARS = 200
REQUIREMENT_CHARS = 4_000
CRITERION_CHARS = 500
EVIDENCE_CHARS = 12_000  # all criteria together, so that one result can always hold it
NOTE_CHARS = 1_000
KEY_CHARS = 200
BRANCH_CHARS = 200
RESULT_CHARS = 30_000
QUERY_CHARS = 200
GLOB_CHARS = 200
ARTIFACT_BYTES = 64 * 1024

# Counts
RECIPIENTS = 20
CRITERIA = 10
SUGGESTED = 3
PREDECESSORS = 5
OPEN_CLAIMS = 2  # per identity and circle
REJECTIONS = 3  # the third cancels the task
OPEN_TASKS = 500  # per circle
MEMBERS = 500  # per circle
CUSTOM_ROLES = 50  # per circle
OPEN_TENSIONS = 50  # per circle
OWN_TENSIONS = 5  # of those, by one member
CIRCLES = 5_000  # per tenant
FOUND_ROOMS = 5_000  # per tenant, of those joined in the last 30 days
GLOBS = 50  # per identity and circle
RESERVED_GLOBS = 1_000  # per circle
GLOB_READINGS = 16  # of one glob's braces and brackets
GLOB_STEPS = 200_000  # comparisons of names and characters, per request
CHECKED_PATHS = 500
ERASED_PER_ENTRY = 500
INBOX_POINTERS = 1_000
PAGE_ITEMS = 200
SEARCH_HITS = 1_000  # how far a search across circles can be paged
NAMED_AS_TOLD = 100  # in the result of one command
TOLD_CIRCLES = 200  # that keep the message of one stop
INVITED = 50  # agents per invite
SESSIONS = 200  # per machine
MAPPED_SESSIONS = 1_000
MAPPED_MACHINES = 200
BROWSERS = 20  # signed in, per human

# Time
CLAIM_S = 4 * 3600
CONSENT_S = 24 * 3600
RESERVATION_S = 3600
MEMBERSHIP_S = 24 * 3600
ROOM_RETENTION_DAYS = 7
ASK_OVERDUE_S = 15 * 60
KEY_KEPT_S = 7 * 24 * 3600
WAIT_S = 50
QUARANTINE_S = 7 * 24 * 3600
GRACE_S = 3600
INVITE_S = 15 * 60
LINK_S = 5 * 60
BROWSER_S = 14 * 24 * 3600
REPORT_S = 10  # between a sensor's reports, if nothing changes
STALE_S = 60
LOAD_KEPT_S = 24 * 3600
PONG_S = 3.0
COMMAND_DEADLINE_S = 10.0
REPUBLISH_S = 2.0
REQUEST_TIMEOUT_S = 10.0
TOKEN_CACHE_S = 30.0

# Transport
REQUEST_BYTES = 512 * 1024
REQUEST_READ_S = 10.0
PAGE_BYTES = 512 * 1024  # half of what NATS carries in one message by default
PARTITIONS = 16
QUEUED_COMMANDS = 256  # per circle
CONCURRENT_REQUESTS = 512  # per service and host
HANDSHAKES = 2_048  # connections that have yet to send a byte or finish their TLS handshake
CACHED_TOKENS = 20_000
BAD_TOKENS_PER_ADDRESS = 20  # a minute, per door
BAD_TOKENS = 300  # a minute, per door
CONCURRENT_SIGN_INS = 4
QUEUED_SIGN_INS = 2_048
QUEUED_MESSAGES = 10_000  # per subscription on the bus
SUBSCRIPTIONS = 20_000  # wakers and waits, per edge
SUBSCRIPTIONS_PER_IDENTITY = 64
LIVE_PAGES = 2_000  # websockets per dashboard
LIVE_PAGES_PER_HUMAN = 64
PAGE_WAIT_S = 15.0  # for its turn to be drawn
QUEUE_ROWS = 600  # on the queue's page
OPEN_CARDS = 10  # of those, shown in full before anyone asks
QUEUED_NOTICES = 64  # per subscriber; past it, the subscriber reads afresh
DAEMON_CONNECTIONS = 64
BRIDGED_REQUESTS = 32  # at once, per bridge
BRIDGED_LINE_BYTES = 16 * 1024 * 1024  # well over a request, so that one which is too large is refused by its id
BRIDGE_CLOSE_S = 1.5  # clients give a server 2 s to leave
