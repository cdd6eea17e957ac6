/* Runs the algorithms of workloads/learning.py, as they were exported and as they are written in C.
 *
 * Usage: learning INPUT ROWS DIMS ROUNDS. For each algorithm it prints the best seconds of both, and it writes what the
 * exported one gave to a file of its name. It fails if the two differ. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "k_means.h"
#include "linear_regression.h"
#include "logistic_regression.h"
#include "naive_bayes.h"

enum { CENTRES = 8, CLASSES = 4, LEVELS = 16 };

static int64_t rows, dims;
static double *data, *labels, *weights, *centres;
static uint8_t *features, *classes;

static inline int regression(double *gradient, bool is_logistic) {
    for (int64_t i = 0; i < rows; i++) {
        double dot = 0;
        for (int64_t j = 0; j < dims; j++) dot += data[i * dims + j] * weights[j];
        double error = (is_logistic ? 1 / (1 + exp(-dot)) : dot) - labels[i];
        for (int64_t j = 0; j < dims; j++) gradient[j] += error * data[i * dims + j];
    }
    return 0;
}

static int linear_in_c(void *out) { return regression(out, false); }

static int logistic_in_c(void *out) { return regression(out, true); }

static int k_means_in_c(void *out) {
    const int64_t n = rows, d = dims;
    double *sums = out;
    int64_t *counts = (int64_t *)(sums + CENTRES * d);
    for (int64_t i = 0; i < n; i++) {
        int64_t nearest = 0;
        double least = INFINITY;
        for (int64_t k = 0; k < CENTRES; k++) {
            double squares = 0;
            for (int64_t j = 0; j < d; j++) {
                double step = data[i * d + j] - centres[k * d + j];
                squares += step * step;
            }
            double distance = sqrt(squares);
            if (distance < least) nearest = k, least = distance;
        }
        counts[nearest]++;
        for (int64_t j = 0; j < d; j++) sums[nearest * d + j] += data[i * d + j];
    }
    return 0;
}

static int naive_bayes_in_c(void *out) {
    const int64_t n = rows, d = dims;
    int64_t *totals = out, *counts = totals + CLASSES;
    for (int64_t i = 0; i < n; i++) {
        int64_t label = classes[i];
        totals[label]++;
        for (int64_t j = 0; j < d; j++) counts[(label * d + j) * LEVELS + features[i * d + j]]++;
    }
    return 0;
}

static int linear_exported(void *out) {
    return linear_regression(data, rows, dims, labels, rows, weights, dims, out, dims);
}

static int logistic_exported(void *out) {
    return logistic_regression(data, rows, dims, labels, rows, weights, dims, out, dims);
}

static int k_means_exported(void *out) {
    int64_t *counts = (int64_t *)out + CENTRES * dims;
    return k_means(data, rows, dims, centres, CENTRES, dims, out, CENTRES, dims, counts, CENTRES);
}

static int naive_bayes_exported(void *out) {
    return naive_bayes(features, rows, dims, classes, rows, out, CLASSES, (int64_t *)out + CLASSES, CLASSES, dims, LEVELS);
}

static void fail(const char *what, const char *why) {
    fprintf(stderr, "%s: %s\n", what, why);
    exit(1);
}

static double timed(const char *name, int (*run)(void *), void *out, size_t words) {
    struct timespec start, end;
    memset(out, 0, 8 * words);
    clock_gettime(CLOCK_MONOTONIC, &start);
    augury_status status = run(out);
    clock_gettime(CLOCK_MONOTONIC, &end);
    if (status != AUGURY_OK) fail(name, augury_status_name(status));
    return (end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec) * 1e-9;
}

static void race(const char *name, int (*in_c)(void *), int (*exported)(void *), size_t words, int rounds) {
    void *theirs = malloc(8 * words), *ours = malloc(8 * words);
    double best[] = {INFINITY, INFINITY};
    while (rounds--) {
        best[0] = fmin(best[0], timed(name, in_c, theirs, words));
        best[1] = fmin(best[1], timed(name, exported, ours, words));
    }
    if (memcmp(theirs, ours, 8 * words)) fail(name, "the answers differ");
    FILE *file = fopen(name, "wb");
    if (!file || fwrite(ours, 8, words, file) != words || fclose(file)) fail(name, "it cannot be written");
    printf("%s %.9f %.9f\n", name, best[0], best[1]);
    free(theirs), free(ours);
}

static void *take(FILE *file, size_t size) {
    void *items = malloc(size);
    if (!file || fread(items, 1, size, file) != size) fail("the input", "it cannot be read");
    return items;
}

int main(int count, char **words) {
    if (count != 5) fail("usage", "learning INPUT ROWS DIMS ROUNDS");
    FILE *file = fopen(words[1], "rb");
    int rounds = atoi(words[4]);
    rows = atoll(words[2]), dims = atoll(words[3]);
    data = take(file, 8 * rows * dims), labels = take(file, 8 * rows);
    weights = take(file, 8 * dims), centres = take(file, 8 * CENTRES * dims);
    features = take(file, rows * dims), classes = take(file, rows);
    race("linear_regression", linear_in_c, linear_exported, dims, rounds);
    race("logistic_regression", logistic_in_c, logistic_exported, dims, rounds);
    race("k_means", k_means_in_c, k_means_exported, CENTRES * (dims + 1), rounds);
    race("naive_bayes", naive_bayes_in_c, naive_bayes_exported, CLASSES * (1 + dims * LEVELS), rounds);
}
