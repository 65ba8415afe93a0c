"""Results that several test files share."""

import warnings
from functools import cache, wraps

from disttree import DisttreeWarning


def shared(make):
    """Cache `make`. Only its first caller would see a warning, so one fails whatever that test allows."""

    @cache
    @wraps(make)
    def made(*arguments, **options):
        with warnings.catch_warnings(action="error", category=DisttreeWarning):
            return make(*arguments, **options)

    return made
