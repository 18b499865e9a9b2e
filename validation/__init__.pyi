from .agreement.result import Validation as Validation
from .agreement.run import validate as validate
