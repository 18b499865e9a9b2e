from .agreement.result import Validation as Validation
from .agreement.run import validate as validate
from .simulation.runner import Execution as Execution
from .simulation.runner import replicate as replicate
from .simulation.study import Simulation as Simulation
from .simulation.study import simulate as simulate
