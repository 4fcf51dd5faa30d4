"""The main claims of Conceição and Portugal, in a small study."""

import pytest

from bench.contamination import propylene

pytest.importorskip("matplotlib")
pytest.importorskip("tqdm")
from bench.papers.regression import EFFICIENT, MM_FORMS, RESISTANT, Study


@pytest.fixture(scope="module")
def study():
    return Study.run(propylene(), 40, [("Gaussian", 0.1), ("Gaussian", 0.3)])


def score(study, names, *shares):
    return study.score(names, shares, ["Gaussian"])


def test_mm_and_tau_lead_with_few_outliers(study):
    assert score(study, EFFICIENT, 0, 0.1) > 1.5 * score(study, RESISTANT, 0, 0.1)
    assert score(study, EFFICIENT, 0.1) > score(study, ["LS"], 0.1)


def test_with_many_outliers_too_little_trimming_fails(study):
    assert score(study, RESISTANT, 0.3) > score(study, ["LTS(0.1)"], 0.3)
    assert min(MM_FORMS, key=lambda name: score(study, [name], 0.3)) == "MM from LTS(0.25)"
