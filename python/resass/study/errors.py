"""The ways in which a command stops, with the exit codes that all of resass uses."""


class StudyError(Exception):
    """Bad input or usage."""

    exit_code = 2


class CheckFailed(StudyError):
    """A file isn't what its hash or the raw records say."""

    exit_code = 1


class Declined(StudyError):
    """The request is valid, but a kernel can't be converted or this host can't run it."""

    exit_code = 3
