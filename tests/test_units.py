from datetime import UTC, datetime, timedelta

import pytest

from icewright import InvalidRequestError
from icewright.times import iso_moment, parse_age, parse_moment
from icewright.units import format_size, parse_size


@pytest.mark.parametrize(
    "text", ["1.5GiB", "1.5 gb", "1536MB", "1536m", " 1610612736 ", "1_610_612_736 bytes", 1610612736]
)
def test_sizes(text):
    assert format_size(parse_size(text, "size")) == "1.5 GiB"


@pytest.mark.parametrize("text", ["", "-1MB", "1,5GB", "MB", "1e9", "12 parsecs"])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(InvalidRequestError, match="limit must be a size"):
        parse_size(text, "limit")


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25",
        "2024/3/25",
        "20240325",
        "25 Mar 2024",
        "March 25th, 2024",
        "25-MAR-2024",
        "25.03.2024",
        "3/25/2024",
    ],
)
def test_dates(text):
    assert iso_moment(text) == "2024-03-25"


@pytest.mark.parametrize(
    "text",
    ["2024-03-25T14:30Z", "2024-03-25 14:30:00", "2024-03-25 2:30 PM", "2024-03-25 15:30+01",
     "25 Mar 2024, 15:30 Europe/Berlin", "20240325T143000Z", "2024-03-25T09:00:00-05:30", "1711377000000",
     datetime(2024, 3, 25, 14, 30, tzinfo=UTC)],
)  # fmt: skip
def test_moments(text):
    assert parse_moment(text, "time", 0) == 1_711_377_000_000


@pytest.mark.parametrize(
    ("text", "cause"), [("03/04/2024", "more than one date"), ("2024-02-30", "not a valid"), ("soon", "such as")]
)
def test_an_unclear_moment_is_refused(text, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        parse_moment(text, "time", 0)


@pytest.mark.parametrize("text", ["36h", "1.5d", "1d12h", "1 Day 12 Hours", "2160 minutes", timedelta(hours=36)])
def test_ages(text):
    assert parse_age(text, "age") == 129_600_000 == -parse_moment(text, "time", 0)


@pytest.mark.parametrize("text", ["7", "", "7 moons", "-1d"])
def test_an_age_needs_a_unit(text):
    with pytest.raises(InvalidRequestError, match="with a unit"):
        parse_age(text, "age")
