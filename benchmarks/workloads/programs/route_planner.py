"""Shortest paths and a spanning tree on a grid of roads. Heaps, dicts, sets and tuples."""

import heapq
import random
from collections import defaultdict, deque


def make_roads(side, seed):
    random.seed(seed)
    roads = defaultdict(list)
    for x in range(side):
        for y in range(side):
            for dx, dy in (1, 0), (0, 1), (1, 1):
                if x + dx < side and y + dy < side and random.random() < 0.85:
                    here, there, length = x * side + y, (x + dx) * side + y + dy, random.randint(1, 20)
                    roads[here].append((there, length))
                    roads[there].append((here, length))
    return dict(roads)


def distances_from(roads, start):
    best, queue = {start: 0}, [(0, start)]
    while queue:
        distance, town = heapq.heappop(queue)
        if distance > best[town]:
            continue
        for neighbour, length in roads[town]:
            further = distance + length
            if neighbour not in best or further < best[neighbour]:
                best[neighbour] = further
                heapq.heappush(queue, (further, neighbour))
    return best


def most_hops(roads, start):
    seen, queue, hops = {start}, deque([(start, 0)]), 0
    while queue:
        town, hops = queue.popleft()
        for neighbour, _ in roads[town]:
            if neighbour not in seen:
                seen.add(neighbour)
                queue.append((neighbour, hops + 1))
    return hops


class Groups:
    def __init__(self, members):
        self.leaders = {member: member for member in members}

    def find(self, member):
        while self.leaders[member] != member:
            self.leaders[member] = self.leaders[self.leaders[member]]
            member = self.leaders[member]
        return member

    def join(self, one, other):
        one, other = self.find(one), self.find(other)
        self.leaders[one] = other
        return one != other


def spanning_length(roads):
    edges = sorted((length, a, b) for a in roads for b, length in roads[a] if a < b)
    groups = Groups(roads)
    return sum(length for length, a, b in edges if groups.join(a, b))


def main():
    roads = make_roads(110, 3)
    depots = sorted(roads)[::100]
    print(max(max(distances_from(roads, depot).values()) for depot in depots))
    print(min(most_hops(roads, depot) for depot in depots))
    print(spanning_length(roads))


if __name__ == "__main__":
    main()
