"""When to refit the feature space and when to rebuild the graph, counted in events alone."""

import msgspec

CHECK = 256  # points between looks at what is due

# An epoch lasts as long as the stream before it, up to the longest. It ends early when the space
# no longer fits, but not sooner than the shortest, since each epoch's space takes memory.
LONGEST_EPOCH, SHORTEST_EPOCH = 32_768, 2_048
MANY_NOVEL = 32  # since the space was fitted, and besides 1 point in 64

MORE_LABELS = 0.8  # the growth in labels that is worth a new metric
MORE_ANSWERS = 0.3  # the same for answers to questions, which are placed to change the most
MANY_STRAYS = 0.3  # the share of points beyond the graph's usual reach; 0.1 is normal

# Rebuilds are paid for from a credit that events earn, which bounds their cost per event while a
# burst of change can still be followed closely. A rebuild costs 1 for each vertex.
POINT_EARNS, LABEL_EARNS, MOST_CREDIT = 0.25, 8.0, 16_000.0


def next_check(points: int) -> int:
    """The count of points at which to look next: at powers of two, then at every CHECK."""
    return 1 << points.bit_length() if points < CHECK else (points // CHECK + 1) * CHECK


class Schedule(msgspec.Struct):
    fitted_at: int = 0
    novel: int = 0  # points since then
    built_at: int = 0
    labels_then: int = 0
    strays: int = 0  # since then
    credit: float = MOST_CREDIT

    def earn(self, points: int = 0, labels: int = 0) -> None:
        self.credit = min(self.credit + POINT_EARNS * points + LABEL_EARNS * labels, MOST_CREDIT)

    def pay(self, vertices: int) -> bool:
        """Spend the cost of a rebuild, if it can be afforded."""
        if self.credit < min(vertices, MOST_CREDIT):
            return False
        self.credit -= vertices
        return True

    def refit_due(self, points: int, new_features: bool) -> bool:
        age = points - self.fitted_at
        unfit = new_features or self.novel > MANY_NOVEL + age // 64
        early = unfit and age >= min(points // 8, SHORTEST_EPOCH)
        return early or age >= min(self.fitted_at, LONGEST_EPOCH)

    def stream_has_moved(self, points: int) -> bool:
        """Whether points have been straying from the graph. Only their excess is carried over."""
        self.strays = max(self.strays - int(MANY_STRAYS * (points - self.built_at)), 0)
        self.built_at = points
        return self.strays > 0

    def labels_have_grown(self, labels: int, asked: bool) -> bool:
        return labels >= (1 + (MORE_ANSWERS if asked else MORE_LABELS)) * self.labels_then + 2
