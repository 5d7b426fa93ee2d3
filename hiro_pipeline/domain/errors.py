"""What can go wrong around a candidate. A bad candidate itself is data, never an exception."""


class HiroError(Exception):
    """A fault whose message is enough for a person: it is shown without a traceback."""


class InputError(HiroError):
    """Bad usage, configuration or input."""


class Outage(HiroError):
    """Something the work needs is unavailable. It spends no attempt."""


class Obstruction(Outage):
    """An outage that only a person can clear, such as their uncommitted work in a file that is to change."""


class Snag(Outage):
    """An outage that one idea may be causing. If it keeps recurring, that idea is set aside."""


class SetAside(HiroError):
    """A step failed once too often, and its idea has made way for the next."""


class Tampering(HiroError):
    """A stored packet or event is not what was written."""


class Refusal(HiroError):
    """A step was asked for that the ledger does not allow now. Nothing was changed."""


class Unqualified(Refusal):
    """The pipeline has no current qualification."""
