"""What skip rules leave open, a row at a time.

A clause holds if any of its literals does. Those of clause c are `starts[c]:starts[c + 1]`; literal
l is true where column `owners[l]` has a state that `truths[l]` marks. A state of -1 is unknown.
"""

import numpy as np

from pyimpute._support.arrays import Bools, Ints
from pyimpute._support.compiling import inlined, kernel

Clauses = tuple[Ints, Ints, Bools]
# A hash table: each slot's sum of marks, and its (slots, states) solution.
Solved = tuple[Ints, Bools]


@kernel
def allowed_states(clauses: Clauses, own: int, held: Ints, marks: Ints, solved: Solved) -> Bools:
    """(states, rows): those of column 0 with which the unknown cells can obey the clauses.

    `held` is (columns, rows), with column 0 unknown. The first `own` clauses are its own. Rows
    whose states' (columns, states) `marks` have the same sum are alike, and are `solved` once.
    """
    (keys, solutions), count = solved, solved[1].shape[1]
    starts, owners, truths = clauses
    allowed = np.ones((count, held.shape[1]), np.bool_)
    possible = np.empty((len(held), truths.shape[1]), np.bool_)
    pending = np.empty(len(starts), np.int64)
    sums = np.ones(held.shape[1], np.int64)
    for column in range(len(held)):
        for row in range(len(sums)):
            sums[row] += marks[column, held[column, row]]
    for row in range(len(sums)):
        slot = sums[row] & (len(keys) - 1)
        if keys[slot] == sums[row]:
            for state in range(count):
                allowed[state, row] = solutions[slot, state]
            continue
        states, unknown, waiting, keys[slot] = held[:, row], 0, 0, sums[row]
        for state in states:
            unknown += state < 0
        for clause in range(own if unknown == 1 else len(starts) - 1):
            # A clause broken by known cells alone says nothing about the others.
            is_open, met = False, False
            for literal in range(starts[clause], starts[clause + 1]):
                state = states[owners[literal]]
                is_open |= state < 0
                met |= state >= 0 and truths[literal, state]
            pending[waiting] = clause
            waiting += is_open and not met
        for state in range(count if waiting else 0):
            for column in range(len(held)):
                for each in range(truths.shape[1] if states[column] < 0 else 0):
                    possible[column, each] = column > 0 or each == state
            allowed[state, row] = _satisfiable(clauses, pending[:waiting], states, possible)
        for state in range(count):
            solutions[slot, state] = allowed[state, row]
    return allowed


@inlined
def _satisfiable(clauses: Clauses, pending: Ints, states: Ints, possible: Bools) -> bool:
    """By unit propagation: where one column alone can satisfy a clause, it must."""
    (starts, owners, truths), narrowed = clauses, True
    while narrowed:
        narrowed = False
        for clause in pending:
            ways, last = 0, 0
            for literal in range(starts[clause], starts[clause + 1]):
                column = owners[literal]
                for each in range(truths.shape[1] if states[column] < 0 else 0):
                    if truths[literal, each] and possible[column, each]:
                        ways, last = ways + 1, literal
                        break
            if not ways:
                return False
            for each in range(truths.shape[1] if ways == 1 and owners[last] else 0):
                if possible[owners[last], each] and not truths[last, each]:
                    possible[owners[last], each], narrowed = False, True
    return True
