"""The suite in models/, on each runtime that --runtime names."""

from liteconform.testing.test_suite import test_case  # noqa: F401
