"""Renders spheres over a checkered floor, with shadows and reflections. Small objects, operators and recursion."""

import math
from dataclasses import dataclass


@dataclass
class Vector:
    x: float
    y: float
    z: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other):
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor):
        return Vector(self.x * factor, self.y * factor, self.z * factor)

    def dot(self, other):
        return self.x * other.x + self.y * other.y + self.z * other.z

    def unit(self):
        return self * (1.0 / math.sqrt(self.dot(self)))


class Sphere:
    def __init__(self, centre, radius, colour, shine):
        self.centre, self.radius, self.colour, self.shine = centre, radius, colour, shine

    def distance(self, origin, direction):
        gap = self.centre - origin
        along = gap.dot(direction)
        square = self.radius * self.radius - (gap.dot(gap) - along * along)
        return along - math.sqrt(square) if square >= 0.0 else None

    def normal_at(self, point):
        return (point - self.centre).unit()

    def colour_at(self, point):
        return self.colour


class Floor:
    shine = 0.2

    def distance(self, origin, direction):
        return -origin.y / direction.y if direction.y < 0.0 else None

    def normal_at(self, point):
        return Vector(0.0, 1.0, 0.0)

    def colour_at(self, point):
        shade = 0.9 if (math.floor(point.x) + math.floor(point.z)) % 2 else 0.2
        return Vector(shade, shade, shade)


class Scene:
    def __init__(self, things, lights):
        self.things, self.lights = things, lights

    def nearest(self, origin, direction):
        best, least = None, math.inf
        for thing in self.things:
            distance = thing.distance(origin, direction)
            if distance is not None and 1e-6 < distance < least:
                best, least = thing, distance
        return best, least

    def trace(self, origin, direction, bounces):
        thing, distance = self.nearest(origin, direction)
        if thing is None:
            return Vector(0.3, 0.5, 0.8) * (1.0 - 0.5 * direction.y)
        point = origin + direction * distance
        normal = thing.normal_at(point)
        brightness = 0.1
        for light in self.lights:
            towards = (light - point).unit()
            if self.nearest(point, towards)[0] is None:
                brightness += 0.5 * max(0.0, normal.dot(towards))
        colour = thing.colour_at(point) * brightness
        if bounces:
            mirrored = direction - normal * (2.0 * direction.dot(normal))
            colour = colour + self.trace(point, mirrored, bounces - 1) * thing.shine
        return colour


def render(scene, width, height):
    eye, pixels = Vector(0.0, 1.5, -5.0), []
    for row in range(height):
        for column in range(width):
            direction = Vector((column - width / 2) / height, (height / 2 - row) / height - 0.1, 1.0).unit()
            colour = scene.trace(eye, direction, 3)
            pixels.append(tuple(min(255, int(part * 255)) for part in (colour.x, colour.y, colour.z)))
    return pixels


def main():
    spheres = [
        Sphere(Vector(n * 1.3 - 3.9, 0.6, 1.0 + n % 3), 0.6, Vector(n / 7, 1 - n / 7, 0.5), 0.1 * n) for n in range(7)
    ]
    pixels = render(Scene([Floor(), *spheres], [Vector(-5.0, 8.0, -4.0), Vector(6.0, 5.0, -2.0)]), 400, 260)
    print([sum(pixel[part] for pixel in pixels) for part in range(3)])


if __name__ == "__main__":
    main()
