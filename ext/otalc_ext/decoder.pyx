"""An online Viterbi search that confirms segments one at a time and never withdraws one.

Each class holds a token: the best path that ends in that class, with the segments on it that are not yet confirmed.
The oldest such segment on the best path is confirmed when the tokens that share it hold enough of the probability, or
when it has waited long enough. Tokens that disagree are then dropped, so every path continues what was announced.
"""

cimport cython
from libc.math cimport INFINITY, exp
from libc.stdlib cimport calloc, free

import numpy as np

cdef enum:
    MAX_PENDING = 4


cdef struct Token:
    double score
    double seen  # How long the model has ranked this class first, within the path's last segment.
    int count
    int labels[MAX_PENDING]
    double starts[MAX_PENDING]


@cython.final
cdef class Decoder:
    cdef const double[:, ::1] _entry_costs
    cdef const double[::1] _stay_costs, _min_seen
    cdef double[::1] _exits
    cdef Token* _tokens
    cdef Token* _spare
    cdef double _weight, _confidence, _max_wait, _max_backdate, _period, _time, _start
    cdef int _classes, _label
    cdef bint _fresh

    def __cinit__(
        self, switch_costs, stay_costs, min_seen, *, double weight, double confidence, double max_wait, double period
    ):
        self._classes = len(stay_costs)
        if self._classes == 0 or np.shape(switch_costs) != (self._classes, self._classes):
            raise ValueError("switch_costs needs a row and a column for each class")
        if not np.all(np.greater(switch_costs, 0)):
            raise ValueError("every switch must cost something")
        self._entry_costs = np.array(np.transpose(switch_costs), np.float64, order="C")
        self._stay_costs = np.array(stay_costs, np.float64)
        self._exits = np.empty(self._classes)
        self._weight, self._confidence, self._period = weight, confidence, period
        # Lengths round to whole periods, and a segment must have been ranked first at least once.
        self._min_seen = np.maximum(np.full(self._classes, min_seen, np.float64) - 0.499 * period, 1e-9)
        self._max_wait = max_wait - 0.499 * period
        self._max_backdate = max(1, round(max_wait / period)) * period
        self._tokens = <Token*>calloc(self._classes, sizeof(Token))
        self._spare = <Token*>calloc(self._classes, sizeof(Token))
        if self._tokens == NULL or self._spare == NULL:
            raise MemoryError
        self._fresh = True

    def __dealloc__(self):
        free(self._tokens)
        free(self._spare)

    def reset(self):
        self._fresh = True

    cdef void _begin(self, double time) noexcept nogil:
        cdef int c
        self._fresh = False
        self._time = time - self._period
        for c in range(self._classes):
            self._tokens[c].score = self._tokens[c].seen = 0
            self._tokens[c].count = 1
            self._tokens[c].labels[0] = c
            self._tokens[c].starts[0] = time - 0.5 * self._period

    # A path may leave a segment only once the model has itself ranked that class first for `min_seen`. So whatever the
    # costs, no path holds a step that the model did not see.
    cdef void _advance(self, double time, const float* evidence) noexcept nogil:
        cdef int c, source, other, top = 0
        cdef double elapsed, best, score, highest = -INFINITY
        cdef Token* token
        cdef bint first = self._fresh
        if first:
            self._begin(time)
        elapsed = time - self._time
        for c in range(self._classes):
            token = &self._tokens[c]
            self._exits[c] = token.score if token.seen >= self._min_seen[c] and token.count < MAX_PENDING else -INFINITY
            if evidence[c] > evidence[top]:
                top = c
        for c in range(self._classes):
            source, best = c, self._tokens[c].score
            for other in range(self._classes):
                score = self._exits[other] - self._entry_costs[c, other]
                if score > best and other != c:
                    source, best = other, score
            token = &self._spare[c]
            token[0] = self._tokens[source]
            if source != c:
                token.labels[token.count] = c
                token.starts[token.count] = time - 0.5 * elapsed
                token.count += 1
                token.seen = 0
            token.score = best + elapsed * (self._weight * evidence[c] - self._stay_costs[c])
            highest = max(highest, token.score)
        self._tokens, self._spare = self._spare, self._tokens
        self._tokens[top].seen += elapsed
        for c in range(self._classes):  # Scores stay near zero, however long it runs.
            self._tokens[c].score -= highest
        self._time = time

    cdef bint _confirm(self) noexcept nogil:
        cdef int c, i, label
        cdef double start, fallback, chance, shared = 0, total = 0, end = self._time + 0.5 * self._period
        cdef Token* token
        cdef Token* leader = NULL
        for c in range(self._classes):
            token = &self._tokens[c]
            if token.seen >= self._min_seen[c] or token.count > 1:
                if leader == NULL or token.score > leader.score:
                    leader = token
        if leader == NULL or leader.count == 0:
            return False
        label, start = leader.labels[0], leader.starts[0]
        if end - start < self._max_wait and leader.count < MAX_PENDING:
            for c in range(self._classes):
                token = &self._tokens[c]
                chance = exp(token.score - leader.score)
                total += chance
                if token.count and token.labels[0] == label:
                    shared += chance
            if shared < self._confidence * total:
                return False
        fallback = leader.score - self._entry_costs[label, leader - self._tokens]
        for c in range(self._classes):
            token = &self._tokens[c]
            if token.count and token.labels[0] == label and (token.count == 1 or token.starts[1] > start):
                token.count -= 1
                for i in range(token.count):
                    token.labels[i], token.starts[i] = token.labels[i + 1], token.starts[i + 1]
                if token.count == 0:
                    token.seen = INFINITY
            else:
                token.score, token.seen, token.count = -INFINITY, 0, 0
        # Staying in the confirmed step must remain a choice: no other path is sure to be allowed to leave its segment.
        token = &self._tokens[label]
        if token.score == -INFINITY:
            token.score, token.seen = fallback, INFINITY
        self._label, self._start = label, max(start, end - self._max_backdate)
        return True

    def update(self, double time, const float[::1] evidence):
        if evidence.shape[0] != self._classes:
            raise ValueError(f"expected evidence for {self._classes} classes, not {evidence.shape[0]}")
        self._advance(time, &evidence[0])
        found = []
        while self._confirm():
            found.append((self._label, self._start))
        return found

    @property
    def settled(self):
        cdef int c
        cdef double earliest = self._time
        for c in range(self._classes):
            if self._tokens[c].count:
                earliest = min(earliest, self._tokens[c].starts[0])
        return max(earliest, self._time + 0.5 * self._period - self._max_backdate)

    def run(self, const double[::1] times, const float[:, ::1] evidence):
        cdef Py_ssize_t i, count = 0
        if evidence.shape[0] != times.shape[0] or evidence.shape[1] != self._classes:
            raise ValueError(f"expected a row of evidence for each time, with {self._classes} classes")
        self.reset()
        # Each confirmed segment was entered on a later row than the one before, so there is at most one for each row.
        found = np.empty(len(times), np.intc), np.empty(len(times)), np.empty(len(times))
        cdef int[::1] labels = found[0]
        cdef double[::1] starts = found[1], known = found[2]
        with nogil:
            for i in range(times.shape[0]):
                self._advance(times[i], &evidence[i, 0])
                while self._confirm():
                    labels[count], starts[count], known[count] = self._label, self._start, times[i]
                    count += 1
        return tuple(column[:count].copy() for column in found)
