"""Where along a model its signal is lost: to quantisation, or to a reduced precision."""
