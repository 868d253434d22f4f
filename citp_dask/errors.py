"""Errors whose message is meant for the user, and is shown without a traceback."""


class CitpError(Exception):
    """A failure that the message explains in full."""


class InputError(CitpError, ValueError):
    """A file, setting or argument that cannot be used as it is."""


class ImageError(InputError):
    """One image that cannot be used; the others of its batch may still be."""


class ClusterError(CitpError):
    """The cluster cannot run the job."""


class AccessError(InputError):
    """A bucket that cannot be reached at all, so that trying its other files is no use."""
