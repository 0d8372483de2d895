"""A command's peak memory counts that of the process that started it, which must stay small."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial


def apart(work, *arguments, **options):
    """Call `work` in another process."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(partial(work, *arguments, **options)).result()
