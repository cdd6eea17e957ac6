/* The kernels of workloads/science.py in C. Arrays are contiguous, and the caller allocates the result. */

#include <complex.h>
#include <math.h>
#include <string.h>

void arc_distance(long n, const double *lat1, const double *lon1, const double *lat2, const double *lon2,
                  double *restrict out) {
    for (long i = 0; i < n; i++) {
        double north = sin((lat2[i] - lat1[i]) / 2), east = sin((lon2[i] - lon1[i]) / 2);
        out[i] = 2 * asin(sqrt(north * north + cos(lat1[i]) * cos(lat2[i]) * east * east));
    }
}

void harris_corners(long rows, long cols, const double image[rows][cols], double k, double out[restrict][cols - 3]) {
    for (long i = 0; i < rows - 3; i++)
        for (long j = 0; j < cols - 3; j++) {
            double a = 0, b = 0, c = 0;
            for (long down = 1; down <= 2; down++)
                for (long right = 1; right <= 2; right++) {
                    long y = i + down, x = j + right;
                    double gx = image[y][x + 1] - image[y][x - 1], gy = image[y + 1][x] - image[y - 1][x];
                    a += gx * gx;
                    b += gy * gy;
                    c += gx * gy;
                }
            out[i][j] = a * b - c * c - k * (a + b) * (a + b);
        }
}

void row_norms(long rows, long cols, const double matrix[rows][cols], double *restrict out) {
    for (long i = 0; i < rows; i++) {
        double total = 0;
        for (long j = 0; j < cols; j++)
            total += matrix[i][j] * matrix[i][j];
        out[i] = sqrt(total);
    }
}

void fft(long n, const double complex *signal, double complex *restrict out) {
    for (long i = 0, mirrored = 0; i < n; i++) {
        out[mirrored] = signal[i];
        long bit = n >> 1;
        for (; mirrored & bit; bit >>= 1)
            mirrored ^= bit;
        mirrored |= bit;
    }
    for (long half = 1; half < n; half *= 2) {
        double complex turn = cexp(-I * M_PI / half);
        for (long start = 0; start < n; start += 2 * half) {
            double complex twiddle = 1;
            for (long i = start; i < start + half; i++) {
                double complex even = out[i], odd = out[i + half] * twiddle;
                out[i] = even + odd;
                out[i + half] = even - odd;
                twiddle *= turn;
            }
        }
    }
}

/* The two grids take turns, so the result is in `grids[steps % 2]`. */
void wave(long rows, long cols, const double *height, double courant, long steps, double grids[2][rows][cols]) {
    memcpy(grids[0], height, sizeof grids[0]);
    memcpy(grids[1], height, sizeof grids[1]);
    for (long step = 0; step < steps; step++) {
        double(*restrict now)[cols] = grids[step % 2], (*restrict before)[cols] = grids[1 - step % 2];
        for (long i = 1; i < rows - 1; i++)
            for (long j = 1; j < cols - 1; j++) {
                double curvature = now[i - 1][j] + now[i + 1][j] + now[i][j - 1] + now[i][j + 1] - 4 * now[i][j];
                before[i][j] = 2 * now[i][j] - before[i][j] + courant * courant * curvature;
            }
    }
}

void weighted_distances(long n, long m, long width, const double points[n][width], const double centres[m][width],
                        const double *weights, double out[restrict n][m]) {
    for (long i = 0; i < n; i++)
        for (long j = 0; j < m; j++) {
            double total = 0;
            for (long k = 0; k < width; k++) {
                double gap = points[i][k] - centres[j][k];
                total += weights[k] * (gap * gap);
            }
            out[i][j] = sqrt(total);
        }
}
