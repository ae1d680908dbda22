"""Nearest neighbours by matrix products.

Products only rank the points. The distances of those chosen are then summed from differences, so
a point is at exactly zero from itself however far it lies from the origin.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from eigencut.compute.torch_device import TorchDevice, to_host
from eigencut.compute.types import Floats, Indices, Matrix
from eigencut.neighbors.cell_index import CellIndex
from eigencut.neighbors.dense_search import Neighbours, Panels

# Queries of one cell that share a product. More reuse its points better but pad its last team more.
TEAM = 64
# Points whose median is the origin of the products. Unlike a mean, it ignores outliers.
MEDIAN_POINTS = 256


class DevicePoints:
    """Points on a device, sorted by cell if `sizes` is given."""

    def __init__(self, device: TorchDevice, points: Floats, sizes: Indices | None = None) -> None:
        self.device = device
        self.sizes = np.array([len(points)]) if sizes is None else sizes
        some = np.sort(points[:: len(points) // MEDIAN_POINTS + 1], axis=0)
        middle = some[len(some) // 2] if len(some) else np.zeros(points.shape[1])
        self.origin = device.upload(middle.astype(np.float32)).double()
        self.points = self._centred(device.upload(points))
        self.norms = self.points.square().sum(1)

    @classmethod
    def of(cls, device: TorchDevice, panels: Panels) -> "DevicePoints":
        return device.held(panels, lambda: cls(device, panels.points(), panels.cell_sizes()))

    def search(self, queries: Matrix, count: int) -> Neighbours:
        """Compare every query with every point."""
        return self._search(queries, count, len(self.points), lambda some: self._rank(some, count))

    def probe(
        self, queries: Matrix, count: int, centres: "DevicePoints", probes: int
    ) -> Neighbours:
        """Compare each query with the points of its `probes` nearest cells."""

        def choose(some: Tensor) -> Tensor:
            return self._rank_in_cells(some, centres._rank(some, probes), count)

        return self._search(queries, count, max(len(centres.points), probes * count), choose)

    def _centred(self, rows: Tensor) -> Tensor:
        return rows.float().double() - self.origin

    def _search(
        self, queries: Matrix, count: int, values_per_query: int, choose: Callable[[Tensor], Tensor]
    ) -> Neighbours:
        found = Neighbours.none(len(queries), count)
        n_found = min(count, len(self.points))
        if not (len(queries) and n_found):
            return found
        step = self.device.tile_values // max(values_per_query, n_found * queries.shape[1]) + 1
        rows = self.device.upload(queries)
        with self.device.turn:
            parts = [self._measure(some, choose(some)) for some in rows.split(step)]  # type: ignore[no-untyped-call]
        index, squared = (to_host(torch.cat(part)) for part in zip(*parts, strict=True))
        found.index[:, :n_found], found.squared[:, :n_found] = index, squared
        return found

    def _rank(self, queries: Tensor, count: int) -> Tensor:
        scores = torch.addmm(self.norms, self._centred(queries), self.points.T, alpha=-2)
        return _least(scores, count)[1]

    def _rank_in_cells(self, queries: Tensor, cells: Tensor, count: int) -> Tensor:
        """Each query's best points in its row of `cells`, or -1 where they hold too few."""
        queries, count = self._centred(queries), min(count, len(self.points))
        n_visits, probes = cells.numel(), cells.shape[1]
        sorted_cells, visits = cells.ravel().sort(stable=True)
        numbers = torch.arange(len(self.sizes) + 1, device=cells.device)
        visit_starts = to_host(torch.searchsorted(sorted_cells, numbers))
        # The spare last row takes the results of the seats that pad a team.
        scores = queries.new_full((n_visits + 1, count), torch.inf)
        index = cells.new_full((n_visits + 1, count), -1)
        seats = torch.arange(TEAM, device=cells.device)
        for (first_visit, end_visit, first_point, end_point), size in self._teams(visit_starts):
            places = first_visit + seats
            team = visits[places.clamp(max=n_visits - 1)]
            members = first_point + torch.arange(size, device=cells.device)
            beyond, members = members >= end_point, members.clamp(max=len(self.points) - 1)
            norms = self.norms[members].masked_fill_(beyond, torch.inf)
            products = torch.baddbmm(
                norms[:, None], queries[team // probes], self.points[members].mT, alpha=-2
            )
            best, place = _least(products, count)
            team.masked_fill_(places >= end_visit, n_visits)
            scores[team, : best.shape[2]] = best
            index[team, : best.shape[2]] = first_point[:, None] + place
        best, place = _least(scores[:-1].view(len(queries), -1), count)
        chosen = index[:-1].view(len(queries), -1).gather(1, place)
        return chosen.masked_fill_(~best.isfinite(), -1)

    def _teams(self, visit_starts: Indices) -> Iterator[tuple[Tensor, int]]:
        """Yield the bounds of the visits and points of a batch of teams, and its largest cell.

        Cells come in order of size, so that little of a batch is padding.
        """
        order = np.argsort(-self.sizes, kind="stable")[: np.count_nonzero(self.sizes)]
        n_teams = -(-np.diff(visit_starts)[order] // TEAM)
        cell = order.repeat(n_teams)
        rank = np.arange(len(cell)) - (n_teams.cumsum() - n_teams).repeat(n_teams)
        ends, sizes = self.sizes.cumsum()[cell], self.sizes[cell]
        bounds = visit_starts[cell] + rank * TEAM, visit_starts[cell + 1], ends - sizes, ends
        teams, width, start = self.device.upload(np.stack(bounds)), self.points.shape[1], 0
        while start < len(cell):
            size = int(sizes[start])
            stop = start + self.device.tile_values // (size * (TEAM + width) + TEAM * width) + 1
            yield teams[:, start:stop, None], size
            start = stop

    def _measure(self, queries: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        """Sort the chosen points by distance, and ties by number as the default path does."""
        index = index.sort(dim=1).values
        gaps = self.points[index.clamp(min=0)].sub_(self._centred(queries)[:, None])
        squared = gaps.square_().sum(2).float()
        missing = (index < 0) | ~squared.isfinite()
        squared, order = squared.masked_fill_(missing, torch.inf).sort(dim=1, stable=True)
        return index.masked_fill_(missing, -1).gather(1, order).int(), squared


def _least(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The least scores and their places. Of equal scores, the first are taken."""
    if count == 1:
        return scores.min(dim=-1, keepdim=True)
    length = scores.shape[-1]
    count = min(count, length)
    last = scores.topk(count, largest=False, sorted=False).values.amax(dim=-1, keepdim=True)
    # Which of equals `topk` takes differs from run to run on a card, so it is given none.
    turns = 1 - (scores < last).int() + (scores > last).int()
    keys = turns.mul_(length).add_(torch.arange(length, dtype=torch.int32, device=scores.device))
    places = keys.topk(count, largest=False).indices
    return scores.gather(-1, places), places


def scan_points(device: TorchDevice, queries: Matrix, points: Floats, count: int) -> Neighbours:
    return DevicePoints(device, points).search(queries, count)


def scan_panels(device: TorchDevice, panels: Panels, queries: Matrix, count: int) -> Neighbours:
    return DevicePoints.of(device, panels).search(queries, count)


def probe(
    device: TorchDevice,
    index: CellIndex,
    queries: Matrix,
    count: int,
    probes: int,
    reach: Floats | None,
) -> Neighbours:
    centres = DevicePoints.of(device, index.centres)
    members = DevicePoints.of(device, index.members)
    found = members.probe(queries, count, centres, probes if reach is None else 1)
    if reach is not None:
        left = np.flatnonzero(~(found.squared[:, 0] < reach[found.index[:, 0]]))
        further = members.probe(queries[left], count, centres, probes)
        found.index[left], found.squared[left] = further.index, further.squared
    return found
