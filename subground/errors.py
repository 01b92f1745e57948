"""The kinds of failure: those that a user can mend, and those that pass by themselves."""

import errno


class SubgroundError(Exception):
    """A fault that the user can mend. Its message is one line: what is wrong, where, and what to do."""


class TooLittleData(SubgroundError):
    """The store cannot feed a study. `subground run` skips that study and says why."""


class Unavailable(SubgroundError):
    """A model's server stayed away through all our retries. The watcher tries again at its next look."""


class PassingFault(Exception):
    """A fault that is likely to be gone on the next try, such as a server that is restarting."""


# s3fs turns "slow down", "unavailable" and "internal error" into the first two; 121 is Linux's EREMOTEIO.
_PASSING_ERRNOS = {errno.EBUSY, errno.EIO, errno.ETIMEDOUT, 121}


def is_passing(error: BaseException) -> bool:
    """Whether trying again could help. A fault in the code, the settings or the data never passes."""
    from botocore.exceptions import ConnectionError as S3Unreachable
    from botocore.exceptions import HTTPClientError as S3Interrupted

    if isinstance(error, SubgroundError):
        return False
    if isinstance(error, PassingFault | ConnectionError | TimeoutError | S3Unreachable | S3Interrupted):
        return True
    if isinstance(error, OSError) and error.errno in _PASSING_ERRNOS:
        return True
    return error.__cause__ is not None and is_passing(error.__cause__)
