"""Pseudonyms: a keyed hash of each username. One store has one key, for good."""

import os
import secrets
from hashlib import blake2s, sha256
from pathlib import Path

import polars as pl

from subground.errors import SubgroundError
from subground.store import Store

KEY_VARIABLE = "SUBGROUND_PSEUDONYM_KEY"
KEY_FILE = "private/pseudonym.key"
_CHECK_FILE = "corpus/key-check.txt"
_SHORTEST_KEY = 16


class Pseudonyms:
    """Takes the key from the environment, or else from the store, where the first use makes one."""

    def __init__(self, store: Store) -> None:
        check = store.read_if_there(_CHECK_FILE)
        if key := os.environ.get(KEY_VARIABLE, "").encode():
            origin = KEY_VARIABLE
        else:
            key, origin = store.read_if_there(KEY_FILE) or _new_key(store, check), store.url_of(KEY_FILE)
        if len(key := key.strip()) < _SHORTEST_KEY:
            raise SubgroundError(f"The pseudonym key in {origin} is too short. Use {_SHORTEST_KEY} characters or more.")
        self._prefix = sha256(key).hexdigest()[:32]
        mine = self.of("(key check)").encode()
        if (check or store.create_or_read(_CHECK_FILE, mine)) != mine:
            raise SubgroundError(
                f"The pseudonym key in {origin} is not the one that {store.url} was made with. "
                "Restore that key, or ingest into a new store."
            )

    def of(self, username: str) -> str:
        return str(self.of_each(pl.Series([username])).item())

    def of_each(self, usernames: pl.Series) -> pl.Series:
        """Reddit ignores case in usernames, so this does too.

        BLAKE2 is not open to length extension, so the key can stand before the name. That halves the work.
        """
        keyed = (self._prefix + usernames.fill_null("").str.to_lowercase()).cast(pl.Binary).to_list()
        digests = pl.Series(usernames.name, [*map(blake2s.digest, map(blake2s, keyed))], pl.Binary)
        return digests.bin.head(8).bin.encode("hex").set(usernames.is_null(), None)


def _new_key(store: Store, check: bytes | None) -> bytes:
    if check:
        raise SubgroundError(
            f"The pseudonym key of {store.url} is missing. Restore {store.url_of(KEY_FILE)}, or set {KEY_VARIABLE}."
        )
    if not store.on_s3:
        Path(store.full(KEY_FILE)).parent.mkdir(mode=0o700, exist_ok=True)
    return store.create_or_read(KEY_FILE, secrets.token_hex(32).encode())
