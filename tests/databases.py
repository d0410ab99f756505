"""Databases on the tests' PostgreSQL, for tests that run the real program."""

import asyncio
import uuid
from urllib.parse import urlsplit

import asyncpg


def sql(url, statement):
    async def run():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetchval(statement)
        finally:
            await connection.close()

    return asyncio.run(run())


def empty_database(servers):
    """Its owner is no superuser."""
    name, address = f"room_{uuid.uuid4().hex}", urlsplit(servers.database_url)
    sql(servers.database_url, f"CREATE ROLE {name} LOGIN PASSWORD '{(password := uuid.uuid4().hex)}'")
    sql(servers.database_url, f"CREATE DATABASE {name} OWNER {name}")
    return f"postgresql://{name}:{password}@{address.hostname}:{address.port}/{name}"
