from pyimpute import *  # noqa: F403
