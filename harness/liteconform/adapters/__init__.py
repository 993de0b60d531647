"""One small class per runtime.

Adapters run in a worker, perhaps under another Python (3.9 and up) where liteconform isn't installed. So they import
only the standard library, NumPy and, in `start`, their runtime.
"""

from liteconform.adapters.base import Adapter, Interface, Packed, Setting, TensorInfo, UnavailableSettingError

__all__ = ["Adapter", "Interface", "Packed", "Setting", "TensorInfo", "UnavailableSettingError"]
