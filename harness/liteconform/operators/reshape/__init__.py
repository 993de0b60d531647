"""RESHAPE, whose new shape a file can give in three places."""

from liteconform.operators.reshape.entry import Reshape

RESHAPE = Reshape()
