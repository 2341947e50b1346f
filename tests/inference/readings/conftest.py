import pytest

from app.demo import readings as simulated
from app.inference.readings import methods


@pytest.fixture(scope="session")
def valley():
    return simulated.rain(observers=30, days=70)


@pytest.fixture(scope="session", params=methods.METHODS)
def valley_model(request, valley):
    return methods.fit(request.param, valley.quantity, valley.readings, valley.characteristics)
