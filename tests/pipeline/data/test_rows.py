import random
from itertools import chain

from pipeline.data.batch import Rows


def test_rows_pick_the_same_however_they_are_given():
    chance, column = random.Random(1), list(range(100, 160))
    for _ in range(500):
        longest = chance.choice([1, 3, 30])
        starts = [chance.choice([0, 30, chance.randrange(30)]) for _ in range(chance.randrange(4))]
        runs = [range(start, start + chance.choice([longest, chance.randint(0, longest)])) for start in starts]
        indices = tuple(chain(*runs))
        joined = Rows.joined(runs), Rows.joined([*runs[:1], *map(list, runs[1:])])
        for rows in (Rows(iter(indices)), Rows.of_runs(runs), *joined, *([Rows(runs[0])] if len(runs) == 1 else [])):
            assert rows.positions_of(range(20, 35)) == [at for at, row in enumerate(indices) if 20 <= row < 35]
            assert rows.indices == indices
            assert list(rows.pick(column)) == [column[row] for row in indices]
            assert rows.is_all_of(len(indices)) == (indices == tuple(range(len(indices))))


def test_choosing_every_row_copies_nothing():
    column = [1.0, 2.0, 3.0]
    assert Rows([0, 1, 2]).pick(column) is column
