"""The stream, its consumers and the lease bucket. All live in memory, and are made again whenever they are gone."""

from nats.js import JetStreamContext
from nats.js.api import ConsumerConfig, DiscardPolicy, KeyValueConfig, RetentionPolicy, StorageType, StreamConfig
from nats.js.kv import KeyValue

from bus import limits
from bus.transport import subjects

STREAM = "ROOM_COMMANDS"
LEASES = "room-leases"
LEASE_TTL_S = 3.0
STREAM_BYTES = 256 * 1024 * 1024


def consumer(partition: int) -> str:
    return f"partition-{partition}"


def next_commands(partition: int) -> str:
    return f"$JS.API.CONSUMER.MSG.NEXT.{STREAM}.{consumer(partition)}"


async def ensure_stream(jetstream: JetStreamContext, replicas: int) -> None:
    await jetstream.add_stream(
        StreamConfig(
            name=STREAM,
            subjects=[subjects.ALL_COMMANDS],
            retention=RetentionPolicy.WORK_QUEUE,
            storage=StorageType.MEMORY,  # bodies not yet scanned for secrets must not reach a disk
            num_replicas=replicas,
            max_age=60,
            max_bytes=STREAM_BYTES,
            max_msgs_per_subject=limits.QUEUED_COMMANDS,
            discard=DiscardPolicy.NEW,
            discard_new_per_subject=True,
        )
    )
    for partition in range(limits.PARTITIONS):
        config = ConsumerConfig(
            durable_name=consumer(partition),
            filter_subject=subjects.commands_in(partition),
            ack_wait=limits.REPUBLISH_S,
            max_ack_pending=20_000,
        )
        await jetstream.add_consumer(STREAM, config)


async def ensure_leases(jetstream: JetStreamContext, replicas: int) -> KeyValue:
    config = KeyValueConfig(bucket=LEASES, ttl=LEASE_TTL_S, storage=StorageType.MEMORY, replicas=replicas)
    return await jetstream.create_key_value(config)
