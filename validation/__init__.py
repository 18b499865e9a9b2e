"""Evidence: agreement with R, simulation studies, and help choosing a method."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
