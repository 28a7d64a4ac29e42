import pytest
from houses import PRICE, SOLD, X

from knn_study import recommend


@pytest.fixture(scope="module")
def for_price():
    return recommend(X, PRICE, repeats=2)


@pytest.fixture(scope="module")
def for_class():
    return recommend(X, SOLD, repeats=2)


@pytest.fixture(params=["for_price", "for_class"])
def best(request):
    return request.getfixturevalue(request.param)
