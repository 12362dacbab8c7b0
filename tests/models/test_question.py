"""Settings as people write them."""

from datetime import timedelta
from fractions import Fraction

import pytest
from pydantic import ValidationError

from ebbmine.models.question import Question


@pytest.mark.parametrize("written", ["7%", " 7 % ", "0.07", ".07", "7e-2", "7/100", 0.07])
def test_a_share_is_read_exactly(written):
    settings = Question(min_support=written)
    assert (settings.min_support, settings.threshold(100)) == (Fraction(7, 100), 7)


@pytest.mark.parametrize("written", ["0", "-1%", "5", "101%", "nan", "1/0", "1e-999999999", ""])
def test_what_is_no_share_is_refused(written):
    with pytest.raises(ValidationError, match="min_support"):
        Question(min_support=written)


def test_a_confidence_may_be_a_percentage():
    assert Question(min_confidence="60%").min_confidence == 0.6


@pytest.mark.parametrize(
    ("window", "slide"),
    [(100_000, "10000"), ("1h", "6m"), ("1h30m", "9m"), (timedelta(days=5), "12h"), (25, "5")],
)
def test_the_default_slide_is_a_tenth_or_the_nearest_part_that_fits(window, slide):
    assert str(Question(window=window).step) == slide


@pytest.mark.parametrize(
    ("given", "threshold"), [({}, 5), ({"min_support": "1%"}, 1), ({"min_count": 2}, 2)]
)
def test_giving_either_threshold_drops_both_defaults(given, threshold):
    assert Question(**given).threshold(100) == threshold


def test_an_item_that_is_not_text_is_refused():
    with pytest.raises(ValidationError, match="include"):
        Question(include="\udcff")
