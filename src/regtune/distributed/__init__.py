"""Fitting and tuning on Dask. The other layers come here only through `regtune.dask_hooks`.

Rows that are partitioned are never gathered. Each *pass* reduces them to sums of a size that
depends on the columns alone, and the in-memory solvers and selection rules work from those.
"""

from regtune.distributed.prediction import map_rows
from regtune.distributed.shipping import Shipper
from regtune.distributed.training import PartitionedTraining, fit
from regtune.distributed.tuner import PartitionedTuner

__all__ = ["PartitionedTraining", "PartitionedTuner", "Shipper", "fit", "map_rows"]
