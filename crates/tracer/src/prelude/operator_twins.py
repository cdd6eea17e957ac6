"""What a call of an `operator.itemgetter` does."""

from operator import itemgetter  # noqa: F401


def item_getter_twin(keys, subject, /):
    if len(keys) == 1:
        return subject[keys[0]]
    if len(keys) == 2:
        return subject[keys[0]], subject[keys[1]]
    items = []
    for key in keys:
        items.append(subject[key])
    return tuple(items)
