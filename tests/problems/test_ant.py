import pickle

import pytest
from deap import gp

from deap_gpso import parse_tree
from deap_gpso.problems import SantaFeAnt
from tests.support import random_tree, tree

KOZA = (
    "if_food_ahead(move, progn3(left, progn2(if_food_ahead(move, right), progn2(right, "
    "progn2(left, right))), progn2(if_food_ahead(move, left), move)))"
)
TRAIL = "S##.\n..#.\n.##.\n"


@pytest.mark.parametrize("options", [{}, {"progn3": True, "steps": 37}, {"trail": TRAIL}])
def test_the_kernel_equals_the_plain_simulator(options):
    ant = SantaFeAnt(**options)
    for _ in range(150):
        program = random_tree(ant.pset, 0, 5)
        assert ant.evaluate(program) == (ant.run(gp.compile(program, ant.pset)),)


def test_kozas_ant_clears_the_trail_in_600_steps_but_not_in_400():
    patient, hurried = SantaFeAnt(steps=600, progn3=True), SantaFeAnt(progn3=True)
    program = parse_tree(KOZA, patient.pset)
    assert patient.evaluate(program) == (89,) == (patient.optimum,)
    assert hurried.evaluate(program)[0] < 89


def test_right_faces_higher_rows_and_the_grid_wraps():
    ant = SantaFeAnt(steps=4)
    right, left = (parse_tree(f"progn2({turn}, move)", ant.pset) for turn in ("right", "left"))
    assert ant.path(right).tolist() == [[0, 0], [0, 0], [1, 0], [1, 0], [1, 31]]
    assert ant.path(left)[2].tolist() == [31, 0]


@pytest.mark.parametrize(
    "saved",
    [TRAIL.replace("\n", "\r\n"), "\ufeff" + TRAIL, TRAIL + "\n \n", TRAIL.replace("\n", " \n")],
)
def test_a_trail_as_users_save_it_reads_like_the_clean_one(saved, tmp_path):
    path = tmp_path / "trail.txt"
    path.write_bytes(saved.encode())
    assert SantaFeAnt(trail=str(path)).settings() == SantaFeAnt(trail=TRAIL.split()).settings()


@pytest.mark.parametrize(
    ("trail", "message"),
    [
        ("##.\n#.\n", "ragged: line 2 has 2 cells"),
        ("##.\n#x#\n", "'x' in line 2, column 2"),
        ("\n\n", "empty"),
        ("..\n..\n", "no food"),
        ("S#\nS.\n", "at most one start"),
        (["#" * 1001] * 1000, "at most 1,000,000 cells"),
    ],
)
def test_a_bad_trail_is_refused_with_its_cause(trail, message):
    with pytest.raises(ValueError, match=message):
        SantaFeAnt(trail=trail)


def test_a_foreign_or_incomplete_tree_is_refused():
    ant = SantaFeAnt()
    for bad in (tree("add(x, y)"), parse_tree("progn2(move, move)", ant.pset)[:2]):
        with pytest.raises(ValueError, match="tree of the ant's nodes"):
            ant.evaluate(bad)


def test_the_ant_pickles_cheaply():
    ant = SantaFeAnt()
    data, program = pickle.dumps(ant.toolbox().evaluate), random_tree(ant.pset, 4)
    assert len(data) < 5000
    assert pickle.loads(data)(program) == ant.evaluate(program)


def test_errors_mark_the_pellets_that_are_left():
    ant = SantaFeAnt(trail=TRAIL)
    straight_on = parse_tree("progn2(move, move)", ant.pset)
    assert ant.errors(straight_on).tolist() == [0, 0, 1, 1, 1]
    assert ant.fitness_of(ant.errors(straight_on)) == 2
