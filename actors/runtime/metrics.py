"""What an actor host counts. Its registry is its own, so that the doors can show it beside theirs."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

REGISTRY = CollectorRegistry()

ACTORS = Gauge("agent_room_circle_actors", "Circle actors that are running", registry=REGISTRY)
PARTITIONS = Gauge("agent_room_partitions_held", "Partitions that this host pulls from", registry=REGISTRY)
ENTRIES = Counter("agent_room_entries", "Entries appended", registry=REGISTRY)
RETRIES = Counter("agent_room_commit_retries", "Batches decided again", ["cause"], registry=REGISTRY)
VERIFIED = Counter("agent_room_verified_entries", "Entries that the verifier has read", registry=REGISTRY)
BROKEN = Gauge("agent_room_broken_circles", "Circles whose log or state does not verify", registry=REGISTRY)
BATCH_SIZE = Histogram(
    "agent_room_batch_commands", "Commands per transaction", buckets=(1, 2, 4, 8, 16, 32, 64, 128), registry=REGISTRY
)
DATABASE_UP = Gauge("agent_room_database_up", "1 if PostgreSQL answered this host just now", registry=REGISTRY)
DISK_FULL = Gauge("agent_room_disk_full", "1 while the database's disk is full", registry=REGISTRY)
QUEUED = Gauge("agent_room_queued_commands", "Commands in the stream; NaN if it did not answer", registry=REGISTRY)
HAS_KEY = Gauge("agent_room_signing_key_present", "1 if this host's signing folder holds a key", registry=REGISTRY)
