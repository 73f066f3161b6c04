import numpy as np
from numpy.typing import NDArray

class Decoder:
    """Confirms segments from each class's log-likelihood, which comes about `period` apart.

    A path gains `weight` × evidence and loses its class's stay cost for each unit of time, and pays
    `switch_costs[from, to]` at each change. A segment is confirmed only if its class had the highest evidence for its
    `min_seen`, and is backdated by at most `max_wait`.
    """

    def __init__(
        self,
        switch_costs: NDArray[np.float64],
        stay_costs: NDArray[np.float64],
        min_seen: NDArray[np.float64],
        *,
        weight: float,
        confidence: float,
        max_wait: float,
        period: float,
    ) -> None: ...
    @property
    def settled(self) -> float:
        """No segment that is confirmed later will start before this."""
    def reset(self) -> None: ...
    def update(self, time: float, evidence: NDArray[np.float32]) -> list[tuple[int, float]]:
        """Take one row of finite evidence. Gives the label and start of each segment that it confirms."""
    def run(
        self, times: NDArray[np.float64], evidence: NDArray[np.float32]
    ) -> tuple[NDArray[np.intc], NDArray[np.float64], NDArray[np.float64]]:
        """Start afresh and give each confirmed segment's label, start and time of confirmation."""
