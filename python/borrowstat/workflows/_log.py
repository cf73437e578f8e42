from .._base.log import Log as Log
from .._base.log import distinct as distinct
