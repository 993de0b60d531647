"""The models that `explore` tries, and the ways in which it shrinks one."""
