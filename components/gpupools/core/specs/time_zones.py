"""Defines the type of a key that names a time zone."""

from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator

from gpupools.core.base.messages import did_you_mean, nearest
from gpupools.core.specs.field_types import Text


def _time_zone(value: str) -> str:
    # A machine without the time zone database cannot check the name, and accepts any.
    if (zones := available_timezones()) and value not in zones:
        fix = did_you_mean(nearest(value, zones, 0.8), otherwise="Use a name such as Asia/Shanghai.")
        raise ValueError(f"{value[:80]!r} is not a time zone. {fix}")
    return value


TimeZone = Annotated[Text, AfterValidator(_time_zone)]
