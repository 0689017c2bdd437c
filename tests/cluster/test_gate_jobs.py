"""test_gate.py under `order: jobs`, on a cluster of its own so that the two run side by side."""

import pytest

pytest.register_assert_rewrite("test_gate")
from test_gate import *


@pytest.fixture
def order():
    return "jobs"
