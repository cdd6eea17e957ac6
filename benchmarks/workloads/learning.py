"""One pass of four learning algorithms over a table, as an engine in C or C++ would call them."""

import math


def linear_regression(data, labels, weights, gradient):
    rows, dims = data.shape
    for i in range(rows):
        dot = 0.0
        for j in range(dims):
            dot += data[i, j] * weights[j]
        error = dot - labels[i]
        for j in range(dims):
            gradient[j] += error * data[i, j]


def logistic_regression(data, labels, weights, gradient):
    rows, dims = data.shape
    for i in range(rows):
        dot = 0.0
        for j in range(dims):
            dot += data[i, j] * weights[j]
        error = 1.0 / (1.0 + math.exp(-dot)) - labels[i]
        for j in range(dims):
            gradient[j] += error * data[i, j]


def k_means(data, centres, sums, counts):
    rows, dims = data.shape
    for i in range(rows):
        nearest, least = 0, math.inf
        for k in range(len(centres)):
            squares = 0.0
            for j in range(dims):
                step = data[i, j] - centres[k, j]
                squares += step * step
            distance = math.sqrt(squares)
            if distance < least:
                nearest, least = k, distance
        counts[nearest] += 1
        for j in range(dims):
            sums[nearest, j] += data[i, j]


def naive_bayes(features, classes, totals, counts):
    rows, dims = features.shape
    for i in range(rows):
        label = classes[i]
        totals[label] += 1
        for j in range(dims):
            counts[label, j, features[i, j]] += 1


REGRESSION = "void(const double[:, :], const double[:], const double[:], double[:])"
SIGNATURES = {
    linear_regression: REGRESSION,
    logistic_regression: REGRESSION,
    k_means: "void(const double[:, :], const double[:, :], double[:, :], int64[:])",
    naive_bayes: "void(const uint8[:, :], const uint8[:], int64[:], int64[:, :, :])",
}
