"""Results that hold results pickle in time that follows their size, not their depth."""

import pickle

from pyimpute._support.pickling import Portable


class Holder(Portable):
    def __init__(self, held):
        self.held = held


class Counted:
    pickled = 0

    def __reduce__(self):
        self.pickled += 1
        return Counted, ()


def test_a_deeply_held_value_is_tried_once_and_written_once():
    result = innermost = Counted()
    for _ in range(6):
        result = Holder([result])
    pickle.dumps(result)
    assert innermost.pickled == 2


def test_a_nested_result_brings_its_lambda_and_its_local_class():
    class Local(Holder):
        pass

    for kind in (Holder, Local):
        again = pickle.loads(pickle.dumps(Holder([kind(lambda: 7)])))
        assert again.held[0].held() == 7
