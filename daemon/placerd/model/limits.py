"""The fixed limits. Past one an event is refused, with the limit named."""

EVENT_BYTES = 1 << 20
NESTING = 32
VALUES = 50_000
NAME_CHARACTERS = 253
LABELS = 256
NODE_LABELS = 1024  # labellers give a node one for each feature of its hardware
RESOURCES = 64
METRICS = 256
UNKNOWN_FIELDS = 32  # of a heartbeat; more are ignored, and not listed
RUNNING = 10_000
RUNNING_CHARACTERS = 512
NAMED_NODES = 10_000
CONSTRAINT_ENTRIES = 64
EXPRESSIONS = 256
MATCHED_VALUES = 1024
LIKE_EXPRESSIONS = 16
GLOBS = 64
PATTERN_CHARACTERS = 1024
REGEX_INSTRUCTIONS = 2000
REPLICAS = 10_000
REPLICAS_TIMES_ENTRIES = 40_000
REPLICAS_OF_ALL = 200_000  # of an "all" workload with `changes_only`
REPLICAS_OF_ALL_TIMES_ENTRIES = 800_000
SEARCH_STEPS = 10_000
SEARCHED_NODES = 30_000_000  # steps times the cell's nodes
LISTED_REPLICAS = 5000  # of a workload with `changes_only`, in one answer
EXPLAINED_NODES = 1000
DATA_BYTES = 16 << 10  # also for facts, and a plugin's args
PROFILE_ENTRIES = 16
RULE_WORKLOADS = 1000
CARDS = 64
ROLES = 16
LISTED_VICTIMS = 1000
HISTORY = 20  # changes of one workload
HISTORY_STEPS = 100  # in each list of one change
OLDER_REVISIONS = 16  # that one workload's replicas still run
SECONDS = 10**9

# In one cell
POOLS = 1000
RULES = 10_000
PROFILES = 256
BUDGETS = 10_000
QUOTAS = 10_000
