import numpy as np
import pytest

from app.training.quality import Quality


def test_an_audited_error_stands_for_the_many_that_were_never_flagged():
    chance, wrong = np.repeat([0.9, 0.01], 10), np.arange(20) < 11
    quality = Quality(chance, wrong, weight=np.repeat([1.0, 9.0], 10), replayed=False)
    assert quality.caught(0.1) == pytest.approx(10 / 19)
    assert [band["found"] for band in quality.calibration()] == pytest.approx([0.1, 1])


def test_equal_scores_catch_no_more_than_chance():
    quality = Quality(np.full(10, 0.2), np.arange(10) < 2, np.ones(10), replayed=False)
    assert quality.caught(0.3) == pytest.approx(0.3)
