"""Latitude with longitude, as a point on the globe."""

import re
from dataclasses import dataclass

import numpy as np

from eigencut.tables.columns import Column
from eigencut.tables.names import words
from eigencut.tables.scaling import Scale, ascending

_LATITUDE = re.compile(r"\b(lat|latitude)\b")
_LONGITUDE = re.compile(r"\b(lon|lng|long|longitude)\b")


@dataclass(frozen=True)
class Place:
    """Two columns become three features: (point on the unit sphere - centre) * weight."""

    latitude: str
    longitude: str
    centre: np.ndarray
    weight: float

    @classmethod
    def learn(cls, names: tuple[str, str], degrees: np.ndarray, weight: float) -> "Place":
        points = _on_sphere(degrees)
        centre = np.median(points, axis=0)
        distances = ascending(np.linalg.norm(points - centre, axis=1))
        tame = distances[: len(distances) - Scale.of(distances).n_wild]
        # One scale for all directions, under which the pair counts as two numbers.
        return cls(*names, centre, weight / float(np.sqrt(np.mean(tame**2) / 2) or 1))

    def encode(self, degrees: np.ndarray) -> np.ndarray:
        return np.nan_to_num(_on_sphere(degrees) - self.centre) * self.weight


def find_places(numbers: list[Column]) -> list[tuple[str, str]]:
    """Pairs such as `pickup_lat` and `pickup_lon` that hold degrees."""
    latitudes, longitudes = _by_stem(numbers, _LATITUDE, 90), _by_stem(numbers, _LONGITUDE, 360)
    pairs = [(north, longitudes[stem]) for stem, north in latitudes.items() if stem in longitudes]
    return [
        (north.name, east.name)
        for north, east in pairs
        if (north.values.is_not_null() & east.values.is_not_null()).any()
    ]


def _by_stem(numbers: list[Column], axis: re.Pattern[str], most: float) -> dict[str, Column]:
    return {
        axis.sub("", name): column
        for column in numbers
        if axis.search(name := words(column.name)) and (column.values.abs() <= most).all()
    }


def _on_sphere(degrees: np.ndarray) -> np.ndarray:
    north, east = np.radians(degrees, dtype=float).T
    x, y = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east)
    return np.column_stack([x, y, np.where(np.isnan(east), np.nan, np.sin(north))])
