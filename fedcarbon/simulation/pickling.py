"""Hands participants to a simulation's own workers, with any code of the user's that the workers cannot import.

Nothing here is used for files, or between the machines of a deployment.
"""

import io
import sys
import threading
from collections.abc import Callable
from typing import IO, Any

import cloudpickle

from fedcarbon.common.errors import UserError
from fedcarbon.conf.objects import Supplied

_REGISTRY = threading.Lock()  # cloudpickle's list of modules is shared by the whole process


def dumps(value: object, pickler: Callable[[IO[bytes]], Any] = cloudpickle.Pickler) -> bytes:
    """Pickles `value` with a kind of `cloudpickle.Pickler`. The user's own modules go as they are in memory."""
    buffer, registered = io.BytesIO(), cloudpickle.list_registry_pickle_by_value
    with _REGISTRY:
        modules = [sys.modules[name] for name in Supplied.modules - registered() if name in sys.modules]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickler(buffer).dump(value)
        except (TypeError, AttributeError, cloudpickle.pickle.PicklingError) as error:
            fix = "make that part inside your function, or set workers=1"
            raise UserError(f"the model or strategy cannot be sent to the workers ({error}); {fix}") from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()
