"""Cleans a dirty CSV file of orders twice, with Augury and with a plain loop, through the same functions.

Usage: python dirty_csv.py [ROWS]
"""

import csv
import random
import sys
import tempfile
import time
import warnings
from pathlib import Path

import augury

COLUMNS = "id", "customer", "item", "total"
DISCOUNTS = {"SPRING": 0.1, "STAFF": 0.25}


def has_shipped(row):
    return row["status"].strip().lower() == "shipped"


def full_name(text):
    last, first = text.split(",")
    return f"{first.strip()} {last.strip()}".title()


def total(row):
    price = float(row["price"].lstrip("$").replace(",", ""))
    return round(price * row["quantity"] * (1 - DISCOUNTS.get(row["coupon"], 0.0)), 2)


def is_large(row):
    return row["total"] >= 5000


def with_augury(source, target):
    orders = (
        augury.read_csv(source)
        .filter(has_shipped)
        .with_column("total", total)
        .filter(is_large)
        .map_column("customer", full_name)
        .select(*COLUMNS)
    )
    orders.to_csv(target, errors="collect")
    return orders.last_run


def with_plain_python(source, target):
    with open(source, newline="", encoding="utf-8") as old, open(target, "w", newline="", encoding="utf-8") as new:
        reader, writer = csv.reader(old), csv.writer(new, lineterminator="\n")
        header = next(reader)
        writer.writerow(COLUMNS)
        for cells in reader:
            try:
                row = dict(zip(header, cells, strict=True))
                if has_shipped(row):
                    row["quantity"] = int(row["quantity"])
                    row["total"] = total(row)
                    if is_large(row):
                        row["customer"] = full_name(row["customer"])
                        writer.writerow([row[name] for name in COLUMNS])
            except ValueError:
                continue


def write_orders(path, count):
    """About one row in a thousand is spoiled."""
    rng = random.Random(0)
    customers = ["LOVELACE, ada", "hopper,grace", "Gödel, Kurt", " turing , Alan", "Noether, EMMY"]
    items = ["desk", "lamp", '27" monitor', "chair, oak"]
    prices = [f"${rng.uniform(5, 1500):,.2f}" for _ in range(1000)]
    coupons = ["", "", "SPRING", "STAFF"]
    statuses = ["shipped", "Shipped ", "SHIPPED", "returned"]
    choices = customers, items, prices, range(1, 10), coupons, statuses

    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "customer", "item", "price", "quantity", "coupon", "status"])
        for cells in map(list, zip(range(1, count + 1), *(rng.choices(values, k=count) for values in choices))):
            if rng.random() < 0.001:
                column, spoiled = rng.choice([(1, ["anonymous"]), (3, ["ask"]), (4, ["two"]), (4, [""]), (5, [])])
                cells[column : column + 1] = spoiled
            writer.writerow(cells)


def timed(function, *args):
    start = time.perf_counter()
    result = function(*args)
    return result, time.perf_counter() - start


def show_head(title, path):
    print(f"{title} ({path.stat().st_size / 1e6:.1f} MB)")
    with open(path, encoding="utf-8") as file:
        for _, line in zip(range(5), file):
            print("   ", line.rstrip())
    print()


def main(count=1_000_000):
    # The failures are printed below.
    warnings.simplefilter("ignore", augury.FailedRowsWarning)
    with tempfile.TemporaryDirectory() as folder:
        source, fast, plain = (Path(folder, name) for name in ("orders.csv", "augury.csv", "plain.csv"))
        write_orders(source, count)
        show_head("The dirty file", source)
        run, seconds = timed(with_augury, source, fast)
        show_head("The result: large orders that have shipped", fast)

        print(f"{run.rows_read:,} rows read, {run.rows_written:,} written, {run.rows_failed:,} failed")
        for name, times in run.exception_counts.items():
            print(f"    {times:,} {name}")
        print("\nThe first failed rows")
        for failure in run.failures[:5]:
            print(f"    line {failure.line}, in {failure.step}: {failure.error!r}\n        {failure.row}")

        _, plain_seconds = timed(with_plain_python, source, plain)
        if fast.read_bytes() != plain.read_bytes():
            sys.exit("The two results differ.")
    print("\nThe two results are the same, byte for byte.")
    print(f"    plain Python {plain_seconds:6.2f} s")
    print(f"    Augury       {seconds:6.2f} s, compiling included; {run.native:,} rows ran native")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
