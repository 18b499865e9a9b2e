from .chains import autocorrelation as autocorrelation
from .chains import convergence as convergence
from .chains import traces as traces
from .gaps import distributions as distributions
from .gaps import missing_information as missing_information
from .gaps import patterns as patterns
