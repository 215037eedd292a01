"""The paper's time grid, which is a public name. Every family's own grid is in its folder."""

from .units.time_grids import TimeGrid

WAN_TIME = TimeGrid(4)
