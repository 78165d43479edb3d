"""Acting as another user. Tests that do so carry the mark `root`."""

import grp
import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager


class User:
    """An account that every Debian system has, such as nobody, daemon or www-data."""

    def __init__(self, name: str, *extra_groups: str) -> None:
        entry = pwd.getpwnam(name)
        self.name, self.uid, self.gid = name, entry.pw_uid, entry.pw_gid
        self.groups = [grp.getgrnam(group).gr_gid for group in extra_groups]

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Takes on the user's effective ids, which are what a socket's peer sees."""
        uid, gid, groups = os.geteuid(), os.getegid(), os.getgroups()
        os.setgroups(self.groups)
        os.setegid(self.gid)
        os.seteuid(self.uid)
        try:
            yield
        finally:
            os.seteuid(uid)
            os.setegid(gid)
            os.setgroups(groups)
