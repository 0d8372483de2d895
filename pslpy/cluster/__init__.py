"""Programs that are spread over the workers of a Dask cluster."""

from pslpy.errors import PSLError

try:
    import distributed  # noqa: F401
except ImportError:
    raise PSLError(
        "a cluster needs Dask, which is not installed",
        fix="install pslpy with its extra: pip install '.[cluster]' in its clone",
    ) from None
