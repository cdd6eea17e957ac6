"""A sieve, a knapsack, an edit distance and a pendulum, all at module level, as a quick script would have them."""

import math

LIMIT = 3_000_000
is_prime = [True] * LIMIT
for n in range(2, math.isqrt(LIMIT) + 1):
    if is_prime[n]:
        for multiple in range(n * n, LIMIT, n):
            is_prime[multiple] = False
twins = 0
for n in range(3, LIMIT - 2):
    if is_prime[n] and is_prime[n + 2]:
        twins += 1
print("twin primes:", twins)

ROOM = 12_000
items = [(n * 37 % 211 + 20, n * 91 % 503 + 5) for n in range(250)]
best = [0] * (ROOM + 1)
for weight, worth in items:
    for room in range(ROOM, weight - 1, -1):
        best[room] = max(best[room], best[room - weight] + worth)
print("knapsack:", best[ROOM])

first = "".join("acgt"[n * n % 7 % 4] for n in range(1300))
second = "".join("acgt"[n * n * n % 11 % 4] for n in range(1300))
above = list(range(len(second) + 1))
for i, a in enumerate(first, 1):
    row = [i]
    for j, b in enumerate(second, 1):
        row.append(min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (a != b)))
    above = row
print("edit distance:", above[-1])

angle, speed, clock, swings = 2.0, 0.0, 0.0, 0
while clock < 200.0:
    pull = -9.81 * math.sin(angle) - 0.01 * speed
    if speed * (speed + pull * 0.0001) < 0.0:
        swings += 1
    speed += pull * 0.0001
    angle += speed * 0.0001
    clock += 0.0001
print("swings:", swings, angle)
