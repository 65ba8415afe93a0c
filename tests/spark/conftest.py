import pytest

from tests.helpers.spark_ml import assembled


@pytest.fixture(scope="package")
def rows(spark):
    frame = assembled(spark).cache()
    yield frame
    frame.unpersist()
