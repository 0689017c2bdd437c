"""test_starvation.py under `order: jobs`, on a cluster of its own so that the two run side by side."""

import pytest

pytest.register_assert_rewrite("test_starvation")
from test_starvation import *


@pytest.fixture
def order():
    return "jobs"
