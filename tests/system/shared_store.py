"""A database and a place in a bucket, for nodes to share."""

import uuid
from pathlib import PosixPath
from types import SimpleNamespace

from harness import run


class Blob(PosixPath):
    """An object in the bucket, which can be read and harmed like the file that it would be."""

    @classmethod
    def of(cls, server, key):
        blob = cls(server.data / key)
        blob.store, blob.key = server.store, key
        blob.copy = server.data / "copies" / f"{blob.name}.blob"
        return blob

    def read_bytes(self):
        return self.store.get(self.key)

    def stat(self):
        return SimpleNamespace(st_size=self.store.size(self.key))

    def write_bytes(self, data):
        self.store.put(self.key, data)
        self.copy.unlink(missing_ok=True)

    def unlink(self):
        self.store.delete(self.key)
        self.copy.unlink(missing_ok=True)


class SharedStore:
    def __init__(self, postgres, seaweed, bucket):
        self.postgres, self.seaweed, self.bucket = postgres, seaweed, bucket
        self.name = f"store_{uuid.uuid4().hex}"  # its prefix in the bucket
        self.url = postgres.spares.pop() if postgres.spares else postgres.create_database()
        self.token_file = None  # of whichever node has it
        self.env = seaweed.env | {
            "UNSPOOL_DATABASE": self.url,
            "UNSPOOL_BLOBS": f"s3://{bucket}/{self.name}",
        }

    def drop(self):
        """To empty a database is far quicker than to drop it and make another."""
        with self.connect() as connection:
            connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        self.postgres.spares.append(self.url)

    def connect(self):
        import psycopg  # which only the large tests have

        connection = psycopg.connect(self.url, autocommit=True, options="-c unspool.node=0")
        connection.adapters.register_loader("numeric", psycopg.types.numeric.IntLoader)
        return connection

    def sql(self, statement, *values):
        """Takes SQLite's ? for a value."""
        with self.connect() as connection:
            rows = connection.execute(statement.replace("%", "%%").replace("?", "%s"), values)
            return rows.fetchall() if rows.description else []

    def tables(self):
        listed = self.sql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        return [name for (name,) in listed]

    def dump(self):
        return run(self.postgres.programs / "pg_dump", self.url).stdout.encode()

    def keys(self, prefix=""):
        keys = self.seaweed.keys(self.bucket, f"{self.name}/{prefix}")
        return [key.removeprefix(f"{self.name}/") for key in keys]

    def get(self, key):
        return self.seaweed.get(self.bucket, f"{self.name}/{key}")

    def size(self, key):
        return self.seaweed.size(self.bucket, f"{self.name}/{key}")

    def put(self, key, data):
        self.seaweed.put(self.bucket, f"{self.name}/{key}", data)

    def delete(self, key):
        self.seaweed.delete(self.bucket, f"{self.name}/{key}")
