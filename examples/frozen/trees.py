"""A tree and a forest that scikit-learn has fitted, compiled into branches. They predict what it predicts."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier

import augury


def leaf_value(tree, row):
    node = 0
    while tree["left"][node] != -1:
        is_below = row[tree["feature"][node]] <= tree["threshold"][node]
        node = tree["left"][node] if is_below else tree["right"][node]
    return tree["value"][node]


def classify(rows, tree):
    labels = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        labels[i] = leaf_value(tree, rows[i])
    return labels


def average(rows, trees):
    means = np.empty(len(rows))
    for i in range(len(rows)):
        total = 0.0
        for tree in trees:
            total += leaf_value(tree, rows[i])
        means[i] = total / len(trees)
    return means


def as_arrays(tree, values):
    links = {"left": tree.children_left, "right": tree.children_right}
    return links | {"feature": tree.feature, "threshold": tree.threshold, "value": values}


def make_rows(count):
    # scikit-learn rounds its input to float32 before it compares.
    rows = np.random.default_rng(0).random((count, 8), np.float32)
    return rows, np.sin(6 * rows[:, 0]) + 2 * rows[:, 1] * rows[:, 2] - rows[:, 3]


def tree(size):
    """The specialized function, its peer, and their arguments."""
    rows, heights = make_rows(size)
    model = DecisionTreeClassifier(max_depth=8, random_state=0).fit(rows[:5000], np.round(heights[:5000]).astype(int))
    labels = model.classes_[model.tree_.value[:, 0].argmax(axis=1)]
    return augury.specialize(classify, tree=as_arrays(model.tree_, labels)), model.predict, (rows,)


def forest(size):
    rows, heights = make_rows(size)
    model = RandomForestRegressor(20, max_depth=6, random_state=0).fit(rows[:5000], heights[:5000])
    trees = [as_arrays(member.tree_, member.tree_.value[:, 0, 0]) for member in model.estimators_]
    return augury.specialize(average, trees=trees), model.predict, (rows,)


if __name__ == "__main__":
    for make in tree, forest:
        ours, theirs, args = make(100_000)
        print(f"The {make.__name__} agrees with scikit-learn on {np.sum(ours(*args) == theirs(*args)):,} rows.")
