import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

from deap_gpso import plot
from deap_gpso.vectorfield import VectorField, simulate


def test_flights_stand_side_by_side_in_the_datasets_coordinates_with_land_and_a_scale():
    u = xr.DataArray(np.full((3, 4), 0.5), {"lat": [61, 60, 59], "lon": [2, 3, 4, 5]})
    u[0, 0], u.attrs["units"] = np.nan, "m/s"
    field = VectorField.from_xarray(xr.Dataset({"u": u, "v": u.copy(data=0 * u)}), dt=4000)
    flight = simulate(field, particles=field.from_coordinates([(3, 60)]), steps=2, paths=True)
    left, right = plot.compare_flights({"ours": flight, "PSO": flight}, figure=Figure()).axes
    assert [ax.get_title().split("\n")[0] for ax in (left, right)] == ["ours", "PSO"]
    assert (left.get_xlabel(), left.get_ylabel()) == ("lon (degrees east)", "lat (degrees north)")
    assert left.lines[0].get_xydata()[0] == pytest.approx((3, 60))
    assert left.images[0].get_extent() == pytest.approx([1.5, 5.5, 58.5, 61.5])
    assert np.argwhere(left.images[0].get_array()).tolist() == [[2, 0]]
    assert left.artists[0].text.get_text() == "2,000 m a step"
