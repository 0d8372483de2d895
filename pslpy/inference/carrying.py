"""Carries a solve's last state over to the program that new evidence made."""

import numpy as np

from pslpy.grounding.regrounding import Reground
from pslpy.inference.solution import Start


def carried(start: Start, update: Reground) -> Start:
    program, moved = update.program, update.moved
    values, earlier = start.values, start.disturbed
    if moved is not None:
        values = program.database.start.copy()
        values[moved[moved >= 0]] = start.values[moved >= 0]
        earlier = None if earlier is None else moved[earlier]
    if not program.mentioned.all():
        values = np.where(program.mentioned, values, program.database.start)
    disturbed = None
    if earlier is not None and update.disturbed is not None:
        disturbed = np.union1d(update.disturbed, earlier[earlier >= 0])
    return start._replace(values=values, duals=update.duals, disturbed=disturbed)
